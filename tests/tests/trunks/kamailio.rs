//! Kamailio, a registrar and proxy that we did not write.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use antiphon_tests::harness::phone::eventually;
use tempfile::TempDir;

use crate::daemon::{Daemon, free_addresses};

pub const PASSWORD: &str = "k7-quiet-harbour";

pub struct Kamailio {
    /// For UDP and TCP.
    pub sip: SocketAddr,
    pub tls: SocketAddr,
    daemon: Daemon,
    folder: TempDir,
}

impl Kamailio {
    pub async fn start() -> Self {
        let [sip, tls] = free_addresses();
        let (folder, identity) =
            (TempDir::new().unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
        let config = include_str!("kamailio.cfg")
            .replace("SIP_ADDRESS", &sip.to_string())
            .replace("TLS_ADDRESS", &tls.to_string())
            .replace("PASSWORD", PASSWORD)
            .replace("FOLDER", folder.path().to_str().unwrap());
        let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
        for (file, text) in [("kamailio.cfg", config), ("certificate.pem", certificate), ("key.pem", key)] {
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        Self { sip, tls, daemon: launch(folder.path(), tls).await, folder }
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate.pem")
    }

    /// Kills it, waits for `meanwhile`, and starts it again with an empty log and no memory of who was registered.
    pub async fn restart(&mut self, meanwhile: impl Future<Output = ()>) {
        self.daemon.kill();
        eventually(|| TcpStream::connect(self.tls).is_err() && std::net::UdpSocket::bind(self.sip).is_ok()).await;
        meanwhile.await;
        self.daemon = launch(self.folder.path(), self.tls).await;
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }

    pub async fn logs(&self, text: &str) {
        eventually(|| self.log().contains(text)).await;
    }
}

async fn launch(folder: &Path, tls: SocketAddr) -> Daemon {
    let program = Some("/usr/sbin/kamailio").filter(|path| Path::new(path).exists()).unwrap_or("kamailio");
    let mut command = Command::new(program);
    command.args(["-DD", "-E", "-m", "64", "-f"]).arg(folder.join("kamailio.cfg")).arg("-Y").arg(folder);
    Daemon::launch(&mut command, folder, tls).await
}
