//! A server of the test's own, in a temporary folder.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// It is in every URL, so that a test can look for it where it must not be.
pub const PASSWORD: &str = "hunter2";
const NOBODY: u32 = 65_534;
/// Runs when its input ends, which is also when a test's process exits or is killed.
const CLEAN_UP: &str = r#"read -r _; "$0" -D data stop -m immediate; rm -rf "$1""#;

/// It is stopped and removed when this is dropped.
pub struct PostgresServer {
    folder: TempDir,
    port: u16,
    process: Option<Child>,
    cleaner: Option<Child>,
}

impl PostgresServer {
    /// Returns once it takes connections.
    pub fn start() -> Self {
        // A Unix user other than ours may have to reach it, and `TMPDIR` may be private.
        let mut server = Self { folder: TempDir::new_in("/tmp").unwrap(), port: 0, process: None, cleaner: None };
        server.write("password", PASSWORD);
        let _ = chown(server.folder.path(), Some(NOBODY), Some(NOBODY));
        let mut cleaner = server.command("/bin/sh".as_ref());
        cleaner.args(["-c", CLEAN_UP]).arg(program("pg_ctl")).arg(server.folder.path()).env("PATH", "/bin:/usr/bin");
        cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        server.cleaner = Some(cleaner.spawn().unwrap());

        let mut initdb = server.command(&program("initdb"));
        initdb.args(["-D", "data", "-U", "shop", "--pwfile=password", "--auth=password"]);
        let output = initdb.args(["--no-sync", "--locale=C", "-E", "UTF8"]).output().unwrap();
        assert!(output.status.success(), "initdb: {}", String::from_utf8_lossy(&output.stderr));
        // Another process may take the port before the server does.
        let started = (0..5).any(|_| {
            server.port = quiet_port();
            server.launch()
        });
        assert!(started, "PostgreSQL did not start: {:?}", fs::read_to_string(server.folder.path().join("log")));
        server
    }

    /// The URL of its first database.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// The URL of another.
    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://shop:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// Runs statements in its first database.
    pub fn execute(&self, sql: &str) {
        self.query(sql);
    }

    /// See [`query`].
    pub fn query(&self, sql: &str) -> String {
        query(&self.url(), sql)
    }

    /// Restarts it with TLS. Both are in PEM.
    pub fn use_certificate(&mut self, certificate: &str, key: &str) {
        self.write("data/server.crt", certificate);
        self.write("data/server.key", key);
        self.execute("ALTER SYSTEM SET ssl = on");
        self.stop();
        assert!(self.launch());
    }

    /// Starts it on its port, and says whether it became ready.
    pub fn launch(&mut self) -> bool {
        let mut command = self.command(&program("postgres"));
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

    /// Stops it, and keeps its data.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = self.command(&program("pg_ctl")).args(["-D", "data", "stop", "-m", "fast"]).output();
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        let _ = chown(path, Some(NOBODY), Some(NOBODY));
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("LC_ALL", "C");
        // PostgreSQL does not run as root. Only root could give the folder away.
        if self.folder.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
        if let Some(mut cleaner) = self.cleaner.take() {
            let _ = cleaner.wait();
        }
    }
}

/// Runs statements. Gives a line for each row of their results, with `|` between its columns.
pub fn query(url: &str, sql: &str) -> String {
    let mut psql = Command::new(program("psql"));
    psql.env_clear().env("PGCLIENTENCODING", "UTF8").args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]);
    let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = psql.stdin.take().unwrap().write_all(sql.as_bytes());
    let output = psql.wait_with_output().unwrap();
    assert!(output.status.success(), "psql: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// A free port below those that the system hands out, so that no other test is given it while the server is stopped.
fn quiet_port() -> u16 {
    let random = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
    let mut ports = std::iter::repeat_with(|| 20_000 + (random() % 12_000) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Debian and Homebrew keep the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let inside = |parent| fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let elsewhere = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt"].into_iter().flat_map(inside);
    let has_all = |folder: &Path| ["initdb", "postgres", "pg_ctl", "psql"].iter().all(|it| folder.join(it).is_file());
    let found = std::env::split_paths(&path).chain(elsewhere).find(|folder| has_all(folder));
    found.expect("PostgreSQL is missing: install postgresql, or run scripts/test").join(name)
}
