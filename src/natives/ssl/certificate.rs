//! `sys.ssl.Certificate`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;

use super::pem;
use super::x509::{AltName, Fields, Name, Time};
use crate::gc;
use crate::natives::abi::{Abstract, Named, Native, natives};
use crate::natives::std::bytes::view;
use crate::natives::std::text::to_path;
use crate::runtime::{self, Array, Bytes, Result, Type};

pub(super) const NATIVES: &[Native] = natives![
    cert_load_defaults,
    cert_load_file / 1,
    cert_load_path / 1,
    cert_add_pem / 2,
    cert_add_der / 3,
    cert_get_next,
    cert_get_subject / 2,
    cert_get_issuer / 2,
    cert_get_altnames,
    cert_get_notbefore,
    cert_get_notafter,
];

pub(super) type Chain = Vec<CertificateDer<'static>>;

/// A place in a list of certificates, to which the program can add. Each has readable [`Fields`].
#[derive(Clone)]
pub(super) struct Certificate {
    list: Arc<Mutex<Chain>>,
    index: usize,
}

impl Named for Certificate {
    const NAME: &'static str = "hl_ssl_cert";
}

impl Certificate {
    /// The first of those that can be read, if any can.
    pub(super) fn first_of(mut chain: Chain) -> Result<Option<Abstract<Self>>> {
        chain.retain(|der| Fields::parse(der).is_some());
        (!chain.is_empty()).then(|| Abstract::new(Self { list: Arc::new(chain.into()), index: 0 })).transpose()
    }

    /// This one, and those after it.
    pub(super) fn chain(&self) -> Chain {
        self.list.lock()[self.index..].to_vec()
    }

    fn fields(&self) -> Fields {
        Fields::parse(&self.list.lock()[self.index]).expect("only readable certificates are listed")
    }
}

/// The certificates in PEM text or in DER. As in a system's bundle, a damaged one does not spoil the others.
fn read(bytes: &[u8]) -> Chain {
    let text = String::from_utf8_lossy(bytes);
    let sections = pem::sections(&text).filter(|section| section.label == "CERTIFICATE");
    let candidates = sections.filter_map(|section| section.decode(None).ok()).chain([bytes.to_vec()]);
    candidates.filter(|der| Fields::parse(der).is_some()).map(CertificateDer::from).collect()
}

/// Adds to the list of `first`, or starts one. `source` names where `more` was looked for.
fn extend(first: Option<Abstract<Certificate>>, more: Chain, source: &str) -> Result<Abstract<Certificate>> {
    match first {
        Some(first) if !more.is_empty() => {
            first.list.lock().extend(more);
            Ok(first)
        }
        _ => {
            Certificate::first_of(more)?.ok_or_else(|| runtime::error(format_args!("No valid certificate in {source}")))
        }
    }
}

fn load(path: &Path, read_all: impl FnOnce() -> std::io::Result<Chain>) -> Result<Abstract<Certificate>> {
    let name = path.display().to_string();
    let chain = gc::blocking(read_all).map_err(|error| runtime::error(format_args!("Cannot read {name}: {error}")))?;
    extend(None, chain, &name)
}

/// Null if the system has no trust store, whereupon Haxe looks for one itself.
fn cert_load_defaults() -> Result<Option<Abstract<Certificate>>> {
    Certificate::first_of(gc::blocking(|| rustls_native_certs::load_native_certs().certs))
}

/// # Safety
/// The path must end with a NUL.
unsafe fn cert_load_file(path: Bytes) -> Result<Abstract<Certificate>> {
    // SAFETY: the caller's promise.
    let path = unsafe { to_path(path) };
    load(&path, || Ok(read(&fs::read(&path)?)))
}

/// Loads every file in a folder.
///
/// # Safety
/// The path must end with a NUL.
unsafe fn cert_load_path(path: Bytes) -> Result<Abstract<Certificate>> {
    // SAFETY: the caller's promise.
    let path = unsafe { to_path(path) };
    load(&path, || {
        let mut files = fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        files.retain(|file| file.is_file());
        files.sort();
        Ok(files.iter().filter_map(|file| fs::read(file).ok()).flat_map(|bytes| read(&bytes)).collect())
    })
}

/// # Safety
/// The text must end with a NUL.
unsafe fn cert_add_pem(first: Option<Abstract<Certificate>>, text: Bytes) -> Result<Abstract<Certificate>> {
    // SAFETY: the caller's promise.
    extend(first, read(unsafe { text.c_str() }.to_bytes()), "the text")
}

/// # Safety
/// `der` must be `len` bytes long.
unsafe fn cert_add_der(
    first: Option<Abstract<Certificate>>,
    der: Option<Bytes>,
    len: i32,
) -> Result<Abstract<Certificate>> {
    // SAFETY: the caller's promise.
    extend(first, read(unsafe { view(der, 0, len) }?), "the bytes")
}

fn cert_get_next(certificate: Abstract<Certificate>) -> Result<Option<Abstract<Certificate>>> {
    let (list, index) = (certificate.list.clone(), certificate.index + 1);
    let has_next = index < list.lock().len();
    has_next.then(|| Abstract::new(Certificate { list, index })).transpose()
}

/// # Safety
/// `kind` must end with a NUL.
unsafe fn attribute(name: &Name, kind: Bytes) -> Result<Option<Bytes>> {
    // SAFETY: the caller's promise.
    name.get(&unsafe { kind.c_str() }.to_string_lossy()).map(Bytes::from_text).transpose()
}

/// # Safety
/// As for [`attribute`].
unsafe fn cert_get_subject(certificate: Abstract<Certificate>, kind: Bytes) -> Result<Option<Bytes>> {
    // SAFETY: the caller's promise.
    unsafe { attribute(&certificate.fields().subject, kind) }
}

/// # Safety
/// As for [`attribute`].
unsafe fn cert_get_issuer(certificate: Abstract<Certificate>, kind: Bytes) -> Result<Option<Bytes>> {
    // SAFETY: the caller's promise.
    unsafe { attribute(&certificate.fields().issuer, kind) }
}

fn cert_get_altnames(certificate: Abstract<Certificate>) -> Result<Array> {
    Array::collect(Type::BYTES, certificate.fields().alt_names, |name| match name {
        AltName::Dns(text) | AltName::Other(text) => Bytes::from_text(&text),
        AltName::Ip(address) => Bytes::from_text(&address.to_string()),
    })
}

fn time_array(time: Time) -> Result<Array> {
    Array::collect(Type::I32, time, Ok)
}

fn cert_get_notbefore(certificate: Abstract<Certificate>) -> Result<Array> {
    time_array(certificate.fields().not_before)
}

fn cert_get_notafter(certificate: Abstract<Certificate>) -> Result<Array> {
    time_array(certificate.fields().not_after)
}
