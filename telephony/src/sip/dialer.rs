//! Calls out: deciding where one goes and what its INVITE says.

use std::sync::{Arc, Weak};
use std::time::Duration;

use antiphon_audio::Line;
use rsipstack::sip::headers::make_header;
use rsipstack::sip::{Method, StatusCode, Transport, Uri};
use tokio::sync::{mpsc, oneshot};

use super::address::{bare, escape, user_of};
use super::dialog::OWN_USER;
use super::dns::transport_of;
use super::placing::{Order, Plan};
use super::reply::ALLOW;
use super::request::{Draft, random_id};
use super::stack::Stack;
use super::target::{IDENTITY, extra_headers, sip_uri, target_uri, user_for};
use super::trunk::Trunk;
use super::trunk_link::TrunkStatus;

const LONGEST_RING: Duration = Duration::from_secs(1800);

/// A call to place.
#[derive(Clone, Debug)]
pub struct CallOut {
    /// A number, an extension or a `tel:` URI, which goes through a trunk; or a `sip:` or `sips:` URI, which goes
    /// straight to its host unless that is a trunk's or a trunk is named.
    pub target: String,
    /// The trunk's name. With none, a number takes the first that is open to the tenant.
    pub trunk: Option<String>,
    /// Whose call it is.
    pub tenant: String,
    /// The number to show, in place of the trunk's. Of a URI, only the user counts.
    pub caller_id: Option<String>,
    /// More headers for the INVITE. A line break in a value becomes a space.
    pub headers: Vec<(String, String)>,
    /// How long it may ring before it is cancelled.
    pub ring_timeout: Duration,
}

impl CallOut {
    /// A plain call that may ring for 30 s.
    pub fn to(target: impl Into<String>) -> Self {
        let (target, tenant, ring_timeout) = (target.into(), String::new(), Duration::from_secs(30));
        Self { target, trunk: None, tenant, caller_id: None, headers: Vec::new(), ring_timeout }
    }
}

/// Why a call was not set up.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// It cannot be dialled as it is written. Nothing was sent.
    #[error("{0}")]
    Invalid(String),
    /// A name did not resolve, a socket failed, or nothing at all came back.
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, String),
    /// It rang until our time or the far end's was up.
    #[error("no answer from {0}")]
    NoAnswer(String),
    /// The status was 486 or 600.
    #[error("the line is busy ({})", StatusCode::from(*.0))]
    Busy(u16),
    /// Any other final status but a 2xx. A redirect is not followed.
    #[error("the call was refused with {}", StatusCode::from(*.0))]
    Refused(u16),
    /// The answer's SDP is of no use.
    #[error("the call was answered with {0}")]
    BadAnswer(String),
}

impl DialError {
    /// The SIP status of a call that was busy or refused.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Busy(status) | Self::Refused(status) => Some(*status),
            _ => None,
        }
    }
}

/// Places calls from a listener's sockets and through its trunks. It does not keep the listener open.
#[derive(Clone)]
pub struct Dialer {
    pub(super) stack: Weak<Stack>,
    pub(super) orders: mpsc::Sender<Order>,
}

/// A call that is ready to be placed.
pub struct OutgoingCall {
    /// Its SIP `Call-ID`.
    pub call_id: String,
    /// The address that it shows as the caller's.
    pub from: String,
    /// The address that it goes to.
    pub to: String,
    pub(super) plan: Plan,
    orders: mpsc::Sender<Order>,
}

pub(super) fn stopping(target: &str) -> DialError {
    DialError::Unreachable(target.into(), "the server is stopping".into())
}

impl Dialer {
    /// How each trunk stands.
    pub fn trunks(&self) -> Vec<TrunkStatus> {
        let statuses = |stack: Arc<Stack>| stack.trunks.iter().map(|link| link.status.lock().clone()).collect();
        self.stack.upgrade().map(statuses).unwrap_or_default()
    }

    /// The names of the trunks that are kept for this tenant alone.
    pub fn trunks_kept_for(&self, tenant: &str) -> Vec<String> {
        let Some(stack) = self.stack.upgrade() else { return Vec::new() };
        let kept = stack.config.trunks.iter().filter(|trunk| trunk.tenant() == Some(tenant));
        kept.map(|trunk| trunk.name().to_owned()).collect()
    }

