//! TLS: rustls on ring, trusting what the system trusts.

use std::sync::OnceLock;

use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// The settings for a client. The system's roots are read once, and only when `secure`, so that plain addresses work on
/// a machine that has none.
pub(super) fn config(secure: bool) -> Result<ClientConfig, rustls::Error> {
    static TRUSTING: OnceLock<Result<ClientConfig, rustls::Error>> = OnceLock::new();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is small and builds anywhere")]
    let ring = rustls::crypto::ring::default_provider();
    // For the process's other clients. It fails only when a provider is installed already.
    let _ = ring.clone().install_default();
    let builder = ClientConfig::builder_with_provider(ring.into()).with_safe_default_protocol_versions()?;
    if secure {
        TRUSTING.get_or_init(|| Ok(builder.with_platform_verifier()?.with_no_client_auth())).clone()
    } else {
        Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
    }
}
