//! Knows a call that has come back from our own transfer: by a header, or by its number where a PBX strips that.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Lists the agents that a call has been transferred by, the latest last, each as `tenant/agent/call`.
pub const TRANSFER_HEADER: &str = "X-Antiphon-Transfer";
const LONGEST_TRAIL: usize = 4;
/// Carriers add and drop country codes, so only this many digits of a number are compared.
const NATIONAL_DIGITS: usize = 10;

/// A transfer that may yet come back. It is forgotten when this is dropped, unless it is left to linger.
pub(crate) struct Departure {
    agent: String,
    call_id: String,
    /// Whom the call would come from. `None` if that is nobody in particular.
    from: Option<String>,
    pub(crate) came_back: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Returns {
    /// The oldest first.
    departures: Mutex<Vec<Weak<Departure>>>,
    lingering: Mutex<Vec<(Instant, Arc<Departure>)>>,
}

impl Returns {
    /// `from` is the user part of the address that the transferred call is placed from.
    pub(crate) fn expect(&self, file: &AgentFile, call_id: &str, from: &str) -> Arc<Departure> {
        let (agent, call_id, from) = (name(file), call_id.to_owned(), comparable(from));
        let departure = Arc::new(Departure { agent, call_id, from, came_back: CancellationToken::new() });
        self.forget_the_old();
        self.departures.lock().push(Arc::downgrade(&departure));
        departure
    }

    /// A PBX says that a blind transfer is done before anybody has answered it.
    pub(crate) fn linger(&self, departure: Arc<Departure>, time: Duration) {
        self.lingering.lock().push((Instant::now() + time, departure));
    }

    /// Whether this call is one that the agent sent away. If so, its transfer is told, and matches no further call.
    pub(crate) fn recognise(&self, file: &AgentFile, from: &str, header: Option<&str>) -> bool {
        let (agent, from) = (name(file), comparable(from));
        let named = stops(header).find_map(|stop| stop.strip_prefix(&agent)?.strip_prefix('/'));
        let is_it = |departure: &Arc<Departure>| match named {
            Some(call_id) => departure.call_id == call_id,
            None => from.is_some() && departure.from == from,
        };
        self.forget_the_old();
        let departures = self.departures.lock();
        let open = departures.iter().filter_map(Weak::upgrade).filter(|it| !it.came_back.is_cancelled());
        let found = open.filter(|departure| departure.agent == agent).find(is_it);
        found.inspect(|departure| departure.came_back.cancel()).is_some() || named.is_some()
    }

    fn forget_the_old(&self) {
        let now = Instant::now();
        self.lingering.lock().retain(|(until, _)| now < *until);
        self.departures.lock().retain(|departure| departure.strong_count() > 0);
    }
}

/// The header for a transfer of this call, which itself came with `header`.
pub(crate) fn trail(header: Option<&str>, file: &AgentFile, call_id: &str) -> String {
    let own = format!("{}/{call_id}", name(file));
    let stops: Vec<_> = stops(header).chain([own.as_str()]).collect();
    stops[stops.len().saturating_sub(LONGEST_TRAIL)..].join(", ")
}

fn stops(header: Option<&str>) -> impl Iterator<Item = &str> {
    let is_ours = |stop: &&str| {
        matches!(stop.len(), 1..=200) && stop.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    header.unwrap_or_default().split(',').map(str::trim).filter(is_ours)
}

fn name(file: &AgentFile) -> String {
    format!("{}/{}", file.tenant, file.name)
}

fn comparable(user: &str) -> Option<String> {
    let user = user.trim_start_matches('+').to_ascii_lowercase();
    if user.bytes().all(|byte| byte.is_ascii_digit()) {
        return (!user.is_empty()).then(|| user[user.len().saturating_sub(NATIONAL_DIGITS)..].to_owned());
    }
    Some(user).filter(|user| !["anonymous", "restricted", "unavailable", "unknown"].contains(&user.as_str()))
}
