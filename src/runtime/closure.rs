//! Closures: plain, bound to a value, wrapped to look like another type, or taking any arguments.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use super::{Adapted, Callable, Callee, Handle, Headed, OwnedCallee, Realm, Result, Thread, Type, Value, Word};
use super::{error, typed};
use crate::bytecode::TypeKind;
use crate::gc;

/// `vclosure.hasValue`. Unless it is `Plain`, the callee takes the closure's value before the arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum ClosureKind {
    Plain,
    Bound,
    /// The value is the closure itself, and the one it wraps follows.
    Wrapper,
}

/// `vclosure`.
#[repr(C)]
struct ClosureData {
    ty: Type,
    callee: Callee,
    kind: ClosureKind,
    _stack_count: u32,
    value: Word,
}

/// `vclosure_wrapper`.
#[repr(C)]
struct WrapperData {
    closure: ClosureData,
    wrapped: Closure,
}

/// A function value. It never changes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Closure(NonNull<ClosureData>);

// SAFETY: a transparent wrapper of one non-null pointer.
unsafe impl Handle for Closure {}
// SAFETY: a closure is immutable.
unsafe impl Send for Closure {}
// SAFETY: as above.
unsafe impl Sync for Closure {}

impl Headed for Closure {
    const KIND: TypeKind = TypeKind::Fun;
}

/// A closure that calls `callee` with `value` before its own arguments.
#[inline]
pub(crate) fn alloc_closure(callee: Callee, value: Word) -> Result<Closure> {
    Closure::alloc(callee.ty().bound(), callee, ClosureKind::Bound, value, Closure::SIZE)
}

impl Realm {
    /// A closure that binds nothing, and lives as long as the realm.
    pub(crate) fn static_closure(&self, callee: Callee) -> Closure {
        let data = ClosureData { ty: callee.ty(), callee, kind: ClosureKind::Plain, _stack_count: 0, value: 0 };
        Closure(self.alloc(data).into())
    }
}

impl Closure {
    pub(crate) const CALLEE_OFFSET: usize = offset_of!(ClosureData, callee);
    /// A 32-bit [`ClosureKind`].
    pub(crate) const KIND_OFFSET: usize = offset_of!(ClosureData, kind);
    pub(crate) const VALUE_OFFSET: usize = offset_of!(ClosureData, value);
    pub(crate) const SIZE: usize = size_of::<ClosureData>();
    pub(crate) const WRAPPED_OFFSET: usize = offset_of!(WrapperData, wrapped);
    pub(crate) const WRAPPER_SIZE: usize = size_of::<WrapperData>();

    #[inline]
    fn alloc(ty: Type, callee: Callee, kind: ClosureKind, value: Word, size: usize) -> Result<Self> {
        let block = gc::alloc(size, gc::Kind::Scanned)?.cast();
        // SAFETY: the block is fresh, and callers make it large enough.
        unsafe { block.write(ClosureData { ty, callee, kind, _stack_count: 0, value }) };
        Ok(Self(block))
    }

    /// A new closure that binds nothing.
    pub(crate) fn plain(callee: Callee) -> Result<Self> {
        Self::alloc(callee.ty(), callee, ClosureKind::Plain, 0, Self::SIZE)
    }

    /// `Reflect.makeVarArgs`: a closure that passes whatever it is called with to `receiver`, in an array.
    pub(crate) fn varargs(receiver: Closure) -> Result<Self> {
        let realm = Thread::current().realm();
        let callee = *realm.state::<VarargsCallee>().0.get_or_init(|| {
            let ty = realm.function_type(TypeKind::Fun, &[Type::DYN], Type::VOID);
            realm.keep_callee(OwnedCallee::new(ty, Arc::new(UncastVarargs)))
        });
        Self::alloc(Type::VARARGS, callee, ClosureKind::Bound, receiver.to_word(), Self::SIZE)
    }

    /// A closure of type `ty` that converts its arguments for this one, and its result back.
    pub(crate) fn wrap(self, ty: Type) -> Result<Self> {
        // Wrappers can be nested without end, and must not each get an adapter.
        let is_direct = self.wrapped().is_none() && self.varargs_receiver().is_none();
        let callee =
            ty.realm().adapter(ty, if is_direct { Adapted::Closure(self.callee()) } else { Adapted::AnyClosure });
        let wrapper = Self::alloc(ty, callee, ClosureKind::Wrapper, 0, Self::WRAPPER_SIZE)?;
        let data = wrapper.0.cast::<WrapperData>().as_ptr();
        // SAFETY: the block is fresh and of this size.
        unsafe {
            (*data).closure.value = wrapper.to_word();
            (&raw mut (*data).wrapped).write(self);
        }
        Ok(wrapper)
    }

    #[inline(always)]
    fn data<'a>(self) -> &'a ClosureData {
        // SAFETY: the handle points at a closure, which any pointer into it keeps alive.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn ty(self) -> Type {
        self.data().ty
    }

    #[inline(always)]
    pub(crate) fn callee(self) -> Callee {
        self.data().callee
    }

    /// What the callee takes before the arguments, if anything.
    #[inline(always)]
    pub(crate) fn value(self) -> Option<Word> {
        (self.data().kind != ClosureKind::Plain).then_some(self.data().value)
    }

    #[inline]
    pub(super) fn wrapped(self) -> Option<Closure> {
        // SAFETY: a closure of this kind is a wrapper.
        (self.data().kind == ClosureKind::Wrapper).then(|| unsafe { self.0.cast::<WrapperData>().as_ref().wrapped })
    }

    /// The closure under any wrappers.
    #[inline]
    pub(crate) fn unwrapped(mut self) -> Closure {
        while let Some(wrapped) = self.wrapped() {
            self = wrapped;
        }
        self
    }

    /// The function that takes the arguments in an array, if this was made by [`Self::varargs`].
    #[inline]
    pub(crate) fn varargs_receiver(self) -> Option<Closure> {
        (self.ty() == Type::VARARGS).then(|| typed(self.data().value))
    }
}

#[derive(Default)]
struct VarargsCallee(OnceLock<Callee>);

/// What runs if such a closure is called with a type that it was never cast to.
struct UncastVarargs;

impl Callable for UncastVarargs {
    fn call(&self, _: &[Word]) -> Result<Word> {
        Err(error("Variable fun args was not cast to typed function"))
    }
}
