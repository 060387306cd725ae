//! The stubs for x86-64. The pinned register is `r15`, and a thunk passes its slot in `r11`.

use super::{HANDOFF_OFFSET, Landing, Rare, Registers, SLOT_DISTANCE, THUNK_SIZE};
use std::arch::naked_asm;

/// Whether other threads see one thread's stores in the order that it made them.
pub(crate) const KEEPS_STORE_ORDER: bool = true;

/// Declares a function that compiled code calls. Cranelift's convention has System V's registers, also on Windows.
macro_rules! helper_abi {
    ($(#[$attribute:meta])* fn $($rest:tt)*) => { $(#[$attribute])* extern "sysv64" fn $($rest)* };
    ($(#[$attribute:meta])* unsafe fn $($rest:tt)*) => { $(#[$attribute])* unsafe extern "sysv64" fn $($rest)* };
}
pub(crate) use helper_abi;

/// Where in a callee's thunk the entry points while there is no compiled code.
pub(crate) const FALLBACK_OFFSET: usize = 13;

const LEA_R11: &[u8] = &[0x4C, 0x8D, 0x1D];
const JMP_INDIRECT: &[u8] = &[0xFF, 0x25];

/// Writes instructions that end in a displacement to a place given relative to the thunk's start.
fn assemble(thunk: &mut [u8; THUNK_SIZE], instructions: &[(&[u8], isize)]) {
    let mut end = 0;
    for &(opcode, target) in instructions {
        thunk[end..end + opcode.len()].copy_from_slice(opcode);
        end += opcode.len() + 4;
        thunk[end - 4..end].copy_from_slice(&((target - end as isize) as i32).to_le_bytes());
    }
}

/// Writes a callee's two entries. At `stubs`, relative to the thunk, are the addresses of [`from_c_stub`] and
/// [`from_compiled_stub`].
pub(crate) fn write_callee_thunk(thunk: &mut [u8; THUNK_SIZE], stubs: isize) {
    let slot = SLOT_DISTANCE as isize;
    assemble(thunk, &[(LEA_R11, slot), (JMP_INDIRECT, stubs), (LEA_R11, slot), (JMP_INDIRECT, stubs + 8)]);
}

/// Writes a thunk that records the calling frame, then jumps to the address in its slot.
pub(crate) fn write_exit_thunk(thunk: &mut [u8; THUNK_SIZE], _stubs: isize) {
    // mov [r15], rbp; mov rax, [rsp]; mov [r15 + 8], rax; jmp [slot]
    const CODE: &[u8] = &[0x49, 0x89, 0x2F, 0x48, 0x8B, 0x04, 0x24, 0x49, 0x89, 0x47, 0x08, 0xFF, 0x25];
    assemble(thunk, &[(CODE, SLOT_DISTANCE as isize)]);
}

/// What an exit thunk finds at `stubs`. Here it needs no help.
pub(crate) fn exit_stub() -> usize {
    0
}

/// Opens a frame that [`bail_out`] can leave, with `rsi` kept at `[rbp - 48]` and `rbp` stored at `[rdx]`.
macro_rules! open_boundary {
    () => {
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15; push rsi; mov [rdx], rbp"
    };
}

macro_rules! close_boundary {
    () => {
        "lea rsp, [rbp - 40]; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret"
    };
}

/// Loads the argument registers from the [`Registers`] at `rsi`.
macro_rules! load_system_v {
    () => {
        "movq xmm0, [rsi + 64]; movq xmm1, [rsi + 72]; movq xmm2, [rsi + 80]; movq xmm3, [rsi + 88]
         movq xmm4, [rsi + 96]; movq xmm5, [rsi + 104]; movq xmm6, [rsi + 112]; movq xmm7, [rsi + 120]
         mov rdi, [rsi]; mov rdx, [rsi + 16]; mov rcx, [rsi + 24]; mov r8, [rsi + 32]; mov r9, [rsi + 40]
         mov rsi, [rsi + 8]"
    };
}

/// Calls `r11`, stores its result in the boundary's [`Registers`] and reports success.
macro_rules! call_and_keep_result {
    () => {
        "call r11; mov rsi, [rbp - 48]; mov [rsi], rax; movq [rsi + 64], xmm0; mov eax, 1"
    };
}

/// Calls `{target}` with the slot, the argument registers as [`Registers`], and the stack arguments.
macro_rules! land_system_v {
    () => {
        "push rbp; mov rbp, rsp; sub rsp, 128
         mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx; mov [rsp + 24], rcx
         mov [rsp + 32], r8; mov [rsp + 40], r9
         movq [rsp + 64], xmm0; movq [rsp + 72], xmm1; movq [rsp + 80], xmm2; movq [rsp + 88], xmm3
         movq [rsp + 96], xmm4; movq [rsp + 104], xmm5; movq [rsp + 112], xmm6; movq [rsp + 120], xmm7
         mov rdi, r11; mov rsi, rsp; lea rdx, [rbp + 16]
         call {target}
         mov rax, [rsp]; movq xmm0, [rsp + 64]
         leave; ret"
    };
}

#[cfg(unix)]
use {land_system_v as land_c, load_system_v as load_c};

/// The callee owns the 32 bytes above its return address.
#[cfg(windows)]
macro_rules! load_c {
    () => {
        "movq xmm0, [rsi + 64]; movq xmm1, [rsi + 72]; movq xmm2, [rsi + 80]; movq xmm3, [rsi + 88]
         mov rcx, [rsi]; mov rdx, [rsi + 8]; mov r8, [rsi + 16]; mov r9, [rsi + 24]
         sub rsp, 32"
    };
}

#[cfg(windows)]
macro_rules! land_c {
    () => {
        "push rbp; mov rbp, rsp; sub rsp, 160
         mov [rsp + 32], rcx; mov [rsp + 40], rdx; mov [rsp + 48], r8; mov [rsp + 56], r9
         movq [rsp + 96], xmm0; movq [rsp + 104], xmm1; movq [rsp + 112], xmm2; movq [rsp + 120], xmm3
         mov rcx, r11; lea rdx, [rsp + 32]; lea r8, [rbp + 48]
         call {target}
         mov rax, [rsp + 32]; movq xmm0, [rsp + 96]
         leave; ret"
    };
}

macro_rules! record_exit {
    () => {
        "mov [r15], rbp; mov rax, [rsp]; mov [r15 + 8], rax"
    };
}

/// Calls compiled code, with `context` in the pinned register. Returns false if it was left through [`bail_out`] with
/// the address stored in `boundary`.
///
/// # Safety
/// `entry` must be compiled code that takes these arguments, and `context` the current thread.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn enter_compiled(
    entry: usize,
    registers: *mut Registers,
    boundary: *mut usize,
    context: usize,
) -> bool {
    naked_asm!(
        open_boundary!(),
        "mov r11, rdi; mov r15, rcx",
        load_system_v!(),
        call_and_keep_result!(),
        close_boundary!()
    )
}

/// As [`enter_compiled`], for a C function.
#[unsafe(naked)]
pub(super) unsafe extern "sysv64" fn enter_c(
    function: usize,
    registers: &mut Registers,
    boundary: *mut usize,
    stack: *const u64,
    stack_words: usize,
) -> bool {
    naked_asm!(
        open_boundary!(),
        "mov r11, rdi",
        "lea rax, [r8 * 8 + 15]; and rax, -16; sub rsp, rax",
        "2: test r8, r8; jz 3f",
        "dec r8; mov rax, [rcx + r8 * 8]; mov [rsp + r8 * 8], rax; jmp 2b",
        "3:",
        load_c!(),
        call_and_keep_result!(),
        close_boundary!(),
    )
}

/// Makes the [`enter_compiled`] or [`call_c`](super::call_c) that stored `boundary` return at once, with failure.
///
/// # Safety
/// That call must be live on this thread, and no frame below it may have anything to drop.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn bail_out(boundary: usize) -> ! {
    naked_asm!("mov rbp, rdi; xor eax, eax", close_boundary!())
}

/// Continues at a handler in a compiled frame.
///
/// # Safety
/// The frame must be live on this thread, and no frame below it may have anything to drop.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn resume_at_handler(
    handler: usize,
    frame_pointer: usize,
    stack_pointer: usize,
    context: usize,
    exception: u64,
) -> ! {
    naked_asm!("mov rbp, rsi; mov rsp, rdx; mov r15, rcx; mov rax, r8; jmp rdi")
}

/// Where a callee's thunk sends compiled callers while it has no compiled code.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn from_compiled_stub<L: Landing>() {
    naked_asm!(record_exit!(), land_system_v!(), target = sym L::from_compiled)
}

