//! Functions as values: one stable address per function, whatever runs it.
//!
//! A [`Callee`] is the address of a thunk that C can call, which is what HashLink keeps in closures and method tables.
//! At a fixed distance from the thunk lies its slot: the entry that compiled code calls, the function's type and its
//! implementation. Installing compiled code, or reloading, only ever changes the entry.

use super::stack::Activation;
use super::thunks::{self, Pool};
use super::{Result, Thread, Thrown, Type, Word, guard, guard_foreign, with_arguments};
use crate::platform::{self, Landing, Place, Places, Registers, SLOT_DISTANCE, THUNK_SIZE};
use smallvec::SmallVec;
use std::any::Any;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What runs when a callee has no compiled code.
pub(crate) trait Callable: Any + Send + Sync {
    /// `args` has one word for each parameter of the callee's type.
    fn call(&self, args: &[Word]) -> Result<Word>;
}

/// The arguments of one call. The collector sees them only while they are inline, so the callers that gather more also
/// keep them where they came from.
pub(crate) type Arguments = SmallVec<[Word; 16]>;

#[repr(C)]
struct Slot {
    entry: AtomicUsize,
    ty: Type,
    implementation: Arc<dyn Callable>,
}

const _: () = assert!(size_of::<Slot>() <= THUNK_SIZE);

static POOL: Pool = Pool::new(platform::write_callee_thunk, stub_addresses);

fn stub_addresses() -> [usize; 2] {
    [platform::from_c_stub::<Stubs> as *const () as usize, platform::from_compiled_stub::<Stubs> as *const () as usize]
}

/// A function's identity and C address. It is valid while its [`OwnedCallee`] lives, which is as long as its realm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Callee(NonNull<u8>);

// SAFETY: a transparent wrapper of one non-null pointer.
unsafe impl super::Handle for Callee {}
// SAFETY: the thunk is immutable, and the slot is `Sync`.
unsafe impl Send for Callee {}
// SAFETY: as above.
unsafe impl Sync for Callee {}

impl Callee {
    /// From a callee's address to the word that holds its entry for compiled callers.
    pub(crate) const ENTRY_OFFSET: usize = SLOT_DISTANCE;

    /// The callee at `address`, unless it is an ordinary C function.
    pub(crate) fn from_address(address: usize) -> Option<Callee> {
        NonNull::new(address as *mut u8).filter(|_| POOL.contains(address)).map(Callee)
    }

    /// # Safety
    /// `address` must come from [`Callee::address`].
    #[inline]
    pub(crate) unsafe fn from_address_unchecked(address: usize) -> Callee {
        // SAFETY: a callee's address is never null.
        Callee(unsafe { NonNull::new_unchecked(address as *mut u8) })
    }

    #[inline]
    pub(crate) fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline]
    fn slot_pointer(self) -> *mut Slot {
        (self.address() + SLOT_DISTANCE) as *mut Slot
    }

    #[inline]
    fn slot<'a>(self) -> &'a Slot {
        // SAFETY: the slot was initialised by `OwnedCallee::new`, and its owner outlives every use.
        unsafe { &*self.slot_pointer() }
    }

    /// The function's full type, with any bound value as its first parameter.
    #[inline]
    pub(crate) fn ty(self) -> Type {
        self.slot().ty
    }

    #[inline]
    pub(crate) fn implementation<'a, T: Callable>(self) -> Option<&'a T> {
        (&*self.slot().implementation as &dyn Any).downcast_ref()
    }

    /// The compiled code that currently stands for this function.
    #[inline]
    pub(crate) fn compiled(self) -> Option<usize> {
        let entry = self.slot().entry.load(Ordering::Acquire);
        (entry != self.address() + platform::FALLBACK_OFFSET).then_some(entry)
    }

    /// Sends calls to `code`, or back to the implementation.
    ///
    /// # Safety
    /// `code` must be compiled for this callee's type, and stay mapped while it is set or running.
    pub(crate) unsafe fn set_compiled(self, code: Option<usize>) {
        self.slot().entry.store(code.unwrap_or(self.address() + platform::FALLBACK_OFFSET), Ordering::Release);
    }

    /// Calls the function with one word for each of its parameters.
    #[inline]
    pub(crate) fn call(self, args: &[Word]) -> Result<Word> {
        match self.compiled() {
            // SAFETY: the contract of `set_compiled`.
            Some(code) => unsafe { call_compiled(code, self.ty(), args) },
            None => self.slot().implementation.call(args),
        }
    }
}

/// Calls compiled code.
///
/// # Safety
/// `code` must be a live function compiled for the type `ty`.
#[inline]
unsafe fn call_compiled(code: usize, ty: Type, args: &[Word]) -> Result<Word> {
    let thread = Thread::current();
    let mut registers = Registers::default();
    if ty.takes_only_integers() {
        // A loop of fixed length becomes a few moves, where a copy would be a call.
        for index in 0..platform::INT_ARGUMENTS {
            registers.ints[index] = args.get(index).copied().unwrap_or(0);
        }
    } else {
        place_arguments(thread, ty, args, &mut registers);
    }
    // SAFETY: the caller vouches for the code, and the arguments are where its type puts them.
    unsafe { enter(thread, code, &mut registers) }?;
    Ok(registers.result(ty.result().class()))
}

