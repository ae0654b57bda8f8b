//! The other nodes' events, for one watcher of this node. Each node decides what the watcher's token may see.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::{mpsc, watch};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::errand::Errand;
use crate::cluster::{Cluster, Member};

/// When it is full, reading stops, and a node closes a stream that has fallen behind.
const QUEUE: usize = 256;
const LONGEST_EVENT: usize = 64 << 20;
const OPENING_PATIENCE: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// An event's JSON, or `None` if some may have been missed.
type Relayed = Option<String>;

/// Dropping it closes its streams.
pub struct Relay {
    own: String,
    errand: Errand,
    members: watch::Receiver<Vec<Member>>,
    /// By node id.
    streams: HashMap<String, AbortOnDropHandle<()>>,
    sender: mpsc::Sender<Relayed>,
    events: mpsc::Receiver<Relayed>,
}

impl Relay {
    /// Returns once each node's stream is open or has failed, so that the watcher misses nothing from then on.
    pub async fn open(cluster: &Cluster, request: &Parts) -> Self {
        let (own, errand, members) = (cluster.id.clone(), Errand::new(request, Bytes::new()), cluster.members.clone());
        let (sender, events) = mpsc::channel(QUEUE);
        let mut relay = Self { own, errand, members, streams: HashMap::new(), sender, events };
        let (opening, mut opened) = mpsc::channel(1);
        relay.follow_members(Some(opening));
        let _ = tokio::time::timeout(OPENING_PATIENCE, opened.recv()).await;
        relay
    }

    /// The next event, or `None` if the watcher has missed some and must read up. It is safe to cancel.
    pub async fn next(&mut self) -> Relayed {
        loop {
            tokio::select! {
                event = self.events.recv() => return event.flatten(),
                Ok(()) = self.members.changed() => self.follow_members(None),
            }
        }
    }

    fn follow_members(&mut self, opening: Option<mpsc::Sender<()>>) {
        let members = self.members.borrow_and_update().clone();
        self.streams.retain(|id, _| members.iter().any(|member| member.row.id == *id));
        for id in members.iter().map(|member| &member.row.id).filter(|id| **id != self.own) {
            if !self.streams.contains_key(id) {
                let source = Source { id: id.clone(), members: self.members.clone(), errand: self.errand.clone() };
                let task = tokio::spawn(source.follow(self.sender.clone(), opening.clone()));
                self.streams.insert(id.clone(), AbortOnDropHandle::new(task));
            }
        }
    }
}

struct Source {
    id: String,
    members: watch::Receiver<Vec<Member>>,
    errand: Errand,
}

impl Source {
    async fn follow(self, events: mpsc::Sender<Relayed>, opening: Option<mpsc::Sender<()>>) {
        let stream = self.connect().await;
        drop(opening);
        if let Some(stream) = stream {
            let lines = StreamReader::new(stream.bytes_stream().map_err(std::io::Error::other));
            let mut lines = FramedRead::new(lines, LinesCodec::new_with_max_length(LONGEST_EVENT));
            while let Some(Ok(line)) = lines.next().await {
                if let Some(json) = line.strip_prefix("data: ") {
                    let _ = events.send(Some(json.to_owned())).await;
                }
            }
        }
        // A node that has gone has nothing more to tell, and the watcher's stream goes on. One that is back had.
        loop {
            tokio::time::sleep(RETRY_AFTER).await;
            if self.connect().await.is_some() {
                let _ = events.send(None).await;
                return;
            }
        }
    }

    async fn connect(&self) -> Option<reqwest::Response> {
        let node = self.members.borrow().iter().find(|member| member.row.id == self.id)?.clone();
        self.errand.send(&node).await.ok().filter(|answer| answer.status() == StatusCode::OK)
    }
}
