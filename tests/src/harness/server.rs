//! A running server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_phone::Phone;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::binary::STARTUP;
use super::{Antiphon, Api, Call, Exit, PATIENCE};

/// `antiphon serve`, which is killed when this is dropped. If the test has failed, its output is shown.
pub struct Server {
    /// Where it takes SIP.
    pub sip: SocketAddr,
    /// Its HTTP API.
    pub api: Api,
    process: Process,
    /// Keeps the folder.
    _launch: Antiphon,
}

struct Process {
    child: Mutex<Child>,
    stdout: Arc<Mutex<String>>,
    stderr: Arc<Mutex<String>>,
    readers: JoinSet<()>,
}

/// Sends a signal, such as `TERM`, to a process that the test started.
pub async fn signal(pid: u32, name: &str) {
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()]).status();
    assert!(sent.await.is_ok_and(|status| status.success()));
}

fn collect(pipe: Option<impl AsyncRead + Send + Unpin + 'static>, readers: &mut JoinSet<()>) -> Arc<Mutex<String>> {
    let (text, mut lines) = (Arc::<Mutex<String>>::default(), BufReader::new(pipe.expect("it is piped")).lines());
    let kept = text.clone();
    readers.spawn(async move {
        while let Ok(Some(line)) = lines.next_line().await {
            kept.lock().extend([&line, "\n"]);
        }
    });
    text
}

/// What a line of output says, in either log format.
fn message_of(line: &str) -> String {
    let json = serde_json::from_str::<serde_json::Value>(line).unwrap_or_default();
    json["message"].as_str().unwrap_or(line).to_owned()
}

impl Process {
    async fn until<T>(&self, patience: Duration, what: &str, mut find: impl AsyncFnMut() -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            if let Some(found) = find().await {
                return found;
            }
            let exited = self.child.lock().try_wait().expect("the server is our child");
            sleep(Duration::from_millis(20)).await;
            assert!(exited.is_none(), "the server exited before {what}: {exited:?}");
            assert!(began.elapsed() < patience, "gave up waiting until {what}");
        }
    }

    /// The address after `scheme` on the line that begins with `label`.
    async fn address(&self, label: &str, scheme: &str) -> SocketAddr {
        let find = async || {
            let stdout = self.stdout.lock();
            let line = stdout.lines().map(message_of).find(|line| line.starts_with(label))?;
            line.split_once(scheme)?.1.split_whitespace().next()?.parse().ok()
        };
        self.until(PATIENCE, "it had bound its ports", find).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- server's stdout\n{}--- server's stderr\n{}---", self.stdout.lock(), self.stderr.lock());
        }
    }
}

impl Server {
    pub(super) async fn watch(mut child: Child, launch: Antiphon) -> Self {
        let mut readers = JoinSet::new();
        let (stdout, stderr) = (collect(child.stdout.take(), &mut readers), collect(child.stderr.take(), &mut readers));
        let process = Process { child: Mutex::new(child), stdout, stderr, readers };
        let (sip, http) = (process.address("SIP ", "sip:").await, process.address("HTTP ", "://").await);
        let api = Api::new(http, launch.option("--token").map(|token| token.to_string_lossy().into_owned()));
        Self { sip, api, process, _launch: launch }
    }

    /// Waits until `/readyz` is 200.
    pub async fn ready(&self) {
        let ready = async || self.api.request("/readyz").send().await.ok().filter(|reply| reply.status() == 200);
        self.process.until(STARTUP, "it was ready", ready).await;
    }

    /// A phone that is set to dial `user` over UDP, for a test that does its own signalling or sets its `number`.
    pub async fn phone(&self, user: &str) -> Phone {
        let mut phone = Phone::udp(self.sip).await;
        phone.dialled = user.into();
        phone
    }

    /// Calls `user`, and returns as soon as the call is answered. After a 503 it dials again.
    pub async fn dial(&self, user: &str) -> Call {
        self.dial_from(self.phone(user).await, &[]).await
    }

    /// The same from this phone, with more headers on the INVITE.
    pub async fn dial_from(&self, phone: Phone, headers: &[(&str, &str)]) -> Call {
        Call::place(phone, headers, false, self.api.clone()).await
    }

    /// Calls `user` with an offer that names another socket than the one that its audio uses.
    pub async fn dial_behind_nat(&self, user: &str) -> Call {
        Call::place(self.phone(user).await, &[], true, self.api.clone()).await
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.process.stdout.lock().clone()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.process.stderr.lock().clone()
    }

    /// Its process ID.
    pub fn pid(&self) -> u32 {
        self.process.child.lock().id().expect("it is running")
    }

    /// Sends it a signal, such as `TERM` or `KILL`.
    pub async fn signal(&self, name: &str) {
        signal(self.pid(), name).await;
    }

    /// Waits until it has exited.
    pub async fn exit(mut self) -> Exit {
        let status = timeout(PATIENCE, self.process.child.get_mut().wait()).await.expect("the server exits");
        while timeout(PATIENCE, self.process.readers.join_next()).await.expect("its output ends").is_some() {}
        Exit { code: status.expect("the server is our child").code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Sends SIGINT, which hangs up its calls, and waits until it has exited and flushed its spans and records.
    pub async fn stop(self) -> Exit {
        self.signal("INT").await;
        self.exit().await
    }
}
