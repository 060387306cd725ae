//! The stubs for AArch64. The pinned register is `x21`, and a thunk passes its slot in `x17`.
//!
//! Compiled code passes integers in `x2` to `x7` and returns one in `x2`, so each crossing moves them by two.

use super::{HANDOFF_OFFSET, Landing, Rare, Registers, SLOT_DISTANCE, THUNK_SIZE};
use std::arch::naked_asm;

/// Whether other threads see one thread's stores in the order that it made them.
pub(crate) const KEEPS_STORE_ORDER: bool = false;

/// Declares a function that compiled code calls.
macro_rules! helper_abi {
    ($(#[$attribute:meta])* fn $($rest:tt)*) => { $(#[$attribute])* extern "C" fn $($rest)* };
    ($(#[$attribute:meta])* unsafe fn $($rest:tt)*) => { $(#[$attribute])* unsafe extern "C" fn $($rest)* };
}
pub(crate) use helper_abi;

/// Where in a callee's thunk the entry points while there is no compiled code.
pub(crate) const FALLBACK_OFFSET: usize = 12;

/// Writes an entry at `start` that passes the slot to the stub whose address is at `stub`, relative to the thunk.
fn write_entry(thunk: &mut [u8; THUNK_SIZE], start: usize, stub: isize) {
    let words = |distance: isize| ((distance >> 2) as u32 & 0x7_FFFF) << 5;
    // adr x17, slot; ldr x16, stub; br x16
    let code = [
        0x1000_0011 | words((SLOT_DISTANCE - start) as isize),
        0x5800_0010 | words(stub - start as isize - 4),
        0xD61F_0200,
    ];
    thunk[start..start + FALLBACK_OFFSET].copy_from_slice(code.map(u32::to_le_bytes).as_flattened());
}

/// Writes a callee's two entries. At `stubs`, relative to the thunk, are the addresses of [`from_c_stub`] and
/// [`from_compiled_stub`].
pub(crate) fn write_callee_thunk(thunk: &mut [u8; THUNK_SIZE], stubs: isize) {
    write_entry(thunk, 0, stubs);
    write_entry(thunk, FALLBACK_OFFSET, stubs + 8);
}

/// Writes a thunk that records the calling frame, then calls the address in its slot.
pub(crate) fn write_exit_thunk(thunk: &mut [u8; THUNK_SIZE], stubs: isize) {
    write_entry(thunk, 0, stubs);
}

/// What an exit thunk finds at `stubs`.
pub(crate) fn exit_stub() -> usize {
    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!(
            "stp x29, x30, [x21]",
            "stp x29, x30, [sp, -16]!",
            "mov x29, sp",
            "mov x0, x2\n mov x1, x3\n mov x2, x4\n mov x3, x5\n mov x4, x6\n mov x5, x7",
            "ldr x16, [x17]",
            "blr x16",
            "mov x2, x0",
            "ldp x29, x30, [sp], 16",
            "ret",
        )
    }
    stub as *const () as usize
}

/// Opens a frame that [`bail_out`] can leave, with `x1` kept at `[x29, 160]` and `x29` stored at `[x2]`.
macro_rules! open_boundary {
    () => {
        "stp x29, x30, [sp, -176]!\n mov x29, sp
         stp x19, x20, [sp, 16]\n stp x21, x22, [sp, 32]\n stp x23, x24, [sp, 48]\n stp x25, x26, [sp, 64]
         stp x27, x28, [sp, 80]\n stp d8, d9, [sp, 96]\n stp d10, d11, [sp, 112]\n stp d12, d13, [sp, 128]
         stp d14, d15, [sp, 144]\n str x1, [sp, 160]\n str x29, [x2]\n mov x16, x0"
    };
}

macro_rules! close_boundary {
    () => {
        "mov sp, x29
         ldp x19, x20, [sp, 16]\n ldp x21, x22, [sp, 32]\n ldp x23, x24, [sp, 48]\n ldp x25, x26, [sp, 64]
         ldp x27, x28, [sp, 80]\n ldp d8, d9, [sp, 96]\n ldp d10, d11, [sp, 112]\n ldp d12, d13, [sp, 128]
         ldp d14, d15, [sp, 144]\n ldp x29, x30, [sp], 176\n ret"
    };
}

/// Loads the float arguments from the [`Registers`] at `x1`.
macro_rules! load_floats {
    () => {
        "ldp d0, d1, [x1, 64]\n ldp d2, d3, [x1, 80]\n ldp d4, d5, [x1, 96]\n ldp d6, d7, [x1, 112]"
    };
}

/// Opens a frame with room for [`Registers`], and stores the float arguments there.
macro_rules! spill_floats {
    () => {
        "stp x29, x30, [sp, -16]!\n mov x29, sp\n sub sp, sp, 128
         stp d0, d1, [sp, 64]\n stp d2, d3, [sp, 80]\n stp d4, d5, [sp, 96]\n stp d6, d7, [sp, 112]"
    };
}

/// Calls `{target}` with the slot, the spilled registers and the stack arguments, and returns what it leaves in them.
macro_rules! land {
    () => {
        "mov x0, x17\n mov x1, sp\n add x2, x29, 16\n bl {target}
         ldr x0, [sp]\n mov x2, x0\n ldr d0, [sp, 64]\n mov sp, x29\n ldp x29, x30, [sp], 16\n ret"
    };
}

/// Calls compiled code, with `context` in the pinned register. Returns false if it was left through [`bail_out`] with
/// the address stored in `boundary`.
///
/// # Safety
/// `entry` must be compiled code that takes these arguments, and `context` the current thread.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter_compiled(
    entry: usize,
    registers: *mut Registers,
    boundary: *mut usize,
    context: usize,
) -> bool {
    naked_asm!(
        open_boundary!(),
        "mov x21, x3",
        load_floats!(),
        "ldp x2, x3, [x1]\n ldp x4, x5, [x1, 16]\n ldp x6, x7, [x1, 32]",
        "blr x16",
        "ldr x1, [x29, 160]\n str x2, [x1]\n str d0, [x1, 64]\n mov w0, 1",
        close_boundary!(),
    )
}

/// As [`enter_compiled`], for a C function.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn enter_c(
    function: usize,
    registers: &mut Registers,
    boundary: *mut usize,
    stack: *const u64,
    stack_words: usize,
) -> bool {
    naked_asm!(
        open_boundary!(),
        "add x9, x4, 1\n and x9, x9, -2\n sub sp, sp, x9, lsl 3",
        "2: cbz x4, 3f",
        "sub x4, x4, 1\n ldr x9, [x3, x4, lsl 3]\n str x9, [sp, x4, lsl 3]\n b 2b",
        "3:",
        load_floats!(),
        "ldp x2, x3, [x1, 16]\n ldp x4, x5, [x1, 32]\n ldp x6, x7, [x1, 48]\n ldp x0, x1, [x1]",
        "blr x16",
        "ldr x1, [x29, 160]\n str x0, [x1]\n str d0, [x1, 64]\n mov w0, 1",
        close_boundary!(),
    )
}

/// Makes the [`enter_compiled`] or [`call_c`](super::call_c) that stored `boundary` return at once, with failure.
///
/// # Safety
/// That call must be live on this thread, and no frame below it may have anything to drop.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn bail_out(boundary: usize) -> ! {
    naked_asm!("mov x29, x0", "mov w0, 0", close_boundary!())
}

