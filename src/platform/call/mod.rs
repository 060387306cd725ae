//! Crossing between Rust, compiled code and C: the few lines of assembly, and the conventions they rely on.
//!
//! Compiled functions take their first [`INT_ARGUMENTS`] integers and [`FLOAT_ARGUMENTS`] floats in registers, and the
//! rest in a buffer of the thread. Nothing is ever passed on the stack, so one fixed stub serves every signature and
//! start-up needs no run of Cranelift.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "aarch64")]
use aarch64 as cpu;
mod c_abi;
mod code_space;
#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
use x86_64 as cpu;

pub(crate) use c_abi::{c_arguments, call_c};
pub(crate) use code_space::CodePages;
pub(crate) use cpu::{
    FALLBACK_OFFSET, KEEPS_STORE_ORDER, bail_out, enter_compiled, exit_stub, from_c_stub, from_compiled_stub,
    helper_abi, preserving_call, preserving_call_return_address, preserving_stub, resume_at_handler,
    write_callee_thunk, write_exit_thunk,
};

pub(crate) const INT_ARGUMENTS: usize = 6;
const FLOAT_ARGUMENTS: usize = 8;

/// Where the thread has two words for a call that preserves every register, and so can give its result in none.
///
/// Beforehand, the first has any argument that is in no register, and the second the address for [`preserving_call`].
/// Afterwards the first has the result, unless that is a float, which is in the second.
pub(crate) const HANDOFF_OFFSET: usize = 16;

/// How the machine holds a value. Booleans are `U8` and pointers `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bitcode::Encode, bitcode::Decode)]
pub(crate) enum Class {
    Void,
    U8,
    U16,
    I32,
    I64,
    F32,
    F64,
}

impl Class {
    pub(crate) const fn size(self) -> usize {
        match self {
            Class::Void => 0,
            Class::U8 => 1,
            Class::U16 => 2,
            Class::I32 | Class::F32 => 4,
            Class::I64 | Class::F64 => 8,
        }
    }

    #[inline]
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Class::F32 | Class::F64)
    }

    /// Clears the bits of a register that are not part of the value.
    #[inline]
    pub(crate) const fn truncate(self, bits: u64) -> u64 {
        const MASKS: [u64; 7] = [0, 0xFF, 0xFFFF, 0xFFFF_FFFF, u64::MAX, 0xFFFF_FFFF, u64::MAX];
        bits & MASKS[self as usize]
    }
}

/// The classes that a caller expects a function to have. As a constant, it lets each argument go straight to its place.
#[derive(Clone, Copy)]
pub(crate) struct Convention {
    pub params: &'static [Class],
    pub result: Class,
    pub key: ConventionKey,
}

/// Equal for two functions only if their classes are, or if both have very many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ConventionKey(u64);

impl ConventionKey {
    const TOO_LONG: Self = Self(u64::MAX);

    pub(crate) const fn returning(result: Class) -> Self {
        Self(result as u64 + 1)
    }

    pub(crate) const fn with_param(self, class: Class) -> Self {
        if self.0.leading_zeros() <= 3 { Self::TOO_LONG } else { Self(self.0 << 3 | (class as u64 + 1)) }
    }
}

impl Convention {
    pub(crate) const fn new(params: &'static [Class], result: Class) -> Self {
        let (mut key, mut index) = (ConventionKey::returning(result), 0);
        while index < params.len() {
            key = key.with_param(params[index]);
            index += 1;
        }
        assert!(key.0 != ConventionKey::TOO_LONG.0, "the key tells the classes");
        Self { params, result, key }
    }
}

/// The argument registers of a call. The first of each kind also carries the result back.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub ints: [u64; 8],
    pub floats: [u64; 8],
}

impl Registers {
    /// # Safety
    /// The first register of each kind must be initialised.
    #[inline]
    pub(crate) unsafe fn result(this: *const Self, class: Class) -> u64 {
        // SAFETY: the caller's promise.
        class.truncate(unsafe { if class.is_float() { (*this).floats[0] } else { (*this).ints[0] } })
    }

    #[inline]
    pub(crate) fn set_result(&mut self, bits: u64) {
        (self.ints[0], self.floats[0]) = (bits, bits);
    }
}

/// Where one argument of a compiled function travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Nowhere,
    Int(usize),
    Float(usize),
    Overflow(usize),
}

/// Hands out the places of a compiled function's arguments, from left to right.
#[derive(Default)]
pub(crate) struct Places {
    ints: usize,
    floats: usize,
    overflow: usize,
}

impl Places {
    #[inline(always)]
    pub(crate) fn next(&mut self, class: Class) -> Place {
        let take = |count: &mut usize| std::mem::replace(count, *count + 1);
        match class {
            Class::Void => Place::Nowhere,
            Class::F32 | Class::F64 if self.floats < FLOAT_ARGUMENTS => Place::Float(take(&mut self.floats)),
            Class::U8 | Class::U16 | Class::I32 | Class::I64 if self.ints < INT_ARGUMENTS => {
                Place::Int(take(&mut self.ints))
            }
            _ => Place::Overflow(take(&mut self.overflow)),
        }
    }
}

/// A compiled frame, and the address in it that its current call returns to.
///
/// The stubs that leave compiled code write one at the address in the pinned register.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Frame {
    pub pointer: usize,
    pub return_address: usize,
}

impl Frame {
    /// # Safety
    /// The frame must be live, and belong to compiled code.
    #[inline]
    pub(crate) unsafe fn caller(self) -> Frame {
        // SAFETY: on every supported CPU, a frame pointer points at the caller's, followed by the return address.
        unsafe { (self.pointer as *const Frame).read() }
    }

    /// As [`Self::caller`], for a guess at a frame. Nothing, unless it lies in `stack` and its caller further out.
    ///
    /// # Safety
    /// `stack` must lie between a stack pointer and a live frame.
    pub(crate) unsafe fn caller_within(self, stack: std::ops::Range<usize>) -> Option<Frame> {
        let is_readable = stack.contains(&self.pointer) && self.pointer.is_multiple_of(align_of::<Frame>());
        // SAFETY: the caller vouches for the range.
        is_readable.then(|| unsafe { self.caller() }).filter(|caller| caller.pointer > self.pointer)
    }
}

/// Where a thread was when the system stopped it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    /// The frame pointer, and the instruction that was running.
    pub frame: Frame,
    pub stack_pointer: usize,
}

/// The bytes of code in one thunk, and of data in its slot.
pub(crate) const THUNK_SIZE: usize = 32;
/// From a thunk to its slot. A multiple of every page size, so that code and data never share a page.
pub(crate) const SLOT_DISTANCE: usize = 64 * 1024;

/// What the stubs call in Rust. Each receives the slot of the thunk that was called.
pub(crate) trait Landing {
    helper_abi! {
        /// Compiled code called a function that has no compiled code.
        ///
        /// # Safety
        /// Only [`from_compiled_stub`] may call this.
        unsafe fn from_compiled(slot: usize, registers: &mut Registers);
    }

    /// C called a function pointer.
    ///
    /// # Safety
    /// Only [`from_c_stub`] may call this.
    unsafe extern "C" fn from_c(slot: usize, registers: &mut Registers, stack: *const u64);
}

/// What a [`preserving_stub`] calls. Anything that it takes or gives is in the thread.
pub(crate) trait Rare {
    helper_abi! { fn run(); }
}
