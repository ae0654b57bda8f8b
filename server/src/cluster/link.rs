//! The HTTP client for one other node.
//!
//! A node's certificate names the cluster's public host and not the node. So it is trusted for being the very one that
//! the node has written in the database, and no authority is asked.

use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
/// For each piece of an answer. A stream of events has a ping every 2 s.
const READ_PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn fingerprint(certificate: &[u8]) -> String {
    crate::digest::fingerprint(&certificate)
}

/// It takes no proxy from the environment and follows no redirect, since its requests carry callers' tokens.
pub(super) fn client(fingerprint: Option<String>) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    let pinned = Arc::new(Pinned { fingerprint, algorithms: provider().signature_verification_algorithms });
    let tls = ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
    let tls = tls.dangerous().with_custom_certificate_verifier(pinned).with_no_client_auth();
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .http1_only()
        // A request that met a connection as it was being closed could not safely be sent again.
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_PATIENCE)
        .read_timeout(READ_PATIENCE)
        .build()
        .map_err(Into::into)
}

#[allow(deprecated, reason = "the rest of the program runs on ring")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct Pinned {
    fingerprint: Option<String>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_known = self.fingerprint == Some(fingerprint(certificate));
        is_known.then(ServerCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_certificate_in_the_roll_is_trusted() {
        let algorithms = provider().signature_verification_algorithms;
        let trusts = |published: Option<&[u8]>, shown: &[u8]| {
            let pinned = Pinned { fingerprint: published.map(fingerprint), algorithms };
            pinned.verify_server_cert(&shown.into(), &[], &"node".try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        assert!(trusts(Some(b"own"), b"own"));
        assert!(!trusts(Some(b"own"), b"other"));
        assert!(!trusts(None, b"other"));
    }
}
