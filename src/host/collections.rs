//! Copying bytes and arrays to Haxe and back.

use super::convert::mismatch;
use super::convert::sealed::{HaxeType, Shape};
use super::{Context, FromHaxe, Result, ToHaxe};
use crate::runtime::{self, Array, Dyn, FieldHash, Type, Value, Word};

const BYTES: &str = "haxe.io.Bytes";
const OBJECT_ARRAY: &str = "hl.types.ArrayObj";
const DYNAMIC_ARRAY: &str = "hl.types.ArrayDyn";
/// The classes of the arrays that hold numbers unboxed.
const NUMBER_ARRAYS: [(&str, Type); 5] = [
    ("hl.types.ArrayBytes_Int", Type::I32),
    ("hl.types.ArrayBytes_Float", Type::F64),
    ("hl.types.ArrayBytes_hl_F32", Type::F32),
    ("hl.types.ArrayBytes_hl_UI16", Type::U16),
    ("hl.types.ArrayBytes_hl_I64", Type::I64),
];

/// The contents of a `haxe.io.Bytes`. It can also be given where Haxe takes an `hl.Bytes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

fn is_named(ty: Type, name: &str) -> bool {
    ty.is_class() && ty.name().as_deref() == Some(name)
}

fn number_element(class: Type) -> Option<Type> {
    let name = class.name()?;
    NUMBER_ARRAYS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

fn length(len: usize) -> Result<i32> {
    i32::try_from(len).map_err(|_| mismatch("it is too long for Haxe"))
}

impl Context {
    /// An instance of a class of the standard library, with those of these fields that Haxe has kept.
    fn assemble(&self, class: Type, fields: &[(&str, Type, Word)]) -> Result<Dyn> {
        // SAFETY: the type is a class's.
        let object = unsafe { Dyn::from_word(self.check(runtime::alloc_object(class))?) };
        for &(name, ty, word) in fields.iter().filter(|field| runtime::has_field(object, FieldHash::of(field.0))) {
            self.check(runtime::set_field(object, FieldHash::of(name), ty, word))?;
        }
        Ok(object)
    }

    fn read<T: Value>(&self, object: Dyn, name: &str, ty: Type) -> Result<T> {
        // SAFETY: callers ask for the Haxe type that `T` stands for.
        self.check(runtime::get_field(object, FieldHash::of(name), ty)).map(|word| unsafe { T::from_word(word) })
    }
}

impl Shape for Bytes {
    fn suits(ty: HaxeType) -> bool {
        ty.0 == Type::BYTES || is_named(ty.0, BYTES)
    }
}

impl ToHaxe for Bytes {
    fn lower(&self, context: &Context, to: HaxeType) -> Result<Word> {
        let (len, data) = (length(self.0.len())?, context.check(runtime::Bytes::copy_of(&self.0))?.to_word());
        if to.0 == Type::BYTES {
            return Ok(data);
        }
        let bytes = context
            .assemble(context.class(BYTES)?, &[("b", Type::BYTES, data), ("length", Type::I32, len.to_word())])?;
        context.cast(bytes.to_word(), bytes.ty(), to.0)
    }
}

impl FromHaxe for Bytes {
    fn lift(context: &Context, word: Word, from: HaxeType) -> Result<Bytes> {
        // SAFETY: the word has been cast to a class, and is not null.
        let bytes = unsafe { Dyn::from_word(context.cast_present::<Self>(word, from.0, context.class(BYTES)?)?) };
        let len = context.read::<i32>(bytes, "length", Type::I32)?.max(0) as usize;
        let data = context.read::<Option<runtime::Bytes>>(bytes, "b", Type::BYTES)?;
        // SAFETY: the class keeps that many bytes there.
        Ok(Bytes(data.map_or_else(Vec::new, |data| unsafe { data.slice(0, len) }.to_vec())))
    }
}

impl<T: Shape> Shape for [T] {
    fn suits(ty: HaxeType) -> bool {
        match number_element(ty.0) {
            Some(element) => T::suits(HaxeType(element)),
            None => {
                ty.0 == Type::ARRAY
                    || is_named(ty.0, DYNAMIC_ARRAY)
                    || is_named(ty.0, OBJECT_ARRAY) && T::ELEMENT.is_none()
            }
        }
    }
}

impl<T: ToHaxe> ToHaxe for [T] {
    fn lower(&self, context: &Context, to: HaxeType) -> Result<Word> {
        let len = length(self.len())?;
        let element =
            number_element(to.0).or(T::ELEMENT.map(|element| element.0).filter(|_| !is_named(to.0, OBJECT_ARRAY)));
        let array = match NUMBER_ARRAYS.iter().find(|entry| Some(entry.1) == element && to.0 != Type::ARRAY) {
            Some(&(class, element)) => {
                let data = context.check(runtime::Bytes::alloc(self.len() * element.size()))?;
                for (index, item) in self.iter().enumerate() {
                    let word = item.lower(context, HaxeType(element))?;
                    // SAFETY: the block has room for each item.
                    unsafe { runtime::store(data.as_ptr().add(index * element.size()), element, word) };
                }
                let fields = [
                    ("bytes", Type::BYTES, data.to_word()),
                    ("size", Type::I32, len.to_word()),
                    ("length", Type::I32, len.to_word()),
                ];
                context.assemble(context.class(class)?, &fields)?
            }
            None => {
                let items = context.check(runtime::alloc_array(element.unwrap_or(Type::DYN), len))?;
                for (index, item) in self.iter().enumerate() {
                    items.set(index, item.lower(context, HaxeType(items.element_type()))?);
                }
                if to.0 == Type::ARRAY {
                    return Ok(items.to_word());
                }
                let fields = [("array", Type::ARRAY, items.to_word()), ("length", Type::I32, len.to_word())];
                context.assemble(context.class(OBJECT_ARRAY)?, &fields)?
            }
        };
        // Only this kind can later turn into an array of numbers, which a list of values may have to.
        let is_loose = is_named(to.0, DYNAMIC_ARRAY) || to.0 == Type::DYN && T::IS_UNTYPED;
        let fields =
            [("array", array.ty(), array.to_word()), ("allowReinterpret", Type::BOOL, T::IS_UNTYPED.to_word())];
        let array = if is_loose { context.assemble(context.class(DYNAMIC_ARRAY)?, &fields)? } else { array };
        context.cast(array.to_word(), array.ty(), to.0)
    }
}

impl<T: Shape> Shape for Vec<T> {
    fn suits(ty: HaxeType) -> bool {
        <[T]>::suits(ty)
    }
}

impl<T: ToHaxe> ToHaxe for Vec<T> {
    fn lower(&self, context: &Context, to: HaxeType) -> Result<Word> {
        self.as_slice().lower(context, to)
    }
}

impl<T: FromHaxe> FromHaxe for Vec<T> {
    fn lift(context: &Context, word: Word, from: HaxeType) -> Result<Vec<T>> {
        // SAFETY: the word has been cast to `Dynamic`, and is not null.
        let mut array = unsafe { Dyn::from_word(context.cast_present::<Self>(word, from.0, Type::DYN)?) };
        let not_an_array = |array: Dyn| mismatch(format_args!("{} is not an array", array.ty()));
        if is_named(array.ty(), DYNAMIC_ARRAY) {
            array = context.read::<Option<Dyn>>(array, "array", Type::DYN)?.ok_or_else(|| not_an_array(array))?;
        }
        let len = |array| context.read::<i32>(array, "length", Type::I32).map(|len| len.max(0) as usize);
        let (data, element, len) = match (array.downcast::<Array>(), number_element(array.ty())) {
            (Some(items), _) => (items.data(), items.element_type(), items.len()),
            (_, Some(element)) => (context.read::<Word>(array, "bytes", Type::BYTES)? as *mut u8, element, len(array)?),
            _ if is_named(array.ty(), OBJECT_ARRAY) => {
                let items =
                    context.read::<Option<Array>>(array, "array", Type::ARRAY)?.ok_or_else(|| not_an_array(array))?;
                (items.data(), Type::DYN, len(array)?.min(items.len()))
            }
            _ => return Err(not_an_array(array)),
        };
        // SAFETY: the array has this many elements there, and the pointer keeps them alive.
        let item = |index: usize| unsafe { runtime::load(data.add(index * element.size()), element) };
        let items = (0..len).map(|index| T::lift(context, item(index), HaxeType(element))).collect();
        std::hint::black_box(data);
        items
    }
}
