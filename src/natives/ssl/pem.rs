//! PEM text, with the headers by which OpenSSL marks a key that it encrypted in its traditional way.

use base64ct::{Base64, Encoding};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use md5::{Digest, Md5};

pub(super) const NEEDS_PASSWORD: &str = "it is encrypted, and no password was given";
pub(super) const WRONG_PASSWORD: &str = "the password is wrong";

/// What stands between a `BEGIN` line and its `END` line.
pub(super) struct Section<'a> {
    pub(super) label: &'a str,
    body: &'a str,
}

/// Whatever surrounds the sections is ignored.
pub(super) fn sections(text: &str) -> impl Iterator<Item = Section<'_>> {
    text.split("-----BEGIN ").skip(1).filter_map(|rest| {
        let (label, rest) = rest.split_once("-----")?;
        Some(Section { label, body: rest.split_once("-----END ")?.0 })
    })
}

impl Section<'_> {
    pub(super) fn decode(&self, password: Option<&[u8]>) -> Result<Vec<u8>, &'static str> {
        let (headers, data): (Vec<_>, Vec<_>) = self.body.lines().map(str::trim).partition(|line| line.contains(':'));
        let bytes = Base64::decode_vec(&data.concat()).map_err(|_| "its Base64 is damaged")?;
        match headers.iter().find_map(|header| header.strip_prefix("DEK-Info:")?.trim().split_once(',')) {
            Some((cipher, iv)) => decrypt(cipher, iv, password.ok_or(NEEDS_PASSWORD)?, bytes),
            None => Ok(bytes),
        }
    }
}

fn decrypt(cipher: &str, iv: &str, password: &[u8], bytes: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    let iv: Option<Vec<u8>> =
        (0..iv.len()).step_by(2).map(|at| u8::from_str_radix(iv.get(at..at + 2)?, 16).ok()).collect();
    let iv = iv.filter(|iv| iv.len() >= 8).ok_or("its DEK-Info header is damaged")?;
    // OpenSSL's `EVP_BytesToKey`, with MD5 and one round.
    let round = |previous: &[u8]| Md5::digest([previous, password, &iv[..8]].concat());
    let first = round(&[]);
    let key = [first, round(&first)].concat();
    let plain = match cipher {
        "AES-128-CBC" => decrypt_cbc::<aes::Aes128>(&key[..16], &iv, bytes),
        "AES-192-CBC" => decrypt_cbc::<aes::Aes192>(&key[..24], &iv, bytes),
        "AES-256-CBC" => decrypt_cbc::<aes::Aes256>(&key, &iv, bytes),
        "DES-EDE3-CBC" => decrypt_cbc::<des::TdesEde3>(&key[..24], &iv, bytes),
        "DES-CBC" => decrypt_cbc::<des::Des>(&key[..8], &iv, bytes),
        _ => return Err("its cipher is not AES or DES in CBC mode"),
    };
    plain.ok_or(WRONG_PASSWORD)
}

fn decrypt_cbc<C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    Some(cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(&mut bytes).ok()?.to_vec())
}
