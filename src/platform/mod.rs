//! The `platform` layer.
