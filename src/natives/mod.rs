//! The `natives` layer.
