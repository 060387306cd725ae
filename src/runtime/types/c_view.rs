//! Types as C libraries read them.
//!
//! C follows pointers from type to type, and cannot ask for one to be defined. So once a realm calls a library, every
//! type that a defined type mentions is laid out too, and each class that can have instances gets its `hl_runtime_obj`.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use parking_lot::Mutex;

use super::{Lookup, Methods, Place, Type};
use crate::bytecode::TypeKind;
use crate::gc;
use crate::runtime::{Bytes, Callee, FieldHash, Part, Realm, Value, Word};

/// `hl_runtime_obj`, and more of ours after it.
#[repr(C)]
pub(crate) struct RuntimeClass {
    ty: Type,
    field_count: i32,
    vtable_len: i32,
    size: i32,
    method_count: i32,
    binding_count: i32,
    padding: u8,
    align: u8,
    has_pointers: bool,
    methods: *const Callee,
    offsets: *const i32,
    bindings: *const RuntimeBinding,
    parent: Option<&'static RuntimeClass>,
    /// `__string`, `__compare`, `__cast` and `__get_field`.
    special: [Option<Callee>; 4],
    lookup_len: i32,
    interface_count: i32,
    lookup: *const Lookup,
    interfaces: *const i32,
    // Ours from here on.
    method_list: &'static [(FieldHash, Callee)],
    made_from: &'static Methods,
}

/// `hl_runtime_binding`.
#[derive(Clone, Copy)]
#[repr(C)]
struct RuntimeBinding {
    /// A closure, or a function to bind if there is a type.
    target: Word,
    ty: Option<Type>,
    field: i32,
}

/// `hl_obj_proto`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct MethodEntry {
    name_bytes: Bytes,
    function: i32,
    slot: i32,
    name: FieldHash,
}

/// `hl_module_context`. Each class has its own, with only its own methods.
#[repr(C)]
pub(super) struct FunctionTable {
    _arena: usize,
    addresses: *const Callee,
    types: *const Type,
}

/// The types that were defined since C last had to be able to read them.
#[derive(Default)]
pub(in crate::runtime) struct Unpublished {
    types: Mutex<Vec<Type>>,
    any: AtomicBool,
    wanted: AtomicBool,
}

thread_local! {
    /// Whether this thread is defining or publishing, so that a type may be half done.
    static BUSY: Cell<bool> = const { Cell::new(false) };
}

impl Realm {
    /// Makes the realm's types readable by C, now and whenever more are defined.
    #[inline]
    pub(crate) fn publish_types(&self) {
        if self.unpublished.any.load(Relaxed) || !self.unpublished.wanted.load(Relaxed) {
            self.unpublished.wanted.store(true, Relaxed);
            self.publish_after(|| ());
        }
    }

    /// Runs code that defines types, and then publishes them if C reads this realm's.
    #[cold]
    pub(super) fn publish_after(&self, define: impl FnOnce()) {
        let was_busy = BUSY.replace(true);
        define();
        let next = || {
            let mut types = self.unpublished.types.lock();
            self.unpublished.any.store(!types.is_empty(), Relaxed);
            types.pop()
        };
        if !was_busy && self.unpublished.wanted.load(Relaxed) {
            std::iter::from_fn(next).for_each(Type::publish);
        }
        BUSY.set(was_busy);
    }
}

impl Type {
    /// Notes that a part of the type has been defined or replaced.
    pub(super) fn defined(self) {
        let unpublished = &self.realm().unpublished;
        let mut types = unpublished.types.lock();
        if types.last() != Some(&self) {
            types.push(self);
        }
        unpublished.any.store(true, Relaxed);
    }

    fn publish(self) {
        match self.kind() {
            TypeKind::Enum => self.constructors().iter().flat_map(|case| case.params()).for_each(|ty| ty.lay_out()),
            _ => self.fields().iter().for_each(|field| field.ty.lay_out()),
        }
        if self.is_class() && self.is_defined(Part::Methods) {
            self.runtime_class();
        }
    }

    /// Has the fields or constructors defined, of this type or of those that it is made of.
    pub(crate) fn lay_out(self) {
        match self.kind() {
            TypeKind::Obj | TypeKind::Struct | TypeKind::Virtual => _ = self.fields(),
            TypeKind::Enum => _ = self.constructors(),
            TypeKind::Ref | TypeKind::Null | TypeKind::Packed => self.inner().lay_out(),
            TypeKind::Fun | TypeKind::Method => {
                self.params().iter().chain([&self.result()]).for_each(|ty| ty.lay_out())
            }
            _ => {}
        }
    }

