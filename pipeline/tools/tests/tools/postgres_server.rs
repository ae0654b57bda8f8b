//! A PostgreSQL server of the test's own, in a temporary folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub struct PostgresServer {
    folder: TempDir,
    port: u16,
    process: Option<Child>,
}

impl PostgresServer {
    pub fn start() -> Self {
        // A Unix user other than ours may have to reach it, and `TMPDIR` may be private.
        let folder = if cfg!(unix) { TempDir::new_in("/tmp") } else { TempDir::new() }.unwrap();
        let mut server = Self { folder, port: 0, process: None };
        #[cfg(unix)]
        let _ = std::os::unix::fs::chown(server.folder.path(), Some(NOBODY), Some(NOBODY));
        server.run("initdb", &["-D", "data", "-U", "shop", "--auth=trust", "--no-sync", "--locale=C", "-E", "UTF8"]);
        // Another process may take the port before the server does.
        let started = (0..5).any(|_| {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        assert!(started, "PostgreSQL did not start: {:?}", fs::read_to_string(server.folder.path().join("log")));
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://shop:hunter2@127.0.0.1:{}/postgres", self.port)
    }

    pub fn execute(&self, sql: &str) {
        self.run("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url()]);
    }

    /// Starts it on its port, and says whether it became ready.
    pub fn launch(&mut self) -> bool {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-F", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        command.stderr(File::create(self.folder.path().join("log")).unwrap());
        let (process, began) = (self.process.insert(command.spawn().unwrap()), Instant::now());
        while process.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(120) {
            if fs::read_to_string(self.folder.path().join("data/postmaster.pid")).is_ok_and(|it| it.contains("ready")) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = self.command("pg_ctl").args(["-D", "data", "stop", "-m", "fast"]).output();
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.current_dir(self.folder.path()).env_clear().env("LC_ALL", "C");
        // PostgreSQL does not run as root. Only root could give the folder away.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&self.folder.path().metadata().unwrap()) == NOBODY {
            use std::os::unix::process::CommandExt;
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

#[cfg(unix)]
const NOBODY: u32 = 65_534;

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Debian and Homebrew keep the server's programs off the `PATH`.
fn programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let inside = |parent| fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let elsewhere = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt"].into_iter().flat_map(inside);
    let has_all = |folder: &Path| ["initdb", "postgres", "pg_ctl", "psql"].iter().all(|it| folder.join(it).is_file());
    let found = std::env::split_paths(&path).chain(elsewhere).find(|folder| has_all(folder));
    found.expect("PostgreSQL is missing: install postgresql, or run scripts/test")
}
