//! The runtime as compiled code calls it. Each helper takes and gives whole words, and throws past compiled frames.

use std::slice;

use super::ir::Helper;
use crate::link::Feedback;
use crate::runtime::{self, Callee, Dyn, Enum, FieldCache, FieldHash, Result, Thread, Type, Value, Word};
use crate::{gc, link, platform};

/// An argument, as the builder passes it.
trait Argument {
    /// # Safety
    /// The word must hold such a value.
    unsafe fn of(word: Word) -> Self;
}

impl<T: Value> Argument for T {
    #[inline(always)]
    unsafe fn of(word: Word) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::from_word(word) }
    }
}

struct Name(FieldHash);

impl Argument for Name {
    #[inline(always)]
    unsafe fn of(word: Word) -> Name {
        Name(FieldHash(word as i32))
    }
}

/// The address of one `T` or more, which outlive the call.
struct Items<T>(*const T);

impl<T> Argument for Items<T> {
    #[inline(always)]
    unsafe fn of(word: Word) -> Items<T> {
        Items(word as *const T)
    }
}

impl<T> Items<T> {
    #[inline(always)]
    fn first(&self, count: usize) -> &[T] {
        // SAFETY: the builder passes as many as its helper asks for.
        unsafe { slice::from_raw_parts(self.0, count) }
    }
}

macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $body:block)*) => {$(
        $(#[$doc])*
        pub(crate) fn $name() -> Helper {
            platform::helper_abi! {
                fn entry($($arg: Word),*) -> Word {
                    // SAFETY: the builder passes each helper the values that it declares.
                    $(let $arg = unsafe { <$ty as Argument>::of($arg) };)*
                    runtime::guard(|| -> Result<_> { $body }).to_word()
                }
            }
            Helper { name: stringify!($name), address: entry as *const () as usize, native: None }
        }
    )*
        const HELPERS: &[fn() -> Helper] = &[$($name),*];
    };
}

/// Each of these is seldom reached, and leaves every register as it was.
macro_rules! rare_helpers {
    ($($(#[$doc:meta])* fn $name:ident() $body:block)*) => {$(
        $(#[$doc])*
        pub(crate) fn $name() -> Helper {
            struct Body;
            impl platform::Rare for Body {
                platform::helper_abi! { fn run() { runtime::guard(|| $body) } }
            }
            Helper { name: stringify!($name), address: platform::preserving_stub::<Body> as *const () as usize, native: None }
        }
    )*
        const RARE_HELPERS: &[fn() -> Helper] = &[$($name),*];
    };
}

rare_helpers! {
    fn poll() { Thread::current().poll() }
    fn check_stack() { runtime::check_stack() }
    /// As [`allocate`], with the request and then the object in the thread.
    fn allocate_rarely() {
        let thread = Thread::current();
        serve_allocation(thread.handoff().get()).map(|object| thread.handoff().set(object))
    }
}

fn thrown(thrown: runtime::Thrown) -> Result<()> {
    Err(thrown)
}

helpers! {
    fn allocate(request: Word) { serve_allocation(request) }
    /// As [`poll`], for a place that has a handler.
    fn poll_in_try() { Thread::current().poll() }

    fn side_exit(code: Items<Feedback>, number: i32) {
        let code = &code.first(1)[0];
        // SAFETY: the code whose feedback this is makes the call, and has just put the exit's values in the thread.
        unsafe { code.executor.resume(code, &code.summary.exits[number as usize]) }
    }

    fn throw(exception: Word) { thrown(runtime::throw(exception)) }
    fn rethrow(exception: Word) { thrown(runtime::rethrow(exception)) }
    fn null_access() { thrown(link::null_access()) }
    fn assert() { thrown(runtime::error("assert")) }
    fn asm(mode: i32, value: i32) { link::run_asm(mode as u32, value as u32) }

    fn new_object(ty: Type) { runtime::alloc_object(ty) }
    fn bind(callee: Callee, object: Word) { runtime::alloc_closure(callee, object) }
    fn enum_index(value: Enum) { Ok(runtime::enum_index(value)) }
    fn enum_as(value: Enum, tag: i32) { runtime::enum_as(value, tag as u32) }

    fn cast(value: Word, from: Type, to: Type) { runtime::cast(value, from, to) }
    fn unsafe_cast(value: Option<Dyn>, to: Type) { runtime::checked_unsafe_cast(value, to) }
    fn to_virtual(value: Word, ty: Type) { runtime::to_virtual(value, ty) }
    fn compare(a: Option<Dyn>, b: Option<Dyn>) { runtime::dyn_compare(a, b) }
    fn same_text(a: Items<u16>, b: Items<u16>, length: i32) {
        Ok(length <= 0 || a.first(length as usize) == b.first(length as usize))
    }

    fn field_address(object: Word, key: i32) { Ok(runtime::field_address(object, key as u32)? as Word) }
    fn get_field(object: Word, name: Name, ty: Type, cache: Items<FieldCache>) {
        runtime::dyn_get(object, name.0, ty, &cache.first(1)[0])
    }
    fn set_field(object: Word, name: Name, ty: Type, value: Word, cache: Items<FieldCache>) {
        runtime::dyn_set(object, name.0, ty, value, &cache.first(1)[0])
    }
    fn copy(to: Word, from: Word, size: i32) {
        if from == 0 {
            return Err(runtime::null_access());
        }
        // SAFETY: both places hold a struct or object of this size.
        unsafe { gc::copy(to as *mut u8, from as *const u8, size as usize) };
        Ok(())
    }

    fn closure_field(virt: Dyn, name: Name, ty: Type, cache: Items<FieldCache>) {
        runtime::closure_field(virt, name.0, ty, &cache.first(1)[0])
    }
    fn call_by_name(virt: Word, name: Name, ty: Type, args: Items<Word>) {
        runtime::call_method_by_name(virt, name.0, ty, args.first(ty.params().len()))
    }
    fn call_dynamic(function: Option<Dyn>, args: Items<Option<Dyn>>, count: i32) {
        runtime::call_dynamic(function, args.first(count as usize))
    }
}

/// What to pass to [`allocate`].
pub(crate) fn allocation_request(size: usize, kind: gc::Kind) -> Word {
    (size as Word) << 1 | Word::from(kind == gc::Kind::Scanned)
}

#[inline(always)]
fn serve_allocation(request: Word) -> Result<Word> {
    let kind = if request & 1 == 1 { gc::Kind::Scanned } else { gc::Kind::Data };
    Ok(gc::alloc((request >> 1) as usize, kind)?.as_ptr() as Word)
}

/// Takes and gives floats.
pub(super) fn float_remainder() -> Helper {
    platform::helper_abi! { fn entry(a: f64, b: f64) -> f64 { a % b } }
    Helper { name: "float_remainder", address: entry as *const () as usize, native: None }
}

/// Calls what the thread names, and leaves every register as it was.
pub(crate) fn preserving_call() -> Helper {
    Helper { name: "preserving_call", address: platform::preserving_call as *const () as usize, native: None }
}

/// Every helper, in an order that is the same in each run of one build.
pub(crate) fn all() -> impl Iterator<Item = Helper> {
    HELPERS.iter().chain(RARE_HELPERS).map(|helper| helper()).chain([float_remainder(), preserving_call()])
}
