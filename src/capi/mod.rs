//! The `capi` layer.
