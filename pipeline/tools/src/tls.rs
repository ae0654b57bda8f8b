//! TLS: rustls on ring, trusting what the system trusts or the certificates in one file.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// The system's roots are read only when `secure`, so that plain addresses work on a machine that has none.
pub(crate) fn config(secure: bool) -> Result<ClientConfig, String> {
    trusting((!secure).then(RootCertStore::empty))
}

pub(crate) fn config_trusting(file: &Path) -> Result<ClientConfig, String> {
    let found = CertificateDer::pem_file_iter(file).map_err(|cause| format!("cannot read {}: {cause}", file.display()));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found?.flatten());
    if roots.is_empty() {
        Err(format!("{} holds no certificate in PEM", file.display()))
    } else {
        trusting(Some(roots))
    }
}

fn trusting(roots: Option<RootCertStore>) -> Result<ClientConfig, String> {
    #[allow(deprecated, reason = "the rest of the program runs on ring")]
    let ring = rustls::crypto::ring::default_provider();
    let trusting = ClientConfig::builder_with_provider(ring.into()).with_safe_default_protocol_versions();
    let trusting = trusting.and_then(|builder| match roots {
        None => builder.with_platform_verifier(),
        Some(roots) => Ok(builder.with_root_certificates(roots)),
    });
    trusting.map(|builder| builder.with_no_client_auth()).map_err(|cause| format!("cannot set up TLS: {cause}"))
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
