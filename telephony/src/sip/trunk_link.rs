//! How things stand with a trunk.

use std::net::SocketAddr;

use parking_lot::Mutex;
use rsipstack::sip::Uri;
use rsipstack::sip::uri::ParamsExt;

use super::dns::Hop;
use super::flow::Flow;
use super::gate::secret;
use super::trunk::Trunk;

/// The parameter of our registered contact that holds [`TrunkLink::token`].
pub(super) const TOKEN_PARAMETER: &str = "line";

/// A trunk's state, for people to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrunkStatus {
    /// The trunk's name.
    pub name: String,
    /// Its SIP address.
    pub address: String,
    /// `connecting`, `registered`, `reachable` (it answers, and is not registered with) or `failed`.
    pub state: &'static str,
    /// Why it has failed.
    pub cause: Option<String>,
}

pub(super) struct TrunkLink {
    pub trunk: Trunk,
    /// Only the registrar is told it, so a call that names it came through the registrar, from whichever address.
    pub token: String,
    pub status: Mutex<TrunkStatus>,
    /// The server that last accepted us.
    pub way: Mutex<Option<Way>>,
    /// The server that was last sent OPTIONS. Its calls are this trunk's, and so its tenant's, even if it never answers.
    pub probed: Mutex<Option<Flow>>,
    /// Where a registrar has seen a flow's requests come from, if that is not where we thought.
    pub seen_as: Mutex<Option<(Flow, SocketAddr)>>,
}

#[derive(Clone)]
pub(super) struct Way {
    pub hop: Hop,
    pub flow: Flow,
}

fn is_same(one: &Flow, other: &Flow) -> bool {
    let ends = |flow: &Flow| (flow.transport, flow.peer, flow.dialled().map(|dialled| dialled.local));
    ends(one) == ends(other)
}

impl TrunkLink {
    pub fn new(trunk: Trunk) -> Self {
        let address = trunk.uri.to_string().replace("=TLS", "=tls").replace("=TCP", "=tcp").replace("=UDP", "=udp");
        let status = TrunkStatus { name: trunk.name().into(), address, state: "connecting", cause: None };
        let (way, probed, seen_as) = Default::default();
        Self { trunk, token: secret(), status: status.into(), way, probed, seen_as }
    }

    pub fn is_named_in(&self, uri: &Uri) -> bool {
        uri.other_param(TOKEN_PARAMETER) == Some(&self.token)
    }

    pub fn leads_to(&self, flow: &Flow) -> bool {
        self.way.lock().as_ref().is_some_and(|way| is_same(&way.flow, flow))
            || self.probed.lock().as_ref().is_some_and(|probed| is_same(probed, flow))
    }

    pub fn sees_us_on(&self, flow: &Flow) -> Option<SocketAddr> {
        self.seen_as.lock().as_ref().filter(|(seen, _)| is_same(seen, flow)).map(|(_, address)| *address)
    }

    /// Puts the server that is known to work first.
    pub fn prefer(&self, hops: &mut [Hop]) {
        let working = self.way.lock().clone().filter(|_| self.status.lock().cause.is_none());
        hops.sort_by_key(|hop| working.as_ref().is_none_or(|way| way.hop != *hop));
    }
}
