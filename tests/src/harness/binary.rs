//! Running the binary.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::Server;
use crate::mocks::Vendors;

/// A command that needs the models may have to download them first.
pub(super) const STARTUP: Duration = Duration::from_secs(900);

/// A path in the repository, such as `examples/hosted/agent.toml`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

fn binary() -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    let beside = test.ancestors().nth(2).expect("a target folder").join("antiphon");
    assert!(beside.is_file(), "{} is missing: run scripts/test, or build -p antiphon first", beside.display());
    beside
}

/// How to run the binary: its agent files, arguments and environment. Clones share one temporary folder, so serving
/// a second time is a restart on the same data.
#[derive(Clone)]
pub struct Antiphon {
    folder: Arc<TempDir>,
    agents: Vec<PathBuf>,
    arguments: Vec<OsString>,
    environment: Vec<(String, OsString)>,
}

/// How a run ended.
#[derive(Debug)]
pub struct Exit {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// All of its standard output.
    pub stdout: String,
    /// All of its standard error.
    pub stderr: String,
}

impl Antiphon {
    /// With the agent file at this path.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { agents: vec![path.into()], ..Self::bare() }
    }

    /// With an agent file of this text, named `agent.toml`.
    pub fn agent(text: &str) -> Self {
        Self::bare().and_agent("agent.toml", text)
    }

    /// With `examples/hosted` (named `hosted`) on the mocks.
    pub fn hosted(vendors: &Vendors) -> Self {
        let example = Self::file(repository("examples/hosted/agent.toml"));
        example.envs(vendors.environment())
    }

    fn bare() -> Self {
        let folder = Arc::new(TempDir::new().expect("a temporary folder"));
        Self { folder, agents: vec![], arguments: vec![], environment: vec![] }
    }

    /// Adds an agent file.
    pub fn and_agent(mut self, name: &str, text: &str) -> Self {
        let path = self.folder().join(name);
        std::fs::write(&path, text).expect("the agent file is written");
        self.agents.push(path);
        self
    }

    /// The same folder and environment, for a subcommand that takes no agent.
    pub fn without_agents(&self) -> Self {
        Self { agents: Vec::new(), ..self.clone() }
    }

    /// Adds arguments. `--sip`, `--http` and `--data` replace the harness's own.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets a variable.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    /// Sets variables.
    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl AsRef<OsStr>)>) -> Self {
        self.environment.extend(variables.into_iter().map(|(name, value)| (name.into(), value.as_ref().to_owned())));
        self
    }

    /// The temporary folder, which is the binary's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The folder that is given as `--data`.
    pub fn data(&self) -> PathBuf {
        self.folder().join("data")
    }

    /// Serves on free loopback ports, and waits until the server is ready.
    pub async fn serve(&self) -> Server {
        let server = self.start().await;
        server.ready().await;
        server
    }

    /// Serves on free loopback ports, and waits only until they are bound.
    pub async fn start(&self) -> Server {
        self.share_voiced_phrases();
        Server::watch(self.spawn("serve"), self.clone()).await
    }

    /// Voicing the clinic's sentences takes a minute, so servers with no mock for a voice keep theirs in one folder.
    fn share_voiced_phrases(&self) {
        if self.option("--data").is_some() || self.environment.iter().any(|(name, _)| name == "TTS_URL") {
            return;
        }
        let shared = binary().with_file_name("phrases");
        [&shared, &self.data()].into_iter().try_for_each(std::fs::create_dir_all).expect("the folders are made");
        // After a restart the link is there already.
        let _ = std::os::unix::fs::symlink(shared, self.data().join("phrases"));
    }

    /// Runs a subcommand to its end, with `input` as its standard input.
    pub async fn run(&self, subcommand: &str, input: &str) -> Exit {
        let mut child = self.spawn(subcommand);
        // A command that fails early never reads it.
        let _ = child.stdin.take().expect("it is piped").write_all(input.as_bytes()).await;
        let output = tokio::time::timeout(STARTUP, child.wait_with_output()).await;
        let output = output.expect("the command ends").expect("its output is read");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Exit { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The value of an option among the arguments.
    pub(super) fn option(&self, name: &str) -> Option<&OsStr> {
        self.arguments.windows(2).find(|pair| pair[0] == name).map(|pair| &*pair[1])
    }

    fn spawn(&self, subcommand: &str) -> Child {
        let mut command = Command::new(binary());
        command.arg(subcommand).args(&self.agents).args(&self.arguments).current_dir(self.folder());
        let ours: [(_, OsString); 3] =
            [("--data", self.data().into()), ("--sip", "127.0.0.1:0".into()), ("--http", "127.0.0.1:0".into())];
        let taken = match subcommand {
            "serve" => &ours[..],
            "chat" => &ours[..1],
            _ => &[],
        };
        for (name, value) in taken.iter().filter(|(name, _)| self.option(name).is_none()) {
            command.arg(name).arg(value);
        }
        // The developer's own keys, collector and settings must not reach a test.
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let prefixed = ["OTEL_", "ANTIPHON_", "RUST_LOG"].iter().any(|prefix| name.starts_with(prefix));
            if prefixed || name.ends_with("_API_KEY") || matches!(&*name, "STT_URL" | "LLM_URL" | "TTS_URL") {
                command.env_remove(name);
            }
        }
        if !self.environment.iter().any(|(name, _)| name.starts_with("OTEL_")) {
            command.env("OTEL_SDK_DISABLED", "true");
        }
        command.envs(self.environment.iter().cloned()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("the binary starts")
    }
}
