//! Once a second: says that this node lives, reads who else does, and ends the calls of those that have died.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::silence::{DEAD_AFTER, Silences};
use super::{Member, link};
use crate::feed::{Event, Notice};
use crate::http::Certificates;
use crate::store::NodeRow;
use crate::switchboard::Switchboard;

const EVERY: Duration = Duration::from_secs(1);
const SILENT_AFTER: Duration = Duration::from_secs(3);

pub(super) struct Heartbeat {
    board: Arc<Switchboard>,
    own: NodeRow,
    certificates: Certificates,
    members: watch::Sender<Vec<Member>>,
    silences: Silences,
    is_failing: bool,
    has_met_twin: bool,
}

impl Heartbeat {
    pub(super) fn new(
        board: Arc<Switchboard>,
        own: NodeRow,
        certificates: Certificates,
        members: watch::Sender<Vec<Member>>,
    ) -> Self {
        Self {
            board,
            own,
            certificates,
            members,
            silences: Silences::default(),
            is_failing: false,
            has_met_twin: false,
        }
    }

    pub(super) async fn run(mut self, leaving: CancellationToken) {
        let mut ticks = tokio::time::interval(EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while leaving.run_until_cancelled(ticks.tick()).await.is_some() {
            let beating = spawn_blocking(move || {
                self.beat();
                self
            });
            let Ok(beaten) = beating.await else { return };
            self = beaten;
        }
        // If this fails, the others strike the row when it has been silent for long enough.
        let _ = spawn_blocking(move || self.board.store.strike_node(&self.own.id)).await;
    }

    fn beat(&mut self) {
        self.own.beats += 1;
        self.own.state = state(&self.board).into();
        self.own.calls = self.board.live_calls();
        self.own.certificate = self.certificates.leaf().map(|certificate| link::fingerprint(&certificate));
        let result = self.call_the_roll();
        if let Some(cause) = result.as_ref().err().filter(|_| !self.is_failing) {
            tracing::warn!("this node's heartbeat failed: {cause}; its calls go on");
        }
        self.is_failing = result.is_err();
    }

    fn call_the_roll(&mut self) -> Result<(), String> {
        let roll = self.board.store.beat(&self.own).inspect_err(|_| self.silences.round_failed())?;
        // A node may write its first call before its first beat, so one with no row is given the same time.
        let absent = roll.absent.iter().map(|id| (id.as_str(), 0));
        self.silences.round(Instant::now(), roll.nodes.iter().map(|node| (node.id.as_str(), node.beats)).chain(absent));
        self.look_for_twin(&roll.nodes);
        let members = roll.nodes.iter().map(|row| self.member(row)).collect::<Result<_, _>>()?;
        self.members.send_replace(members);
        self.silences.longer_than(DEAD_AFTER).try_for_each(|id| {
            let row = roll.nodes.iter().find(|node| node.id == id);
            self.bury(id, row.map_or(id, |node| &node.name))
        })
    }

    /// This node's last run may still be on the roll, but no longer beats.
    fn look_for_twin(&mut self, nodes: &[NodeRow]) {
        let (own, members) = (&self.own, self.members.borrow());
        let has_beaten = |row: &NodeRow| members.iter().any(|it| it.row.id == row.id && it.row.beats < row.beats);
        let is_twin = |row: &NodeRow| row.id != own.id && (row.name == own.name || row.url == own.url);
        if !self.has_met_twin && nodes.iter().any(|row| is_twin(row) && has_beaten(row)) {
            self.has_met_twin = true;
            tracing::error!(
                "another node has this one's name `{}` or its address {}, so requests about calls will go astray; \
                 give each its own --node and --advertise",
                own.name,
                own.url
            );
        }
    }

    fn member(&self, row: &NodeRow) -> Result<Member, String> {
        let members = self.members.borrow();
        let known = members.iter().find(|known| known.row.id == row.id && known.row.certificate == row.certificate);
        let client = known.map_or_else(|| link::client(row.certificate.clone()), |known| Ok(known.client.clone()));
        let client = client.map_err(|cause| format!("cannot make a client for node `{}`: {cause}", row.name))?;
        Ok(Member {
            row: row.clone(),
            is_silent: self.silences.longer_than(SILENT_AFTER).any(|id| id == row.id),
            client,
        })
    }

    /// Every node may do this at once: each call is ended by one of them.
    fn bury(&self, id: &str, name: &str) -> Result<(), String> {
        let ended = self.board.store.end_calls_of(id)?;
        tracing::warn!("node `{name}` has stopped its heartbeat; {} of its calls were ended as lost", ended.len());
        for call in &ended {
            Notice::post(&self.board.feed, &call.tenant, &Event::Ended { call }, !call.redacted);
        }
        self.board.store.strike_node(id)
    }
}

fn state(board: &Switchboard) -> &'static str {
    if board.is_draining() {
        "draining"
    } else if !board.is_ready() {
        "warming"
    } else if board.takes_calls() {
        "ready"
    } else {
        "full"
    }
}
