//! The `interp` layer.
