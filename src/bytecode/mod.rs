//! The `bytecode` layer.
