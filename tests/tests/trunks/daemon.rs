//! A Kamailio process, whatever its configuration.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use antiphon_tests::harness::phone::{eventually, free_ports};

const MISSING: &str = "Kamailio is needed: install kamailio and kamailio-tls-modules (Debian)";

/// It is killed when this is dropped. If the test has failed, its log is shown.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

/// Two addresses that are free for both UDP and TCP, and that stay so while their holder restarts.
pub fn free_addresses() -> [SocketAddr; 2] {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let port = std::iter::repeat_with(free_ports).find(|&port| is_free(port) && is_free(port + 1)).unwrap();
    [port, port + 1].map(|port| SocketAddr::from(([127, 0, 0, 1], port)))
}

impl Daemon {
    /// Returns once it takes TCP at `address`. Its log is kept in `folder`.
    pub async fn launch(command: &mut Command, folder: &Path, address: SocketAddr) -> Self {
        let log = folder.join("log");
        let file = std::fs::File::create(&log).unwrap();
        command.stdin(Stdio::null()).stderr(file.try_clone().unwrap()).stdout(file).process_group(0);
        let mut daemon = Self { child: command.spawn().expect(MISSING), log };
        eventually(|| {
            assert!(daemon.child.try_wait().unwrap().is_none(), "Kamailio did not start");
            TcpStream::connect(address).is_ok()
        })
        .await;
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// It has workers of its own, which are in its process group.
    pub fn kill(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = Command::new("sh").args(["-c", r#"kill -s KILL -- "-$0""#, &self.child.id().to_string()]).status();
            let _ = self.child.wait();
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- Kamailio\n{}", self.log());
        }
    }
}
