//! Certificates: ours for those who connect to us, and the check on those we connect to.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

#[allow(deprecated, reason = "the rest of the program runs on ring")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, String> {
    let bytes = std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let items = T::pem_slice_iter(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    let items = items.collect::<Result<Vec<_>, pem::Error>>().ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| format!("{} holds no {what} in PEM form", path.display()))
}

/// A certificate and its key, for listening by TLS.
#[derive(Clone)]
pub struct TlsIdentity(pub(super) TlsAcceptor, CertificateDer<'static>);

impl TlsIdentity {
    /// Reads a chain, ours first, and its key. They may be one file.
    pub fn read(chain: &Path, key: &Path) -> Result<Self, String> {
        let certificates = read_pem::<CertificateDer>(chain, "certificate")?;
        let leaf = certificates[0].clone();
        let private = read_pem::<PrivateKeyDer>(key, "unencrypted private key")?.remove(0);
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, private));
        let config = config.map_err(|cause| {
            format!("the key in {} cannot be used with the certificate in {}: {cause}", key.display(), chain.display())
        })?;
        Ok(Self(Arc::new(config).into(), leaf))
    }

    /// Our own certificate, as DER.
    pub fn leaf(&self) -> &[u8] {
        &self.1
    }

    /// For a listener of another protocol.
    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.clone()
    }
}

/// The system's authorities, and any more that are named.
#[derive(Clone, Default)]
pub struct TlsTrust {
    named: Vec<CertificateDer<'static>>,
    /// Made at the first connection, since a machine that uses no TLS need have no authorities.
    connector: OnceLock<Result<TlsConnector, rustls::Error>>,
}

impl TlsTrust {
    /// Trusts the authorities in a PEM file too, and any peer that presents one of these very certificates.
    pub fn read(path: &Path) -> Result<Self, String> {
        Ok(Self { named: read_pem(path, "certificate")?, connector: OnceLock::new() })
    }

    pub(super) async fn connect(&self, name: &str, stream: TcpStream) -> Result<TlsStream<TcpStream>, String> {
        let connector = self.connector.get_or_init(|| self.connector()).as_ref().map_err(ToString::to_string)?;
        let name = ServerName::try_from(name.to_owned()).map_err(|_| "no certificate can have that name")?;
        connector.connect(name, stream).await.map_err(|cause| match cause.get_ref().and_then(|e| e.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(why)) => {
                format!("its certificate is not trusted ({why}); name its authority, or the certificate, in --sip-ca")
            }
            _ => format!("TLS failed: {cause}"),
        })
    }

    fn connector(&self) -> Result<TlsConnector, rustls::Error> {
        let chains = Verifier::new_with_extra_roots(self.named.clone(), provider())?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(PinnedOrChained { pinned: self.named.clone(), chains }))
            .with_no_client_auth();
        Ok(Arc::new(config).into())
    }
}

/// A PBX's own certificate is often self-signed and names no host, so that no chain can be built for it.
#[derive(Debug)]
struct PinnedOrChained {
    pinned: Vec<CertificateDer<'static>>,
    chains: Verifier,
}

impl ServerCertVerifier for PinnedOrChained {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.pinned.iter().any(|pinned| pinned.as_ref() == end_entity.as_ref()) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
