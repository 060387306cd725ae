//! The stubs for x86-64. The pinned register is `r15`, and a thunk passes its slot in `r11`.

use super::{Class, Landing, Place, Places, Rare, Registers, SLOT_DISTANCE, THUNK_SIZE};
use smallvec::SmallVec;
use std::arch::naked_asm;

pub(crate) const INT_ARGUMENTS: usize = 6;
pub(crate) const FLOAT_ARGUMENTS: usize = 8;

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
pub(crate) fn write_exit_thunk(thunk: &mut [u8; THUNK_SIZE]) {
    // mov [r15], rbp; mov rax, [rsp]; mov [r15 + 8], rax; jmp [slot]
    const CODE: &[u8] = &[0x49, 0x89, 0x2F, 0x48, 0x8B, 0x04, 0x24, 0x49, 0x89, 0x47, 0x08, 0xFF, 0x25];
    assemble(thunk, &[(CODE, SLOT_DISTANCE as isize)]);
}

/// Makes new code visible to every core. On x86-64, instruction caches are coherent already.
pub(super) fn publish_code(_start: *const u8, _len: usize) -> std::io::Result<()> {
    Ok(())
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

/// Calls `r11` with the [`Registers`] at `rsi`, stores its result there and reports success.
macro_rules! call_with_registers {
    () => {
        "movq xmm0, [rsi + 64]; movq xmm1, [rsi + 72]; movq xmm2, [rsi + 80]; movq xmm3, [rsi + 88]
         movq xmm4, [rsi + 96]; movq xmm5, [rsi + 104]; movq xmm6, [rsi + 112]; movq xmm7, [rsi + 120]
         mov rdi, [rsi]; mov rdx, [rsi + 16]; mov rcx, [rsi + 24]; mov r8, [rsi + 32]; mov r9, [rsi + 40]
         mov rsi, [rsi + 8]
         call r11
         mov rsi, [rbp - 48]; mov [rsi], rax; movq [rsi + 64], xmm0
         mov eax, 1"
    };
}

/// Calls `{target}` with the slot, the argument registers as [`Registers`], and the stack arguments.
macro_rules! call_with_spilled_registers {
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
    registers: &mut Registers,
    boundary: *mut usize,
    context: usize,
) -> bool {
    naked_asm!(open_boundary!(), "mov r11, rdi; mov r15, rcx", call_with_registers!(), close_boundary!())
}

#[unsafe(naked)]
unsafe extern "sysv64" fn enter_c(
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
        // A variadic callee reads here how many vector registers may be in use.
        "3: mov eax, 8",
        call_with_registers!(),
        close_boundary!(),
    )
}

/// Calls a C function. Returns `None` if it was left through [`bail_out`] with the address stored in `boundary`.
///
/// # Safety
/// `function` must take arguments of these classes.
pub(crate) unsafe fn call_c(
    function: usize,
    arguments: impl Iterator<Item = (Class, u64)>,
    result: Class,
    boundary: *mut usize,
) -> Option<u64> {
    let mut registers = Registers::default();
    let mut stack = SmallVec::<[u64; 8]>::new();
    // System V assigns registers just as compiled code does, and puts the overflow on the stack.
    let mut places = Places::default();
    for (class, bits) in arguments {
        match places.next(class) {
            Place::Nowhere => {}
            Place::Int(index) => registers.ints[index] = bits,
            Place::Float(index) => registers.floats[index] = bits,
            Place::Overflow(_) => stack.push(bits),
        }
    }
    // SAFETY: the caller vouches for the signature.
    let returned = unsafe { enter_c(function, &mut registers, boundary, stack.as_ptr(), stack.len()) };
    returned.then(|| registers.result(result))
}

/// Reads the arguments that C passed to [`Landing::from_c`].
///
/// # Safety
/// C must have passed arguments of these classes.
pub(crate) unsafe fn c_arguments(
    classes: impl Iterator<Item = Class>,
    registers: &Registers,
    stack: *const u64,
) -> impl Iterator<Item = u64> {
    let mut places = Places::default();
    classes.map(move |class| {
        class.truncate(match places.next(class) {
            Place::Nowhere => 0,
            Place::Int(index) => registers.ints[index],
            Place::Float(index) => registers.floats[index],
            // SAFETY: the caller pushed this argument.
            Place::Overflow(index) => unsafe { stack.add(index).read() },
        })
    })
}

/// Makes the [`enter_compiled`] or [`call_c`] that stored `boundary` return at once, with failure.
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
    naked_asm!(record_exit!(), call_with_spilled_registers!(), target = sym L::from_compiled)
}

/// Where a callee's thunk sends C callers.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn from_c_stub<L: Landing>() {
    naked_asm!(call_with_spilled_registers!(), target = sym L::from_c)
}

/// Runs `R`, and preserves every register.
///
/// Compiled code calls it for polls and allocation, which then cost nothing until they happen.
/// The saved registers lie on the stack, where the collector finds them.
#[unsafe(naked)]
pub(crate) unsafe extern "sysv64" fn preserving_stub<R: Rare>() {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "sub rsp, 264",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "mov rax, [rbp]; mov [r15], rax; mov rax, [rbp + 8]; mov [r15 + 8], rax",
        "call {target}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 264",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax; pop rbp; ret",
        target = sym R::run,
    )
}
