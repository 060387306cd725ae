//! Stack traces and error handlers.
//!
//! A trace is an array of [`Symbol`]s, which are cheap to capture. Haxe's library turns them into text only when the
//! program reads a stack.

use crate::natives::abi::{Fun, Named, Native, RawAbstract, Ref, natives};
use crate::runtime::{Array, Bytes, Dyn, Result, Symbol, Thread, Type, Value};

pub(super) const NATIVES: &[Native] =
    natives![exception_stack, exception_stack_raw, call_stack_raw, resolve_symbol / 3, set_error_handler, breakpoint];

/// A symbol travels as an abstract's pointer, but is only a number.
impl Named for Symbol {
    const NAME: &'static str = "hl_symbol";
}

/// The entries of the last exception's stack, as text.
pub(in crate::natives) fn exception_stack() -> Result<Array> {
    let locations: Vec<_> =
        Thread::current().exception_stack(|trace| trace.iter().filter_map(|symbol| symbol.locate()).collect());
    Array::collect(Type::BYTES, locations, |location| Bytes::from_text(&location.to_string()))
}

/// Copies as much of a trace as fits, and gives that length; or the whole length if there is no array.
fn copy_trace(trace: &[Symbol], out: Option<Array>) -> i32 {
    let Some(out) = out else { return trace.len() as i32 };
    (0..out.len()).zip(trace).map(|(index, symbol)| out.set(index, symbol.0)).count() as i32
}

fn exception_stack_raw(out: Option<Array>) -> i32 {
    Thread::current().exception_stack(|trace| copy_trace(trace, out))
}

fn call_stack_raw(out: Option<Array>) -> i32 {
    let thread = Thread::current();
    out.map_or_else(|| thread.call_stack_length() as i32, |array| copy_trace(&thread.call_stack(array.len()), out))
}

/// Writes a stack entry's text to `buffer`, whose size `len` gives, and sets `len` to the text's length in units.
///
/// # Safety
/// `buffer` must have `len` bytes. HashLink takes that to be units, but Haxe's library allocates bytes.
unsafe fn resolve_symbol(symbol: Option<RawAbstract<Symbol>>, buffer: Bytes, len: Ref<i32>) -> Option<Bytes> {
    let text = Symbol(symbol?.to_word()).locate()?.to_string();
    let room = (usize::try_from(len.get()).ok()? / size_of::<u16>()).checked_sub(1)?;
    let units: Vec<u16> = text.encode_utf16().take(room).chain([0]).collect();
    // SAFETY: the caller's promise.
    unsafe { buffer.as_ptr().copy_from_nonoverlapping(units.as_ptr().cast(), size_of_val(&units[..])) };
    len.set(units.len() as i32 - 1);
    Some(buffer)
}

type ErrorHandler = Fun<fn(Option<Dyn>)>;

fn set_error_handler(handler: Option<ErrorHandler>) {
    Thread::current().set_error_handler(handler.to_word());
}

fn breakpoint() -> Result<()> {
    Thread::current().observer().map_or(Ok(()), |debugger| debugger.asked_to_stop())
}
