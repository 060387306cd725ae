//! The `ssl` library, behind `sys.ssl`: TLS 1.2 and 1.3 on rustls, certificates, keys and signatures.
//!
//! No lock here is held across a wait, an allocation on the heap or a call into Haxe.

mod certificate;
mod config;
mod context;
mod digest;
mod key;
mod pem;
mod session;
mod trust;
mod x509;

use super::abi::Native;

pub(super) const TABLES: &[&[Native]] =
    &[context::NATIVES, config::NATIVES, certificate::NATIVES, key::NATIVES, digest::NATIVES];
