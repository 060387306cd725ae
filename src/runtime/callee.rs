//! Functions as values: one stable address per function, whatever runs it.
//!
//! A [`Callee`] is the address of a thunk that C can call, which is what HashLink keeps in closures and method tables.
//! At a fixed distance from the thunk lies its slot: the entry that compiled code calls, the function's type and its
//! implementation. Installing compiled code, or reloading, only ever changes the entry.

use super::stack::Activation;
use super::thunks::{self, Pool};
use super::{Result, Thread, Thrown, Type, Word, check_stack, guard, guard_foreign, with_arguments};
use crate::platform::{self, Class, Convention, Landing, Place, Places, Registers, SLOT_DISTANCE, THUNK_SIZE};
use smallvec::SmallVec;
use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What runs when a callee has no compiled code.
pub(crate) trait Callable: Any + Send + Sync {
    /// `args` has one word for each parameter of the callee's type.
    fn call(&self, args: &[Word]) -> Result<Word>;

    /// As [`Self::call`], when compiled code calls.
    #[inline]
    fn call_from_compiled(&self, ty: Type, passed: Passed<'_>) -> Result<Word> {
        passed.gather(ty, |args| self.call(args))
    }

    /// The function's name, if it is one of a module's.
    fn function_name(&self) -> Option<String> {
        None
    }
}

/// The arguments that compiled code has passed.
pub(crate) struct Passed<'a>(&'a Registers);

impl Passed<'_> {
    /// Gives them from left to right.
    #[inline(always)]
    pub(crate) fn reader(&self) -> impl FnMut(Class) -> Word {
        let mut places = Places::default();
        move |class| {
            class.truncate(match places.next(class) {
                Place::Nowhere => 0,
                Place::Int(index) => self.0.ints[index],
                Place::Float(index) => self.0.floats[index],
                Place::Overflow(index) => Thread::current().overflow_argument(index).get(),
            })
        }
    }

    #[inline(always)]
    pub(crate) fn gather(&self, ty: Type, call: impl FnMut(&[Word]) -> Result<Word>) -> Result<Word> {
        let mut read = self.reader();
        with_arguments(ty.params(), None, |_, param| Ok(read(param.class())), call)
    }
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
    fn slot(self) -> &'static Slot {
        // SAFETY: `OwnedCallee::with` initialised the slot, and a realm keeps each callee that is in use.
        unsafe { &*self.slot_pointer() }
    }

    /// The function's full type, with any bound value as its first parameter.
    #[inline]
    pub(crate) fn ty(self) -> Type {
        self.slot().ty
    }

    #[inline]
    pub(crate) fn implementation<T: Callable>(self) -> Option<&'static T> {
        (&*self.slot().implementation as &dyn Any).downcast_ref()
    }

    /// See [`Callable::function_name`].
    pub(crate) fn name(self) -> Option<String> {
        self.slot().implementation.function_name()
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
        let entry = code.unwrap_or(self.address() + platform::FALLBACK_OFFSET);
        platform::write_beside_code(|| self.slot().entry.store(entry, Ordering::Release));
    }

    /// [`Self::compiled`], for a call from Rust. It polls first, and throws if the stack is nearly used up.
    ///
    /// A native has no such check, nor has compiled code that calls only the runtime. Without this one, a cycle of
    /// calls through the runtime would meet none.
    #[inline(always)]
    pub(super) fn checked_entry(self) -> Result<Option<usize>> {
        // A poll can free code that no frame runs, so the entry is read after it.
        check_stack()?;
        Ok(self.compiled())
    }

    /// Calls the function with one word for each of its parameters.
    #[inline]
    pub(crate) fn call(self, args: &[Word]) -> Result<Word> {
        self.call_or(args, |args| self.slot().implementation.call(args))
    }

    /// The same, for a caller that knows a quicker way to the implementation. The stack is checked before that is taken.
    #[inline(always)]
    pub(crate) fn call_or(self, args: &[Word], implementation: impl FnOnce(&[Word]) -> Result<Word>) -> Result<Word> {
        match self.checked_entry()? {
            // SAFETY: the contract of `set_compiled`.
            Some(code) => unsafe { call_compiled(code, self.ty(), args) },
            None => implementation(args),
        }
    }

    /// As [`Self::call`], and quicker. Any words beyond the arguments are ignored.
    ///
    /// # Safety
    /// The function's type must follow the convention.
    #[inline(always)]
    pub(crate) unsafe fn call_following(self, convention: Convention, args: &[Word]) -> Result<Word> {
        let Some(code) = self.checked_entry()? else {
            // With a copy made here, the caller's words can stay in registers.
            std::hint::cold_path();
            let mut copy = Arguments::new();
            for &word in &args[..convention.params.len()] {
                copy.push(word);
            }
            return self.slot().implementation.call(&copy);
        };
        let args = convention.params.iter().enumerate().map(|(index, &class)| (class, args[index]));
        // SAFETY: the contract of `set_compiled`, and the caller's promise.
        unsafe { call_with_classes(code, args, convention.result) }
    }
}

