//! TLS: rustls on ring, trusting what the system trusts.

use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// The system's roots are read only when `secure`, so that plain addresses work on a machine that has none.
pub(crate) fn config(secure: bool) -> Result<ClientConfig, String> {
    #[allow(deprecated, reason = "the rest of the program runs on ring")]
    let ring = rustls::crypto::ring::default_provider();
    let trusting = ClientConfig::builder_with_provider(ring.into()).with_safe_default_protocol_versions();
    let trusting = trusting.and_then(|builder| match secure {
        true => builder.with_platform_verifier(),
        false => Ok(builder.with_root_certificates(RootCertStore::empty())),
    });
    trusting.map(|builder| builder.with_no_client_auth()).map_err(|cause| format!("cannot set up TLS: {cause}"))
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
