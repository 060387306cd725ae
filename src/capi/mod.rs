//! The C API: `hlift.h` over the Rust one.
//!
//! The header states each function's contract. Here a reference stands for a pointer that it borrows, a `Box` for one
//! that it takes or gives, and [`Text`], [`Items`] and [`Out`] for the rest, so that few of them need `unsafe`.

mod calls;
mod entries;
mod errors;
mod heap;
mod instances;
mod library;
mod macros;
mod members;
mod objects;
mod pointers;
mod profiling;
mod reloading;
mod values;
mod watching;
