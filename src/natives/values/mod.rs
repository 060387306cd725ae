//! The `std` natives that work on the runtime's own values.

mod arrays;
mod casts;
mod closures;
mod errors;
mod objects;
mod types;

pub(super) use self::types::type_get_global as class_object;
use super::abi::Native;

pub(super) const TABLES: &[&[Native]] =
    &[arrays::NATIVES, casts::NATIVES, closures::NATIVES, errors::NATIVES, objects::NATIVES, types::NATIVES];
