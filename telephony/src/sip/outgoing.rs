//! Calls that a program with no listener places, in G.711 as a telephone would. Each has SIP sockets of its own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::time::Duration;

use antiphon_audio::Line;
use rsipstack::sip::Uri;

use super::config::Login;
use super::dialer::{CallOut, DialError};
use super::dns::Dns;
use super::listener::SipListener;
use super::target::{sip_uri, user_for};
use crate::Media;
use crate::bind::address_towards;

/// Whom to call: `sip:[USER@]HOST[:PORT][;transport=tcp|tls]`, or `sips:`.
#[derive(Clone, Debug)]
pub struct SipTarget(Uri);

impl FromStr for SipTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        sip_uri(text).map(Self)
    }
}

/// A call to place.
#[derive(Clone)]
pub struct Dial {
    /// Whom to call.
    pub target: SipTarget,
    /// The user that calls, and answers a digest challenge.
    pub user: String,
    /// That user's password.
    pub password: Option<String>,
    /// How long the call may ring.
    pub patience: Duration,
}

impl Dial {
    /// Places the call, and gives its Call-ID and its line, on which the far end has the caller's place.
    pub async fn call(&self, media: &Media) -> Result<(String, Line), DialError> {
        let SipTarget(target) = &self.target;
        let unreachable = |cause: String| DialError::Unreachable(target.host_with_port.to_string(), cause);
        let server = Dns::new(Vec::new()).hops(target).await.map_err(unreachable)?[0].address;
        let any = if server.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
        let listener = SipListener::bind((address_towards(any, server), 0).into(), media).await;
        let listener = listener.map_err(|cause| unreachable(cause.to_string()))?;

        let (caller_id, ring_timeout) = (user_for(&self.user).map(|_| self.user.clone()), self.patience);
        let mut call =
            listener.dialer().prepare(CallOut { caller_id, ring_timeout, ..CallOut::to(target.to_string()) })?;
        call.plan.login = self.password.clone().map(|password| Login { user: self.user.clone(), password });
        call.plan.g711_only = true;
        Ok((call.call_id.clone(), call.connect().await?))
    }
}
