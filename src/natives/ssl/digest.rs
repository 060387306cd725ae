//! `sys.ssl.Digest`: hashes, and signatures by RSA with PKCS #1 v1.5 padding or by ECDSA.

use pkcs8::AssociatedOid;
use ring::signature::{self as ecdsa, UnparsedPublicKey};
use rustls::SignatureScheme;
use sha2::Digest;

use super::key::{Curve, Key, Material};
use crate::gc;
use crate::natives::abi::{Abstract, Native, Ref, natives};
use crate::natives::std::bytes::view;
use crate::natives::std::text::report;
use crate::runtime::{self, Bytes, Result};

pub(super) const NATIVES: &[Native] = natives![dgst_make / 4, dgst_sign / 5, dgst_verify / 6];

struct Algorithm {
    name: &'static str,
    hash: fn(&[u8]) -> Vec<u8>,
    sign_rsa: fn(&rsa::PrivateKey, &[u8]) -> rsa::Result<Vec<u8>>,
    verify_rsa: fn(&rsa::PublicKey, &[u8], &[u8]) -> rsa::Result<()>,
}

/// `sys.ssl.DigestAlgorithm`.
static ALGORITHMS: [Algorithm; 7] = [
    Algorithm::of::<md5::Md5>("MD5"),
    Algorithm::of::<sha1::Sha1>("SHA1"),
    Algorithm::of::<sha2::Sha224>("SHA224"),
    Algorithm::of::<sha2::Sha256>("SHA256"),
    Algorithm::of::<sha2::Sha384>("SHA384"),
    Algorithm::of::<sha2::Sha512>("SHA512"),
    Algorithm::of::<ripemd::Ripemd160>("RIPEMD160"),
];

impl Algorithm {
    const fn of<D: Digest + AssociatedOid>(name: &'static str) -> Self {
        Self {
            name,
            hash: |data| D::digest(data).to_vec(),
            sign_rsa: rsa::PrivateKey::pkcs1v15_sign::<D>,
            verify_rsa: rsa::PublicKey::pkcs1v15_verify::<D>,
        }
    }

    /// # Safety
    /// The name must end with a NUL.
    unsafe fn named(name: Bytes) -> Result<&'static Self> {
        // SAFETY: the caller's promise.
        let name = unsafe { name.c_str() }.to_string_lossy();
        let found = ALGORITHMS.iter().find(|algorithm| algorithm.name == name);
        found.ok_or_else(|| runtime::error(format_args!("Unknown hash algorithm: {name}")))
    }

    fn sign(&self, key: &Key, data: &[u8]) -> Result<Vec<u8>, String> {
        match (&key.material, &key.signer) {
            (Material::RsaPrivate(key), _) => (self.sign_rsa)(key, data).map_err(|error| error.to_string()),
            (_, Some(signer)) => {
                let scheme: &[_] = match self.name {
                    "SHA256" => &[SignatureScheme::ECDSA_NISTP256_SHA256],
                    "SHA384" => &[SignatureScheme::ECDSA_NISTP384_SHA384],
                    _ => &[],
                };
                let signer = signer.choose_scheme(scheme).ok_or("a P-256 key needs SHA256, and a P-384 key SHA384")?;
                signer.sign(data).map_err(|error| error.to_string())
            }
            (_, None) => Err("the key is not private".into()),
        }
    }

    fn verify(&self, key: &Key, data: &[u8], signature: &[u8]) -> Result<bool, &'static str> {
        Ok(match &key.material {
            Material::RsaPrivate(key) => (self.verify_rsa)((**key).as_ref(), data, signature).is_ok(),
            Material::RsaPublic(key) => (self.verify_rsa)(key, data, signature).is_ok(),
            Material::Elliptic(curve, point) => {
                let scheme = match (curve, self.name) {
                    (Curve::P256, "SHA256") => &ecdsa::ECDSA_P256_SHA256_ASN1,
                    (Curve::P256, "SHA384") => &ecdsa::ECDSA_P256_SHA384_ASN1,
                    (Curve::P384, "SHA256") => &ecdsa::ECDSA_P384_SHA256_ASN1,
                    (Curve::P384, "SHA384") => &ecdsa::ECDSA_P384_SHA384_ASN1,
                    _ => return Err("an elliptic-curve key needs SHA256 or SHA384"),
                };
                UnparsedPublicKey::new(scheme, point).verify(data, signature).is_ok()
            }
        })
    }
}

fn sized(bytes: &[u8], size: Option<Ref<i32>>) -> Result<Bytes> {
    report(size, bytes.len() as i32);
    Bytes::copy_of(bytes)
}

/// # Safety
/// `data` must be `len` bytes long, and the algorithm's name must end with a NUL.
unsafe fn dgst_make(data: Option<Bytes>, len: i32, algorithm: Bytes, size: Option<Ref<i32>>) -> Result<Bytes> {
    // SAFETY: the caller's promise.
    let (data, algorithm) = unsafe { (view(data, 0, len)?, Algorithm::named(algorithm)?) };
    sized(&gc::blocking(|| (algorithm.hash)(data)), size)
}

/// # Safety
/// As for [`dgst_make`].
unsafe fn dgst_sign(
    data: Option<Bytes>,
    len: i32,
    key: Abstract<Key>,
    algorithm: Bytes,
    size: Option<Ref<i32>>,
) -> Result<Bytes> {
    // SAFETY: the caller's promise.
    let (data, algorithm) = unsafe { (view(data, 0, len)?, Algorithm::named(algorithm)?) };
    let signature = gc::blocking(|| algorithm.sign(&key, data));
    sized(&signature.map_err(|reason| runtime::error(format_args!("Cannot sign: {reason}")))?, size)
}

/// # Safety
/// As for [`dgst_make`], and the signature must be that long.
unsafe fn dgst_verify(
    data: Option<Bytes>,
    len: i32,
    signature: Option<Bytes>,
    signature_len: i32,
    key: Abstract<Key>,
    algorithm: Bytes,
) -> Result<bool> {
    // SAFETY: the caller's promise.
    let (data, signature, algorithm) =
        unsafe { (view(data, 0, len)?, view(signature, 0, signature_len)?, Algorithm::named(algorithm)?) };
    gc::blocking(|| algorithm.verify(&key, data, signature))
        .map_err(|reason| runtime::error(format_args!("Cannot verify: {reason}")))
}
