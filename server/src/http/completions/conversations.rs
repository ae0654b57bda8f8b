//! Where each conversation's flow stands. A client sends only messages, so a conversation is known by its messages.
//!
//! Replaying them would find the same place, but would run its tools again.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_providers::Message;
use antiphon_runtime::{Agent, TextState};
use parking_lot::Mutex;

use super::request::Request;

/// Replies whose state is kept. Past this, the oldest goes.
const KEPT: usize = 2_000;
const KEPT_FOR: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub(super) struct Conversations {
    hasher: RandomState,
    /// Oldest first.
    states: Mutex<VecDeque<(u64, Instant, Arc<TextState>)>>,
}

impl Conversations {
    /// What the reply before the request's last message left.
    pub(super) fn before(&self, agent: &Agent, request: &Request) -> Option<Arc<TextState>> {
        let (_, earlier) = request.messages.split_last()?;
        let (reply, earlier) = earlier.split_last()?;
        let (key, states) = (self.key(agent, request, earlier, &reply.text), self.states.lock());
        states.iter().rfind(|(own, at, _)| *own == key && at.elapsed() < KEPT_FOR).map(|(.., state)| state.clone())
    }

    pub(super) fn keep(&self, agent: &Agent, request: &Request, reply: &str, state: Arc<TextState>) {
        let (key, mut states) = (self.key(agent, request, &request.messages, reply), self.states.lock());
        while states.len() >= KEPT || states.front().is_some_and(|(_, at, _)| at.elapsed() >= KEPT_FOR) {
            states.pop_front();
        }
        states.push_back((key, Instant::now(), state));
    }

    /// A state means nothing to an agent that has been reloaded from another text.
    fn key(&self, agent: &Agent, request: &Request, messages: &[Message], reply: &str) -> u64 {
        let messages: Vec<_> = messages.iter().map(|message| (message.role as u8, &message.text)).collect();
        self.hasher.hash_one((
            &agent.file().hash,
            &agent.file().tenant,
            &request.model,
            &request.user,
            &request.from,
            messages,
            reply.trim(),
        ))
    }
}