/// Continues at a handler in a compiled frame.
///
/// # Safety
/// The frame must be live on this thread, and no frame below it may have anything to drop.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume_at_handler(
    handler: usize,
    frame_pointer: usize,
    stack_pointer: usize,
    context: usize,
    exception: u64,
) -> ! {
    naked_asm!("mov x16, x0\n mov x29, x1\n mov sp, x2\n mov x21, x3\n mov x0, x4\n br x16")
}

/// Where a callee's thunk sends compiled callers while it has no compiled code.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_compiled_stub<L: Landing>() {
    naked_asm!(
        "stp x29, x30, [x21]",
        spill_floats!(),
        "stp x2, x3, [sp]\n stp x4, x5, [sp, 16]\n stp x6, x7, [sp, 32]",
        land!(),
        target = sym L::from_compiled,
    )
}

/// Where a callee's thunk sends C callers.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_c_stub<L: Landing>() {
    naked_asm!(
        spill_floats!(),
        "stp x0, x1, [sp]\n stp x2, x3, [sp, 16]\n stp x4, x5, [sp, 32]\n stp x6, x7, [sp, 48]",
        land!(),
        target = sym L::from_c,
    )
}

/// Applies an instruction to each register that a C function may change and compiled code may use, and to its place.
macro_rules! each_volatile {
    ($instruction:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            $instruction,
            " x\\n, [sp, 8 * \\n]\n.endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            $instruction,
            " q\\n, [sp, 128 + 16 * \\n]\n.endr",
        )
    };
}

/// Opens a frame, and saves those registers in it.
macro_rules! save_volatile {
    () => {
        concat!("stp x29, x30, [sp, -16]!\n mov x29, sp\n sub sp, sp, 640\n", each_volatile!("str"))
    };
}

macro_rules! restore_volatile_and_return {
    () => {
        concat!(each_volatile!("ldr"), "\n mov sp, x29\n ldp x29, x30, [sp], 16\n ret")
    };
}

/// Runs `R`, and preserves every register.
///
/// Compiled code calls it for polls and allocation, which then cost nothing until they happen.
/// The saved registers lie on the stack, where the collector finds them.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn preserving_stub<R: Rare>() {
    naked_asm!(
        "stp x29, x30, [x21]",
        save_volatile!(),
        "bl {target}",
        restore_volatile_and_return!(),
        target = sym R::run,
    )
}

/// The same for whatever compiled code could call itself. See [`HANDOFF_OFFSET`] for its address and its result.
///
/// In the convention that preserves every register, integers start at `x0`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn preserving_call() {
    naked_asm!(
        save_volatile!(),
        "mov x7, x5\n mov x6, x4\n mov x5, x3\n mov x4, x2\n mov x3, x1\n mov x2, x0",
        "ldr x9, [x21, {handoff} + 8]\n b {rest}",
        handoff = const HANDOFF_OFFSET,
        rest = sym finish_preserving_call,
    )
}

/// It starts with the call, so that the address after that is known.
#[unsafe(naked)]
unsafe extern "C" fn finish_preserving_call() {
    naked_asm!(
        "blr x9",
        "str x2, [x21, {handoff}]\n str d0, [x21, {handoff} + 8]",
        restore_volatile_and_return!(),
        handoff = const HANDOFF_OFFSET,
    )
}

/// Where the function that [`preserving_call`] calls returns to.
pub(crate) fn preserving_call_return_address() -> usize {
    const CALL_SIZE: usize = 4;
    finish_preserving_call as *const () as usize + CALL_SIZE
}