/// Where a callee's thunk sends C callers.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_c_stub<L: Landing>() {
    naked_asm!(land_c!(), target = sym L::from_c)
}

/// Opens a frame, and saves in it each register that a call may change.
macro_rules! save_volatile {
    () => {
        "push rbp; mov rbp, rsp; push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11
         sub rsp, 264
         .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
         movups [rsp + 16 * \\n], xmm\\n
         .endr"
    };
}

macro_rules! restore_volatile_and_return {
    () => {
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
         movups xmm\\n, [rsp + 16 * \\n]
         .endr
         add rsp, 264
         pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax; pop rbp; ret"
    };
}

/// Runs `R`, and preserves every register.
///
/// Compiled code calls it for polls and allocation, which then cost nothing until they happen.
/// The saved registers lie on the stack, where the collector finds them.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn preserving_stub<R: Rare>() {
    naked_asm!(
        save_volatile!(),
        "mov rax, [rbp]; mov [r15], rax; mov rax, [rbp + 8]; mov [r15 + 8], rax",
        "call {target}",
        restore_volatile_and_return!(),
        target = sym R::run,
    )
}

/// The same for whatever compiled code could call itself. See [`HANDOFF_OFFSET`] for its address and its result.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn preserving_call() {
    naked_asm!(
        save_volatile!(),
        "mov r11, [r15 + {handoff} + 8]; jmp {rest}",
        handoff = const HANDOFF_OFFSET,
        rest = sym finish_preserving_call,
    )
}

/// It starts with the call, so that the address after that is known.
#[unsafe(naked)]
unsafe extern "sysv64" fn finish_preserving_call() {
    naked_asm!(
        "call r11",
        "mov [r15 + {handoff}], rax; movq [r15 + {handoff} + 8], xmm0",
        restore_volatile_and_return!(),
        handoff = const HANDOFF_OFFSET,
    )
}

/// Where the function that [`preserving_call`] calls returns to.
pub(crate) fn preserving_call_return_address() -> usize {
    const CALL_SIZE: usize = 3;
    finish_preserving_call as *const () as usize + CALL_SIZE
}
