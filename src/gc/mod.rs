//! The `gc` layer.
