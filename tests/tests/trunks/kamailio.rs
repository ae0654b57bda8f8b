//! Kamailio, a registrar and proxy that we did not write.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use antiphon_tests::harness::phone::{eventually, free_ports};
use tempfile::TempDir;

pub const PASSWORD: &str = "k7-quiet-harbour";
const MISSING: &str = "Kamailio is needed: install kamailio and kamailio-tls-modules (Debian)";

/// It is killed when this is dropped. If the test has failed, its log is shown.
pub struct Kamailio {
    /// For UDP and TCP.
    pub sip: SocketAddr,
    pub tls: SocketAddr,
    folder: TempDir,
    child: Child,
}

impl Kamailio {
    pub async fn start() -> Self {
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let port = std::iter::repeat_with(free_ports).find(|&port| is_free(port) && is_free(port + 1)).unwrap();
        let [sip, tls] = [port, port + 1].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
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
        Self { sip, tls, child: launch(folder.path(), tls).await, folder }
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate.pem")
    }

    /// Kills it, waits for `meanwhile`, and starts it again with an empty log and no memory of who was registered.
    pub async fn restart(&mut self, meanwhile: impl Future<Output = ()>) {
        self.kill();
        eventually(|| TcpStream::connect(self.tls).is_err() && std::net::UdpSocket::bind(self.sip).is_ok()).await;
        meanwhile.await;
        self.child = launch(self.folder.path(), self.tls).await;
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub async fn logs(&self, text: &str) {
        eventually(|| self.log().contains(text)).await;
    }

    /// It has workers of its own, which are in its process group.
    fn kill(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = Command::new("sh").args(["-c", r#"kill -s KILL -- "-$0""#, &self.child.id().to_string()]).status();
            let _ = self.child.wait();
        }
    }
}

async fn launch(folder: &Path, tls: SocketAddr) -> Child {
    let log = std::fs::File::create(folder.join("log")).unwrap();
    let program = Some("/usr/sbin/kamailio").filter(|path| Path::new(path).exists()).unwrap_or("kamailio");
    let mut command = Command::new(program);
    command.args(["-DD", "-E", "-m", "64", "-f"]).arg(folder.join("kamailio.cfg")).arg("-Y").arg(folder);
    command.stdin(Stdio::null()).stderr(log.try_clone().unwrap()).stdout(log).process_group(0);
    let mut child = command.spawn().expect(MISSING);
    eventually(|| {
        let exit = child.try_wait().unwrap();
        assert!(exit.is_none(), "Kamailio did not start:\n{}", std::fs::read_to_string(folder.join("log")).unwrap());
        TcpStream::connect(tls).is_ok()
    })
    .await;
    child
}

impl Drop for Kamailio {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- Kamailio\n{}", self.log());
        }
    }
}
