//! Making the processor's registers visible to a stack scan.

use std::arch::asm;
use std::hint::black_box;
use std::mem::MaybeUninit;

/// Runs `body` with an address from which the stack holds every value of the callers, registers included.
///
/// Never inlined, so that the callers have spilled the registers they save, and their frames stay still meanwhile.
#[inline(never)]
pub(crate) fn with_saved_registers<R>(body: impl FnOnce(usize) -> R) -> R {
    let mut saved = MaybeUninit::<[usize; if cfg!(target_arch = "x86_64") { 6 } else { 20 }]>::uninit();
    let stack_top: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: writes only inside `saved`.
    unsafe {
        asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12", "mov [rax + 24], r13",
            "mov [rax + 32], r14", "mov [rax + 40], r15", "mov rax, rsp",
            inout("rax") saved.as_mut_ptr() => stack_top,
            // Windows also preserves rsi, rdi and vector registers: clobbering them makes the prologue save them.
            clobber_abi("sysv64"),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: writes only inside `saved`.
    unsafe {
        asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]", "stp x25, x26, [x0, 48]",
            "stp x27, x28, [x0, 64]", "stp x29, x30, [x0, 80]", "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]",
            "stp d12, d13, [x0, 128]", "stp d14, d15, [x0, 144]", "mov x0, sp",
            inout("x0") saved.as_mut_ptr() => stack_top,
        );
    }
    let result = body(stack_top);
    black_box(&saved);
    result
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