    /// Checks a call and writes its INVITE. Nothing is sent or looked up.
    pub fn prepare(&self, call: CallOut) -> Result<OutgoingCall, DialError> {
        let stack = self.stack.upgrade().ok_or_else(|| stopping(&call.target))?;
        let (uri, index) = destination(&call, &stack.config.trunks).map_err(DialError::Invalid)?;
        let trunk = index.map(|index| &stack.config.trunks[index]);
        if let Some(trunk) = trunk.filter(|trunk| !trunk.is_open_to(&call.tenant)) {
            return Err(DialError::Invalid(format!("the trunk {:?} is another tenant's", trunk.name())));
        }
        let mut headers = extra_headers(&call.headers).map_err(DialError::Invalid)?;

        let domain = &trunk.map_or(&uri, |trunk| &trunk.uri).host_with_port;
        let address = |user: &str| format!("sip:{user}@{domain}");
        let account = trunk.and_then(Trunk::user).map_or(OWN_USER.into(), |user| escape(user));
        let caller_id = call.caller_id.as_deref().map(caller_id).transpose()?.or_else(|| trunk?.caller_id.clone());
        let shown = address(caller_id.as_ref().unwrap_or(&account));
        let from = if trunk.is_some_and(|trunk| trunk.calls_as_account) { address(&account) } else { shown.clone() };
        if caller_id.is_some() && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(IDENTITY)) {
            headers.push((IDENTITY.into(), format!("<{shown}>")));
        }

        let (call_id, tag, to) = (random_id(), random_id(), bare(&uri.to_string()));
        let route = trunk.and_then(|trunk| trunk.route_to(&uri)).map(|route| make_header("Route", route));
        let invite = Draft::new(Method::Invite, uri.clone(), route.into_iter().collect())
            .with("From", format!("<{from}>;tag={tag}"))
            .with("To", format!("<{to}>"))
            .with("Call-ID", &call_id)
            .with("Allow", ALLOW);
        let plan = Plan {
            invite: headers.into_iter().fold(invite, |invite, (name, value)| invite.with(&name, value)),
            key: (call_id.clone(), tag),
            first_hop: trunk.map_or(uri, Trunk::first_hop),
            trunk: index,
            login: trunk.and_then(Trunk::login),
            encryption: trunk.and_then(|trunk| trunk.encryption).unwrap_or(stack.config.encryption),
            g711_only: false,
            ring_timeout: call.ring_timeout.min(LONGEST_RING),
        };
        Ok(OutgoingCall { call_id, from: shown, to, plan, orders: self.orders.clone() })
    }
}

impl OutgoingCall {
    /// Dials, and gives the line once the call is answered. The far end has the caller's place on it.
    ///
    /// Dropping the future cancels the call. Sound that comes before the answer is not passed on.
    pub async fn connect(self) -> Result<Line, DialError> {
        let (result, outcome) = oneshot::channel();
        let _ = self.orders.send(Order { plan: self.plan, result }).await;
        outcome.await.unwrap_or_else(|_| Err(stopping(&self.to)))
    }
}

fn caller_id(written: &str) -> Result<String, DialError> {
    let user = if written.contains(':') { user_for(&user_of(written)) } else { user_for(written) };
    user.ok_or_else(|| DialError::Invalid(format!("the caller ID {written:?} is not a number or an extension")))
}

/// The request URI, and which trunk it goes through. A trunk's password is never offered to another host.
fn destination(call: &CallOut, trunks: &[Trunk]) -> Result<(Uri, Option<usize>), String> {
    let target = call.target.trim();
    let named = call.trunk.as_ref().map(|name| {
        trunks.iter().position(|trunk| trunk.name() == name).ok_or_else(|| format!("no trunk is named {name:?}"))
    });
    let named = named.transpose()?;
    let undialable = || format!("{target:?} is not a number, an extension or a sip: or tel: URI");
    let is_tel = target.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case("tel:"));
    if is_tel || !target.contains([':', '@']) {
        let user = if is_tel { user_for(&user_of(target)) } else { user_for(target) }.ok_or_else(undialable)?;
        let index = named.or_else(|| trunks.iter().position(|trunk| trunk.is_open_to(&call.tenant)));
        let whose = if trunks.is_empty() { "" } else { " that is open to the agent's tenant" };
        let index = index.ok_or_else(|| format!("{target} can only be dialled through a --trunk{whose}"))?;
        let trunk = &trunks[index];
        let uri = sip_uri(&format!("sip:{user}@{}", trunk.uri.host_with_port))?;
        return Ok((Uri { params: trunk.uri.params.clone(), ..uri }, Some(index)));
    }
    let uri = sip_uri(&target_uri(target, "").ok_or_else(undialable)?).map_err(|cause| format!("{target}: {cause}"))?;
    let host = |uri: &Uri| uri.host_with_port.to_string().to_ascii_lowercase();
    // Tenants may have accounts at one carrier.
    let at_its_host = (0..trunks.len()).filter(|&index| host(&trunks[index].uri) == host(&uri));
    let index = named.or_else(|| at_its_host.min_by_key(|&index| !trunks[index].is_open_to(&call.tenant)));
    let is_tls = |uri: &Uri| transport_of(uri) == Some(Transport::Tls);
    match index {
        Some(index) if is_tls(&uri) && !is_tls(&trunks[index].first_hop()) => {
            Err(format!("{target} needs TLS, which the trunk {:?} does not use", trunks[index].name()))
        }
        _ => Ok((uri, index)),
    }
}
