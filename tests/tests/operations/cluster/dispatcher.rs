//! Kamailio as `deploy/` has it: its configuration, started by its container's script.

use std::net::SocketAddr;
use std::process::Command;

use antiphon_tests::harness::phone::{PCMU, Phone, eventually};
use antiphon_tests::harness::{Call, Server, repository};
use tempfile::TempDir;

use super::Pair;
use super::daemon::{Daemon, free_addresses};

pub struct Dispatcher {
    address: SocketAddr,
    daemon: Daemon,
    _folder: TempDir,
}

impl Dispatcher {
    pub async fn before(pair: &Pair) -> Self {
        Self::start(&[pair.a.sip, pair.b.sip], "127.0.0.2/32,127.0.0.1/32").await
    }

    pub async fn start(nodes: &[SocketAddr], trusted: &str) -> Self {
        let ([address, _], folder) = (free_addresses(), TempDir::new().unwrap());
        let nodes: Vec<_> = nodes.iter().map(SocketAddr::to_string).collect();
        let mut command = Command::new(repository("deploy/kamailio/run"));
        command.env("ADDRESS", "127.0.0.1").env("PORT", address.port().to_string()).env_remove("PUBLIC_ADDRESS");
        command.env("TRUSTED", trusted).env("NODES", nodes.join(" ")).env("RUN_FOLDER", folder.path());
        Self { address, daemon: Daemon::launch(&mut command, folder.path(), address).await, _folder: folder }
    }

    pub async fn phone(&self) -> Phone {
        Phone::udp(self.address).await
    }

    /// The call's record is read from `viewer`, wherever the call lands.
    pub async fn dial(&self, viewer: &Server) -> Call {
        viewer.dial_from(self.phone().await, &[]).await
    }

    /// A call on `a` and one on `b`. A busy machine may make a node pass its turn, so it can take more than two.
    pub async fn dial_both(&self, viewer: &Server) -> [Call; 2] {
        let mut calls = [None, None];
        for _ in 0..40 {
            let mut call = self.dial(viewer).await;
            match &mut calls[usize::from(call.record().await["node"] == "b")] {
                Some(_) => call.bye().await,
                place => *place = Some(call),
            }
            if calls.iter().all(Option::is_some) {
                return calls.map(Option::unwrap);
            }
            tokio::time::sleep(crate::desk::ms(500)).await;
        }
        panic!("one node got every call");
    }

    /// The answer to a call that is not taken.
    pub async fn refusal(&self) -> String {
        let mut phone = self.phone().await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        let response = phone.response().await;
        phone.request("ACK", "").await;
        response
    }

    /// Waits until the last that Kamailio has said of the node is that it is `in`, or `out`.
    pub async fn has(&self, node: SocketAddr, state: &str) {
        let about = format!("node sip:{node} is ");
        eventually(|| self.log().rsplit_once(&about).is_some_and(|(_, rest)| rest.starts_with(state))).await;
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }
}
