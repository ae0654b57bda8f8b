//! The flags of the HTTP port, and the certificate that they name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use antiphon_telephony::TlsIdentity;
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;

#[derive(clap::Args)]
#[command(next_help_heading = "HTTPS")]
pub struct HttpsArgs {
    /// A certificate and its chain, in PEM. With it, --http speaks HTTPS alone. SIGHUP reads it again.
    #[arg(long, value_name = "FILE", env = "ANTIPHON_HTTP_CERT")]
    http_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM [default: the file of --http-cert].
    #[arg(long, value_name = "FILE", env = "ANTIPHON_HTTP_KEY", requires = "http_cert")]
    http_key: Option<PathBuf>,
    /// The most connections to --http. One more takes the place of the one that has been idle longest.
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub(super) http_connections: u32,
}

impl HttpsArgs {
    pub fn scheme(&self) -> &'static str {
        if self.http_cert.is_some() { "https" } else { "http" }
    }
}

/// What the port presents. It is nothing on plain HTTP.
#[derive(Clone)]
pub struct Certificates(Option<Arc<Files>>);

struct Files {
    chain: PathBuf,
    key: PathBuf,
    in_use: RwLock<TlsIdentity>,
}

impl Certificates {
    pub(super) fn read(args: &HttpsArgs) -> Result<Self, String> {
        let Some(chain) = args.http_cert.clone() else { return Ok(Self(None)) };
        let key = args.http_key.clone().unwrap_or_else(|| chain.clone());
        let in_use = RwLock::new(load(&chain, &key)?);
        Ok(Self(Some(Arc::new(Files { chain, key, in_use }))))
    }

    /// Reads the files again, for the connections that follow. If they are wrong, nothing changes. It blocks.
    pub fn reload(&self) -> Result<(), String> {
        self.0.iter().try_for_each(|files| load(&files.chain, &files.key).map(|new| *files.in_use.write() = new))
    }

    /// Our own certificate, in DER.
    pub fn leaf(&self) -> Option<Vec<u8>> {
        self.0.as_ref().map(|files| files.in_use.read().leaf().to_vec())
    }

    pub(super) fn acceptor(&self) -> Option<TlsAcceptor> {
        self.0.as_ref().map(|files| files.in_use.read().acceptor())
    }
}

fn load(chain: &Path, key: &Path) -> Result<TlsIdentity, String> {
    TlsIdentity::read(chain, key).map_err(|cause| format!("--http-cert and --http-key: {cause}"))
}
