//! `sys.ssl.Context.Config`, and the rustls connections that it makes.

use std::net::{IpAddr, Ipv4Addr};
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, ServerConfig};

use super::certificate::Certificate;
use super::key::Key;
use super::trust::{Verification, Verifier};
use crate::gc::Root;
use crate::natives::abi::{Abstract, Fun, Named, Native, Pointer, natives};
use crate::natives::std::text::c_string;
use crate::runtime::{self, Bytes, Handle, Result, Type, Value};

pub(super) const NATIVES: &[Native] =
    natives![conf_new, conf_close, conf_set_ca, conf_set_verify, conf_set_cert, conf_set_servername_callback];

pub(super) struct Config(Mutex<Settings>);

impl Named for Config {
    const NAME: &'static str = "mbedtls_ssl_config";
}

impl Config {
    pub(super) fn settings(&self) -> Settings {
        self.0.lock().clone()
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) is_server: bool,
    verification: Verification,
    trusted: Option<Certificate>,
    identity: Option<Arc<CertifiedKey>>,
    /// A [`Chooser`].
    chooser: Option<Root>,
}

/// Picks a server's identity for the host name that a client asks for.
type Chooser = Fun<fn(Bytes) -> Option<Choice>>;

/// `sys.ssl.Context.SNICbResult`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Choice(NonNull<ChoiceFields>);

#[repr(C)]
struct ChoiceFields {
    ty: Type,
    certificate: Option<Abstract<Certificate>>,
    key: Option<Abstract<Key>>,
}

// SAFETY: a transparent wrapper of one non-null pointer.
unsafe impl Handle for Choice {}

impl Pointer for Choice {
    fn write_signature(out: &mut String) {
        out.push('O');
        Abstract::<Certificate>::write_signature(out);
        Abstract::<Key>::write_signature(out);
        out.push('_');
    }
}

fn identity(certificate: &Certificate, key: &Key) -> Result<Arc<CertifiedKey>> {
    let refusal = "TLS needs a private key: ECDSA on P-256 or P-384, or RSA of 2048 to 4096 bits";
    let signer = key.signer.clone().ok_or_else(|| runtime::error(refusal))?;
    Ok(CertifiedKey::new(certificate.chain(), signer).into())
}

impl Settings {
    fn new(is_server: bool) -> Self {
        let verification = if is_server { Verification::Off } else { Verification::Required };
        Self { is_server, verification, trusted: None, identity: None, chooser: None }
    }

    fn verifier(&self) -> Arc<Verifier> {
        let trusted = self.trusted.as_ref().filter(|_| self.verification == Verification::Required);
        Arc::new(Verifier {
            verification: self.verification,
            trusted: trusted.map(Certificate::chain).unwrap_or_default(),
            #[expect(deprecated, reason = "the provider with post-quantum algorithms needs CMake and NASM to build")]
            provider: rustls::crypto::ring::default_provider().into(),
        })
    }

    /// Without a valid host name, it asks for none and no certificate will match.
    pub(super) fn client(&self, host: &str) -> Result<ClientConnection, rustls::Error> {
        let verifier = self.verifier();
        let builder =
            ClientConfig::builder_with_provider(verifier.provider.clone()).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let mut config = match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.clone()))),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        let host = ServerName::try_from(host.to_owned()).unwrap_or(IpAddr::from(Ipv4Addr::UNSPECIFIED).into());
        ClientConnection::new(config.into(), host)
    }

    /// `None` if the server has no certificate for `host`. This may call into Haxe.
    pub(super) fn server(&self, host: Option<&str>) -> Result<Option<ServerConfig>> {
        let identity = match (&self.chooser, host) {
            (Some(chooser), Some(host)) => {
                // SAFETY: the root was made from a chooser.
                let choice = unsafe { Chooser::from_word(chooser.get()) }.call(c_string(host.as_bytes())?)?;
                // SAFETY: the signature gives the object's fields.
                let choice = choice.map(|choice| unsafe { choice.0.read() });
                let parts = choice.and_then(|choice| choice.certificate.zip(choice.key));
                parts.map(|(certificate, key)| identity(&certificate, &key)).transpose()?
            }
            _ => self.identity.clone(),
        };
        let verifier = self.verifier();
        let builder =
            ServerConfig::builder_with_provider(verifier.provider.clone()).with_safe_default_protocol_versions();
        Ok(identity.zip(builder.ok()).map(|(identity, builder)| {
            let resolver = Arc::new(SingleCertAndKey::from(identity));
            let mut config = builder.with_client_cert_verifier(verifier).with_cert_resolver(resolver);
            // No session outlives its connection, and a ticket would make the client's socket look readable.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            config
        }))
    }
}

fn conf_new(is_server: bool) -> Result<Abstract<Config>> {
    Abstract::new(Config(Settings::new(is_server).into()))
}

/// The callback usually leads back to this configuration, which its root would then keep for ever.
fn conf_close(config: Abstract<Config>) {
    config.0.lock().chooser = None;
}

fn conf_set_ca(config: Abstract<Config>, trusted: Option<Abstract<Certificate>>) {
    config.0.lock().trusted = trusted.as_deref().cloned();
}

fn conf_set_verify(config: Abstract<Config>, mode: i32) {
    config.0.lock().verification = match mode {
        1 => Verification::Required,
        2 => Verification::Optional,
        _ => Verification::Off,
    };
}

fn conf_set_cert(config: Abstract<Config>, certificate: Abstract<Certificate>, key: Abstract<Key>) -> Result<()> {
    let identity = identity(&certificate, &key)?;
    config.0.lock().identity = Some(identity);
    Ok(())
}

fn conf_set_servername_callback(config: Abstract<Config>, chooser: Option<Chooser>) {
    config.0.lock().chooser = chooser.map(|chooser| Root::new(chooser.to_word()));
}