#[inline(never)]
fn place_arguments(thread: &Thread, ty: Type, args: &[Word], registers: &mut Registers) {
    let mut places = Places::default();
    for (param, &arg) in ty.params().iter().zip(args) {
        match places.next(param.class()) {
            Place::Nowhere => {}
            Place::Int(index) => registers.ints[index] = arg,
            Place::Float(index) => registers.floats[index] = arg,
            Place::Overflow(index) => thread.overflow_argument(index).set(arg),
        }
    }
}

/// Runs compiled code on argument registers, and leaves its result in them.
///
/// # Safety
/// `code` must be a live compiled function that takes these arguments.
#[inline]
pub(crate) unsafe fn enter(thread: &Thread, code: usize, registers: &mut Registers) -> Result<()> {
    let returned = Activation::compiled(thread, |boundary| {
        // SAFETY: the caller vouches for the code, and `thread` is the current one.
        unsafe { platform::enter_compiled(code, registers, boundary, std::ptr::from_ref(thread) as usize) }
    });
    if returned { Ok(()) } else { Err(Thrown::in_flight()) }
}

/// Calls a C function, which may throw through [`guard_foreign`].
///
/// # Safety
/// `function` must be a C function of the type `ty`.
pub(crate) unsafe fn call_foreign(function: usize, ty: Type, args: &[Word]) -> Result<Word> {
    let thread = Thread::current();
    let arguments = ty.params().iter().map(|param| param.class()).zip(args.iter().copied());
    let result = Activation::foreign(thread, |boundary| {
        // SAFETY: the caller vouches for the signature.
        thread.in_foreign_code(|| unsafe { platform::call_c(function, arguments, ty.result().class(), boundary) })
    });
    result.ok_or_else(Thrown::in_flight)
}

/// Owns a callee's thunk and slot.
pub(crate) struct OwnedCallee(Callee);

impl OwnedCallee {
    pub(crate) fn new(ty: Type, implementation: Arc<dyn Callable>) -> OwnedCallee {
        Self::with(ty, |_| implementation)
    }

    /// Makes a callee whose implementation knows its own address. `make` must not call it.
    pub(crate) fn with(ty: Type, make: impl FnOnce(Callee) -> Arc<dyn Callable>) -> OwnedCallee {
        let callee = Callee(POOL.take());
        let entry = AtomicUsize::new(callee.address() + platform::FALLBACK_OFFSET);
        // SAFETY: the pool gave this slot to nobody else.
        unsafe { callee.slot_pointer().write(Slot { entry, ty, implementation: make(callee) }) };
        OwnedCallee(callee)
    }
}

impl Deref for OwnedCallee {
    type Target = Callee;

    fn deref(&self) -> &Callee {
        &self.0
    }
}

impl Drop for OwnedCallee {
    fn drop(&mut self) {
        // SAFETY: `with` initialised the slot, and this is its only owner.
        unsafe { self.0.slot_pointer().drop_in_place() };
        POOL.give_back(self.0.0);
    }
}

/// An address that compiled code calls in place of the C function `target`, so that `target` can throw and see the stack.
pub(crate) fn exit_to(target: usize) -> usize {
    thunks::exit_thunk(target)
}

#[inline(always)]
fn call_implementation(slot: &Slot, registers: &mut Registers) {
    let result = guard(|| {
        let thread = Thread::current();
        let mut places = Places::default();
        let read = |_, param: Type| {
            Ok(param.class().truncate(match places.next(param.class()) {
                Place::Nowhere => 0,
                Place::Int(index) => registers.ints[index],
                Place::Float(index) => registers.floats[index],
                Place::Overflow(index) => thread.overflow_argument(index).get(),
            }))
        };
        with_arguments(slot.ty.params(), None, read, |args| slot.implementation.call(args))
    });
    registers.set_result(result);
}

struct Stubs;

impl Landing for Stubs {
    platform::helper_abi! {
        unsafe fn from_compiled(slot: usize, registers: &mut Registers) {
            // SAFETY: the thunk passes its own slot.
            call_implementation(unsafe { &*(slot as *const Slot) }, registers)
        }
    }

    unsafe extern "C" fn from_c(slot: usize, registers: &mut Registers, stack: *const u64) {
        // SAFETY: the thunk passes its own slot.
        let callee = unsafe { Callee::from_address_unchecked(slot - SLOT_DISTANCE) };
        let ty = callee.ty();
        let result = guard_foreign(ty.realm(), || {
            let classes = ty.params().iter().map(|param| param.class());
            // SAFETY: C calls a function pointer with the arguments of its type.
            callee.call(&unsafe { platform::c_arguments(classes, registers, stack) }.collect::<Arguments>())
        });
        registers.set_result(result);
    }
}
