//! `sys.ssl.Key`: RSA and elliptic-curve keys, in PKCS #1, SEC 1, PKCS #8 and `SubjectPublicKeyInfo` form.

use std::sync::Arc;

use pkcs8::der::Decode;
use pkcs8::{DecodePrivateKey, DecodePublicKey, EncryptedPrivateKeyInfoRef, ObjectIdentifier, SubjectPublicKeyInfoRef};
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey};
use rustls::crypto::ring::sign;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

use super::pem;
use crate::gc;
use crate::natives::abi::{Abstract, Named, Native, natives};
use crate::natives::std::bytes::view;
use crate::runtime::{self, Bytes, Result};

pub(super) const NATIVES: &[Native] = natives![key_from_der / 3, key_from_pem / 3];

const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");

const UNREADABLE: &str = "it is damaged, or is neither RSA nor ECDSA on P-256 or P-384";

#[derive(Clone, Copy)]
pub(super) enum Curve {
    P256,
    P384,
}

pub(super) enum Material {
    RsaPrivate(Box<rsa::PrivateKey>),
    RsaPublic(Box<rsa::PublicKey>),
    /// The public point. The private part, if there is one, is in [`Key::signer`].
    Elliptic(Curve, Vec<u8>),
}

pub(super) struct Key {
    pub(super) material: Material,
    /// `None` for a public key, and for an RSA key of a size that TLS does not take.
    pub(super) signer: Option<Arc<dyn SigningKey>>,
}

impl Named for Key {
    const NAME: &'static str = "hl_ssl_pkey";
}

impl Key {
    fn parse(der: &[u8], is_public: bool) -> Option<Self> {
        if is_public {
            return Some(Self { material: public_material(der)?, signer: None });
        }
        let signer = sign::any_supported_type(&PrivateKeyDer::try_from(der).ok()?).ok();
        let material = match rsa::PrivateKey::from_pkcs8_der(der).or_else(|_| rsa::PrivateKey::from_pkcs1_der(der)) {
            Ok(key) => Material::RsaPrivate(key.into()),
            Err(_) => public_material(&signer.as_ref()?.public_key()?)?,
        };
        Some(Self { material, signer })
    }

    fn parse_pem(text: &str, is_public: bool, password: Option<&[u8]>) -> Result<Self, &'static str> {
        let (suffix, missing) = if is_public {
            ("PUBLIC KEY", "the text has no PUBLIC KEY section")
        } else {
            ("PRIVATE KEY", "the text has no PRIVATE KEY section")
        };
        let section = pem::sections(text).find(|section| section.label.ends_with(suffix)).ok_or(missing)?;
        let mut der = section.decode(password)?;
        if section.label == "ENCRYPTED PRIVATE KEY" {
            let sealed = EncryptedPrivateKeyInfoRef::from_der(&der)
                .map_err(|_| "it is damaged, or its encryption is not PBES2")?;
            der = sealed
                .decrypt(password.ok_or(pem::NEEDS_PASSWORD)?)
                .map_err(|_| pem::WRONG_PASSWORD)?
                .as_bytes()
                .to_vec();
        }
        Self::parse(&der, is_public).ok_or(UNREADABLE)
    }
}

fn public_material(der: &[u8]) -> Option<Material> {
    if let Ok(key) = rsa::PublicKey::from_public_key_der(der).or_else(|_| rsa::PublicKey::from_pkcs1_der(der)) {
        return Some(Material::RsaPublic(key.into()));
    }
    let info = SubjectPublicKeyInfoRef::from_der(der).ok()?;
    let name = info.algorithm.parameters_oid().ok()?;
    let (_, curve) = [(P256, Curve::P256), (P384, Curve::P384)].into_iter().find(|curve| curve.0 == name)?;
    Some(Material::Elliptic(curve, info.subject_public_key.as_bytes()?.to_vec()))
}

fn load(parse: impl FnOnce() -> Result<Key, &'static str>) -> Result<Abstract<Key>> {
    Abstract::new(gc::blocking(parse).map_err(|reason| runtime::error(format_args!("Cannot read the key: {reason}")))?)
}

/// # Safety
/// `der` must be `len` bytes long.
unsafe fn key_from_der(der: Option<Bytes>, len: i32, is_public: bool) -> Result<Abstract<Key>> {
    // SAFETY: the caller's promise.
    let der = unsafe { view(der, 0, len) }?;
    // Haxe sends a file this way if anything, even a byte order mark, comes before its first section.
    let as_text = || Key::parse_pem(str::from_utf8(der).ok()?, is_public, None).ok();
    load(|| Key::parse(der, is_public).or_else(as_text).ok_or(UNREADABLE))
}

/// # Safety
/// The text and the password must end with a NUL.
unsafe fn key_from_pem(text: Bytes, is_public: bool, password: Option<Bytes>) -> Result<Abstract<Key>> {
    // SAFETY: the caller's promise.
    let (text, password) =
        unsafe { (text.c_str().to_string_lossy(), password.map(|password| password.c_str().to_bytes())) };
    load(|| Key::parse_pem(&text, is_public, password))
}
