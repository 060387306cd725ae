//! Where C puts arguments.

use smallvec::SmallVec;

use super::{Class, FLOAT_ARGUMENTS, Registers, cpu};

const INT_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
/// On Windows the first arguments, of whatever kind, take the register of their position.
const POSITIONAL_REGISTERS: usize = 4;

enum CPlace {
    Int(usize),
    Float(usize),
    /// An offset in bytes from the first argument on the stack.
    Stack(usize),
}

/// Hands out places from left to right.
#[derive(Default)]
struct CPlaces {
    ints: usize,
    floats: usize,
    stack: usize,
}

impl CPlaces {
    #[inline]
    fn next(&mut self, class: Class) -> Option<CPlace> {
        if class == Class::Void {
            return None;
        }
        let (count, limit) = match class.is_float() {
            _ if cfg!(windows) => (&mut self.ints, POSITIONAL_REGISTERS),
            true => (&mut self.floats, FLOAT_ARGUMENTS),
            false => (&mut self.ints, INT_REGISTERS),
        };
        if *count < limit {
            *count += 1;
            return Some(if class.is_float() { CPlace::Float(*count - 1) } else { CPlace::Int(*count - 1) });
        }
        // Apple packs them, where others give each a word.
        let size = if cfg!(target_os = "macos") { class.size() } else { size_of::<u64>() };
        self.stack = self.stack.next_multiple_of(size) + size;
        Some(CPlace::Stack(self.stack - size))
    }
}

/// Calls a C function. Returns `None` if it was left through [`bail_out`](super::bail_out) with the address stored in
/// `boundary`.
///
/// # Safety
/// `function` must take arguments of these classes, and not be variadic.
pub(crate) unsafe fn call_c(
    function: usize,
    arguments: impl Iterator<Item = (Class, u64)>,
    result: Class,
    boundary: *mut usize,
) -> Option<u64> {
    let (mut registers, mut stack, mut places) =
        (Registers::default(), SmallVec::<[u64; 8]>::new(), CPlaces::default());
    for (class, bits) in arguments {
        match places.next(class) {
            None => {}
            Some(CPlace::Int(index)) => registers.ints[index] = bits,
            Some(CPlace::Float(index)) => registers.floats[index] = bits,
            Some(CPlace::Stack(offset)) => {
                stack.resize(offset / 8 + 1, 0);
                stack[offset / 8] |= class.truncate(bits) << (offset % 8 * 8);
            }
        }
    }
    // SAFETY: the caller vouches for the signature.
    let returned = unsafe { cpu::enter_c(function, &mut registers, boundary, stack.as_ptr(), stack.len()) };
    // SAFETY: the registers are initialised.
    returned.then(|| unsafe { Registers::result(&raw const registers, result) })
}

/// Reads the arguments that C passed to [`Landing::from_c`](super::Landing::from_c).
///
/// # Safety
/// C must have passed arguments of these classes.
pub(crate) unsafe fn c_arguments(
    classes: impl Iterator<Item = Class>,
    registers: &Registers,
    stack: *const u64,
) -> impl Iterator<Item = u64> {
    let mut places = CPlaces::default();
    classes.map(move |class| {
        class.truncate(match places.next(class) {
            None => 0,
            Some(CPlace::Int(index)) => registers.ints[index],
            Some(CPlace::Float(index)) => registers.floats[index],
            // SAFETY: the caller pushed this argument, and keeps the stack aligned.
            Some(CPlace::Stack(offset)) => (unsafe { stack.add(offset / 8).read() }) >> (offset % 8 * 8),
        })
    })
}