    /// The class's tables as C expects them. A field that a reload added has the offset -1.
    pub(crate) fn runtime_class(self) -> &'static RuntimeClass {
        let (methods, cell) = (self.methods(), &self.class_data().c_runtime);
        cell.get().filter(|made| ptr::eq(made.made_from, methods)).unwrap_or_else(|| {
            self.publish_methods();
            cell.set(self.realm().alloc(self.make_runtime_class()))
        })
    }

    fn publish_methods(self) {
        let (realm, data, own) = (self.realm(), self.class_data(), self.methods().own);
        let entries = own.iter().zip(0..).map(|(method, function)| MethodEntry {
            name_bytes: method.name.bytes(),
            function,
            slot: method.slot.map_or(-1, |slot| slot as i32),
            name: method.name,
        });
        let table = FunctionTable {
            _arena: 0,
            addresses: keep(realm, own.iter().map(|method| method.callee)).as_ptr(),
            types: keep(realm, own.iter().map(|method| method.callee.ty())).as_ptr(),
        };
        data.c_functions.set(realm.alloc(table));
        data.c_methods.store(keep(realm, entries).as_mut_ptr(), Release);
        data.c_method_count.store(own.len() as i32, Release);
    }

    fn make_runtime_class(self) -> RuntimeClass {
        let (realm, layout, methods) = (self.realm(), self.layout(), self.methods());
        let parent = self.parent().map(Type::runtime_class);
        let offset = |place| if let Place::Inline(offset) = place { offset as i32 } else { -1 };

        let own_fields = layout.own_fields().iter();
        let named = own_fields.clone().filter(|field| field.name != FieldHash::UNNAMED && offset(field.place()) >= 0);
        let mut lookup: Vec<_> =
            named.map(|field| Lookup { ty: field.ty, name: field.name, index: offset(field.place()) }).collect();
        let mut method_list = parent.map_or(&[][..], |parent| parent.method_list).to_vec();
        for method in methods.own {
            match method_list.iter_mut().find(|inherited| inherited.0 == method.name) {
                Some(overridden) => overridden.1 = method.callee,
                None => {
                    lookup.push(Lookup {
                        ty: method.callee.ty(),
                        name: method.name,
                        index: !(method_list.len() as i32),
                    });
                    method_list.push((method.name, method.callee));
                }
            }
        }
        lookup.sort_by_key(|entry| entry.name);

        let unnamed = own_fields.zip(0..).filter(|(field, _)| field.name == FieldHash::UNNAMED);
        let interfaces = keep(realm, unnamed.map(|(_, index)| index));
        let bindings = methods.bindings.iter().map(|binding| RuntimeBinding {
            target: binding.shared.map_or(binding.callee.address() as Word, Value::to_word),
            ty: binding.shared.is_none().then(|| binding.callee.ty()),
            field: binding.field as i32,
        });
        RuntimeClass {
            ty: self,
            field_count: layout.fields.len() as i32,
            vtable_len: methods.vtable.len() as i32,
            size: layout.size as i32,
            method_count: method_list.len() as i32,
            binding_count: methods.bindings.len() as i32,
            padding: (layout.size - layout.end) as u8,
            align: layout.align as u8,
            has_pointers: layout.block_kind == gc::Kind::Scanned,
            methods: keep(realm, method_list.iter().map(|method| method.1)).as_ptr(),
            offsets: keep(realm, layout.fields.iter().map(|field| offset(field.place()))).as_ptr(),
            bindings: keep(realm, bindings).as_ptr(),
            parent,
            special: [methods.to_string, methods.compare, methods.cast, methods.get_field],
            lookup_len: lookup.len() as i32,
            interface_count: interfaces.len() as i32,
            lookup: realm.alloc_slice(&lookup).as_ptr(),
            interfaces: interfaces.as_ptr(),
            method_list: realm.alloc_slice(&method_list),
            made_from: methods,
        }
    }
}

fn keep<T: Copy>(realm: &Realm, items: impl Iterator<Item = T>) -> &'static mut [T] {
    realm.alloc_slice(&items.collect::<Vec<_>>())
}
