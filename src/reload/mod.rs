//! The `reload` layer.
