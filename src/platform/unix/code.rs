//! The life of pages of generated code: [`open`], written by the same thread, [`seal`], run, and [`release`].
//!
//! Every function here needs a page-aligned range that its caller owns, in a reservation for code.

pub(crate) use flavour::*;

#[cfg(target_os = "linux")]
mod flavour {
    use std::io;

    use crate::platform::unix::memory::{Protection, discard, protect};

    pub(crate) unsafe fn open(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { protect(start, len, Protection::ReadWrite) }
    }

    /// Makes the code visible to every core.
    pub(crate) unsafe fn seal(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { protect(start, len, Protection::ReadExecute) }?;
        if cfg!(target_arch = "aarch64") {
            // SAFETY: as above.
            unsafe { flush_instructions(start, len) };
        }
        Ok(())
    }

    unsafe fn flush_instructions(start: *mut u8, len: usize) {
        use crate::platform::unix::barrier::membarrier;
        unsafe extern "C" {
            fn __clear_cache(start: *mut u8, end: *mut u8);
        }
        // SAFETY: the caller's promise.
        unsafe { __clear_cache(start, start.add(len)) };
        // Other cores may have fetched what was here before. Linux has had the means to tell them since 4.16.
        let restart_pipelines = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
        if !restart_pipelines() && membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) {
            restart_pipelines();
        }
    }

    /// Leaves open pages writable for good, by every thread.
    pub(crate) unsafe fn keep_as_data(_: *mut u8, _: usize) -> io::Result<()> {
        Ok(())
    }

    pub(crate) unsafe fn release(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { open(start, len).and_then(|()| discard(start, len)) }
    }
}

#[cfg(target_os = "macos")]
mod flavour {
    use std::io;

    use crate::platform::unix::memory::discard;

    unsafe extern "C" {
        safe fn pthread_jit_write_protect_np(is_protected: libc::c_int);
        fn sys_icache_invalidate(start: *mut u8, len: usize);
    }

    pub(crate) unsafe fn open(_: *mut u8, _: usize) -> io::Result<()> {
        pthread_jit_write_protect_np(0);
        Ok(())
    }

    /// Makes the code visible to every core.
    pub(crate) unsafe fn seal(start: *mut u8, len: usize) -> io::Result<()> {
        pthread_jit_write_protect_np(1);
        // SAFETY: the caller's promise.
        unsafe { sys_icache_invalidate(start, len) };
        Ok(())
    }

    /// Leaves open pages writable for good, by every thread.
    pub(crate) unsafe fn keep_as_data(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise. This maps ordinary pages over them.
        unsafe { discard(start, len) }
    }

    pub(crate) unsafe fn release(start: *mut u8, len: usize) -> io::Result<()> {
        // They may never have been sealed.
        pthread_jit_write_protect_np(1);
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_FREE) };
        Ok(())
    }
}
