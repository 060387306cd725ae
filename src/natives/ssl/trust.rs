//! Deciding whether to believe the other side.
//!
//! rustls applies the rules of the public web. Programs written for HashLink also rely on two that Mbed TLS adds for
//! private certificates: one that is itself on the trusted list needs no issuer, and one without alternative names is
//! for the host in its common name. The second holds only without intermediates, whose name constraints it would evade.

use std::sync::Arc;
use std::time::Duration;

use pkcs8::der::{AnyRef, DateTime, Decode};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};

use super::certificate::Chain;
use super::x509::{self, AltName, Fields};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verification {
    Off,
    /// A server asks for a certificate. Haxe has no way to learn the verdict, so none is reached.
    Optional,
    Required,
}

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) verification: Verification,
    pub(super) trusted: Chain,
    pub(super) provider: Arc<CryptoProvider>,
}

fn fields(certificate: &CertificateDer) -> Result<Fields, Error> {
    Fields::parse(certificate).ok_or(CertificateError::BadEncoding.into())
}

fn check_dates(fields: &Fields, now: UnixTime) -> Result<(), Error> {
    let now =
        DateTime::from_unix_duration(Duration::from_secs(now.as_secs())).map_err(|_| Error::FailedToGetCurrentTime)?;
    let now = [
        now.year().into(),
        now.month().into(),
        now.day().into(),
        now.hour().into(),
        now.minutes().into(),
        now.seconds().into(),
    ];
    match () {
        () if now < fields.not_before => Err(CertificateError::NotValidYet.into()),
        () if now > fields.not_after => Err(CertificateError::Expired.into()),
        () => Ok(()),
    }
}

fn check_name(fields: &Fields, host: &ServerName) -> Result<(), Error> {
    let text = host.to_str();
    let is_host = |pattern: &str| match (pattern.strip_prefix("*."), text.split_once('.'), host) {
        (Some(domain), Some((_, host_domain)), ServerName::DnsName(_)) => domain.eq_ignore_ascii_case(host_domain),
        _ => pattern.eq_ignore_ascii_case(&text),
    };
    let names_host = |name: &AltName| match name {
        AltName::Dns(pattern) => is_host(pattern),
        AltName::Ip(address) => *host == ServerName::from(*address),
        AltName::Other(_) => false,
    };
    let is_named = match &fields.alt_names[..] {
        [] => fields.subject.get("CN").is_some_and(is_host),
        names => names.iter().any(names_host),
    };
    if is_named { Ok(()) } else { Err(CertificateError::NotValidForName.into()) }
}

impl Verifier {
    fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.trusted.iter().cloned());
        roots.into()
    }

    /// rustls's own check reads the key from certificates of version 3 only.
    fn check_tls12(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = fields(certificate)?.public_key;
        let parts = AnyRef::from_der(&key).ok().and_then(x509::items).unwrap_or_default();
        let [kind, bits] = parts[..] else { return Err(CertificateError::BadEncoding.into()) };
        // A bit string starts with its count of unused bits.
        let key = bits.value().get(1..).unwrap_or_default();
        let schemes = self.provider.signature_verification_algorithms.mapping.iter();
        let is_valid = schemes
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .filter(|algorithm| *algorithm.public_key_alg_id() == *kind.value())
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
        if is_valid { Ok(HandshakeSignatureValid::assertion()) } else { Err(CertificateError::BadSignature.into()) }
    }

    fn check_tls13(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &fields(certificate)?.public_key.into(), signed, algorithms)
    }
}

/// The methods that the two sides' traits have in common. The peer proves that it holds its key in every mode.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.check_tls12(message, certificate, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.check_tls13(message, certificate, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.provider.signature_verification_algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    signature_checks!();

    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verification != Verification::Required {
            return Ok(ServerCertVerified::assertion());
        }
        let fields = fields(own)?;
        if self.trusted.contains(own) {
            check_dates(&fields, now)?;
        } else if fields.alt_names.is_empty() {
            let (parsed, algorithms) =
                (ParsedCertificate::try_from(own)?, self.provider.signature_verification_algorithms.all);
            rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots(), &[], now, algorithms)?;
        } else {
            let web = WebPkiServerVerifier::builder_with_provider(self.roots(), self.provider.clone()).build();
            return web.map_err(|_| CertificateError::UnknownIssuer)?.verify_server_cert(
                own,
                intermediates,
                host,
                &[],
                now,
            );
        }
        check_name(&fields, host).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Verifier {
    signature_checks!();

    fn offer_client_auth(&self) -> bool {
        self.verification != Verification::Off
    }

    fn client_auth_mandatory(&self) -> bool {
        self.verification == Verification::Required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.verification != Verification::Required {
            Ok(ClientCertVerified::assertion())
        } else if self.trusted.contains(own) {
            check_dates(&fields(own)?, now).map(|()| ClientCertVerified::assertion())
        } else {
            let web = WebPkiClientVerifier::builder_with_provider(self.roots(), self.provider.clone()).build();
            web.map_err(|_| CertificateError::UnknownIssuer)?.verify_client_cert(own, intermediates, now)
        }
    }
}
