//! Calls between Rust, C and compiled code.