/// Calls compiled code.
///
/// # Safety
/// `code` must be a live function compiled for the type `ty`.
#[inline]
unsafe fn call_compiled(code: usize, ty: Type, args: &[Word]) -> Result<Word> {
    #[inline(never)]
    unsafe fn call_mixed(code: usize, ty: Type, args: &[Word]) -> Result<Word> {
        let args = ty.params().iter().map(|param| param.class()).zip(args.iter().copied());
        // SAFETY: the caller vouches for the code.
        unsafe { call_with_classes(code, args, ty.result().class()) }
    }
    // SAFETY: the caller vouches for the code, and it ignores the integer registers beyond its own.
    unsafe {
        if !ty.takes_only_integers() {
            return call_mixed(code, ty, args);
        }
        // A loop of fixed length becomes a few moves, where a copy would be a call.
        let padded = (0..platform::INT_ARGUMENTS).map(|index| (Class::I64, args.get(index).copied().unwrap_or(0)));
        call_with_classes(code, padded, ty.result().class())
    }
}

/// # Safety
/// `code` must be a live compiled function with parameters and a result of these classes.
#[inline(always)]
pub(crate) unsafe fn call_with_classes(
    code: usize,
    args: impl Iterator<Item = (Class, Word)>,
    result: Class,
) -> Result<Word> {
    // Clearing the registers that the function ignores would be much of a short call's time.
    let (thread, mut room, mut places) = (Thread::current(), MaybeUninit::<Registers>::uninit(), Places::default());
    let registers = room.as_mut_ptr();
    for (class, arg) in args {
        // SAFETY: these only write to the room.
        unsafe {
            match places.next(class) {
                Place::Nowhere => {}
                Place::Int(index) => (*registers).ints[index] = arg,
                Place::Float(index) => (*registers).floats[index] = arg,
                Place::Overflow(index) => thread.overflow_argument(index).set(arg),
            }
        }
    }
    let returned = Activation::compiled(thread, |boundary| {
        // SAFETY: the caller vouches for the code, its arguments are in place, and `thread` is the current one.
        unsafe { platform::enter_compiled(code, registers, boundary, std::ptr::from_ref(thread) as usize) }
    });
    // SAFETY: a call that returns sets the result.
    if returned { Ok(unsafe { Registers::result(registers, result) }) } else { Err(Thrown::in_flight()) }
}

/// Calls a C function, which may throw through [`guard_foreign`].
///
/// # Safety
/// `function` must be a C function of the type `ty`.
pub(crate) unsafe fn call_foreign(function: usize, ty: Type, args: &[Word]) -> Result<Word> {
    let thread = Thread::current();
    let arguments = ty.params().iter().map(|param| param.class()).zip(args.iter().copied());
    let result = Activation::foreign(thread, function, |boundary| {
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
        let slot = Slot { entry, ty, implementation: make(callee) };
        // SAFETY: the pool gave this slot to nobody else.
        platform::write_beside_code(|| unsafe { callee.slot_pointer().write(slot) });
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
        drop(unsafe { self.0.slot_pointer().read() });
        POOL.give_back(self.0.0);
    }
}

/// An address that compiled code calls in place of the C function `target`, so that `target` can throw and see the stack.
pub(crate) fn exit_to(target: usize) -> usize {
    thunks::exit_thunk(target)
}

struct Stubs;

impl Landing for Stubs {
    platform::helper_abi! {
        unsafe fn from_compiled(slot: usize, registers: &mut Registers) {
            // SAFETY: the thunk passes its own slot.
            let slot = unsafe { &*(slot as *const Slot) };
            let result = guard(|| slot.implementation.call_from_compiled(slot.ty, Passed(registers)));
            registers.set_result(result);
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
