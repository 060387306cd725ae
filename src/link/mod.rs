//! The `link` layer.
