//! The C API: `hlift.h` over the Rust one.
//!
//! The header states each function's contract. Here a reference stands for a pointer that it borrows, a `Box` for one
//! that it takes or gives, and [`Text`], [`Items`] and [`Out`] for the rest, so that few of them need `unsafe`.

mod calls;
mod errors;
mod heap;
mod instances;
mod objects;
mod reloading;
mod values;

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use self::errors::{Status, attempt};
use crate::host::{Error, Result};

/// Text that ends with a NUL, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get<'a>(self) -> Result<&'a str> {
        // SAFETY: only C makes one, and the header says what it points to.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.ok_or_else(|| Error::new("a name is NULL"))?.to_str().map_err(|_| Error::new("a name is not UTF-8"))
    }
}

/// The start of a list whose length is another argument.
#[repr(transparent)]
struct Items<T>(*mut T);

impl<T> Items<T> {
    fn get<'a>(&self, count: usize) -> &'a [T] {
        // SAFETY: as for `Text`.
        if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }

    fn fill(&self, room: usize, items: impl Iterator<Item = T>) {
        // SAFETY: as for `Text`.
        (0..room).zip(items).for_each(|(index, item)| unsafe { self.0.add(index).write(item) });
    }
}

/// Where a result goes, unless it is not wanted.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Runs a function's body, and gives C what `convert` makes of its result.
fn deliver<T, C>(out: Out<'_, C>, convert: impl FnOnce(T) -> C, body: impl FnOnce() -> Result<T>) -> Status {
    attempt(|| {
        let result = body()?;
        if let Some(out) = out {
            out.write(convert(result));
        }
        Ok(())
    })
}

type Finalizer = Option<extern "C" fn(*mut c_void)>;

/// What a host passes along with a callback.
struct HostData(*mut c_void, Finalizer);

// SAFETY: the header says that callbacks and finalizers run on any thread.
unsafe impl Send for HostData {}
// SAFETY: as above.
unsafe impl Sync for HostData {}

impl HostData {
    fn get(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for HostData {
    fn drop(&mut self) {
        self.1.inspect(|finalizer| finalizer(self.0));
    }
}

/// Defines each function that only drops what it is given.
macro_rules! frees {
    ($($name:ident($ty:ty)),* $(,)?) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Option<Box<$ty>>) {}
    )*};
}
use frees;

/// Looks a field of a set of statistics up by its name.
macro_rules! stat {
    ($stats:expr, $name:expr; $($count:ident),*; $($time:ident),*) => {{
        let stats = $stats;
        match $name {
            $(stringify!($count) => Ok(stats.$count as u64),)*
            $(stringify!($time) => Ok(stats.$time.as_nanos() as u64),)*
            name => Err(crate::host::Error::of(crate::host::ErrorKind::NotFound, format!("there is no figure {name:?}"))),
        }
    }};
}
use stat;
