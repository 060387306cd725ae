//! The `opt` layer.
