//! Our side of a dialog (RFC 3261 §12): where its requests go, and what they say.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::typed::RecordRoute;
use rsipstack::sip::{Header, Headers, Method, Request, Response, Scheme, Transport, Uri};
use rsipstack::transaction::transaction::Transaction;
use tokio::time::timeout;

use super::address::{domain_of, for_request, host_name, port_of, socket_address, uri_in};
use super::answers::answer_repeats;
use super::call::TRANSACTION_TIME;
use super::config::Login;
use super::dns::Hop;
use super::flow::Flow;
use super::reply::{ALLOW, Reply, SUPPORTED, WRITE_LIMIT, local_tag};
use super::request::{Draft, Sequence, Unanswered, exchange};
use super::screen::from_tag;
use super::stack::Stack;
use super::target::Referral;

/// The user in our `Contact`.
pub(super) const OWN_USER: &str = "antiphon";

fn contact_in(message: &impl HeadersExt) -> Option<Uri> {
    Some(for_request(message.contact_header().ok()?.typed().ok()?.uri))
}

/// Whether `Allow` has the method. `None` if there is no such header.
fn allows(headers: &Headers, method: &str) -> Option<bool> {
    let lists = headers.iter().filter(|header| matches!(header, Header::Allow(_))).map(Header::value);
    let methods: Vec<_> = lists.flat_map(|list| list.split(',')).collect();
    (!methods.is_empty()).then(|| methods.iter().any(|allowed| allowed.trim().eq_ignore_ascii_case(method)))
}

/// Each `Record-Route` as it was written: a proxy may read its own parameters back letter by letter.
fn recorded_routes(message: &impl HeadersExt) -> Vec<String> {
    let headers = message.record_route_headers().into_iter();
    let routes = headers.flat_map(|header| header.value().split('<').skip(1).filter_map(|rest| rest.split_once('>')));
    routes.map(|(uri, params)| format!("<{uri}>{}", params.split(',').next().unwrap_or_default().trim())).collect()
}

/// The sender does not know the address that its packets come from.
fn is_behind_nat(request: &Request, flow: &Flow) -> bool {
    let via = request.top_via_header().and_then(|via| via.typed());
    !via.is_ok_and(|via| socket_address(via.sent_by(), flow.transport) == Some(flow.peer))
}

/// Where the caller's numbers belong: the domain in `From`, or else the address that the call came from.
pub(super) fn callers_domain(invite: &Request, source: SocketAddr) -> String {
    domain_of(uri_in(&invite.header_value("From").unwrap_or_default())).unwrap_or_else(|| source.to_string())
}

#[derive(Clone)]
pub(super) struct Dialog {
    pub stack: Arc<Stack>,
    pub flow: Flow,
    behind_nat: bool,
    target: Uri,
    routes: Vec<String>,
    /// From, To and Call-ID, as our requests carry them.
    identity: [Header; 3],
    sequence: Sequence,
    remote_sequence: u32,
    remote_tag: Option<String>,
    /// Where a number is dialled.
    domain: String,
    sips: bool,
    /// For a trunk that challenges requests in the dialog.
    login: Option<Login>,
    pub allows_refer: bool,
    pub allows_update: bool,
}

impl Dialog {
    /// The dialog of a call that we answer. `None` only for an INVITE that screening would not have passed.
    pub fn answering(stack: &Arc<Stack>, transaction: &Transaction) -> Option<Self> {
        let (invite, flow) = (&transaction.original, stack.flow_of(transaction)?);
        Some(Self {
            stack: stack.clone(),
            behind_nat: is_behind_nat(invite, &flow),
            target: contact_in(invite)?,
            routes: recorded_routes(invite),
            identity: [
                make_header("From", format!("{};tag={}", invite.header_value("To")?, local_tag(invite))),
                make_header("To", invite.header_value("From")?),
                make_header("Call-ID", invite.header_value("Call-ID")?),
            ],
            sequence: Sequence::default(),
            remote_sequence: invite.cseq_header().ok()?.seq().ok()?,
            remote_tag: from_tag(invite),
            domain: callers_domain(invite, flow.peer),
            sips: invite.uri.scheme == Some(Scheme::Sips),
            login: stack.trunk_of(invite, &flow).and_then(|link| link.trunk.login()),
            // RFC 3261 §20.5: with no `Allow`, any method may be tried.
            allows_refer: allows(&invite.headers, "REFER").unwrap_or(true),
            allows_update: allows(&invite.headers, "UPDATE").unwrap_or(false),
            flow,
        })
    }

    /// The dialog that a 2xx to our INVITE makes.
    pub fn calling(stack: &Arc<Stack>, flow: &Flow, invite: &Request, answer: &Response, login: Option<Login>) -> Self {
        let ours = |name| make_header(name, invite.header_value(name).unwrap_or_default());
        let to = answer.header_value("To").or_else(|| invite.header_value("To")).unwrap_or_default();
        Self {
            stack: stack.clone(),
            flow: flow.clone(),
            behind_nat: false,
            target: contact_in(answer).unwrap_or_else(|| invite.uri.clone()),
            routes: recorded_routes(answer).into_iter().rev().collect(),
            identity: [ours("From"), make_header("To", to), ours("Call-ID")],
            sequence: Sequence::after(invite.cseq_header().and_then(|cseq| cseq.seq()).unwrap_or_default()),
            remote_sequence: 0,
            remote_tag: answer.to_header().and_then(|to| to.tag()).ok().flatten().map(|tag| tag.0),
            domain: invite.uri.host_with_port.to_string(),
            sips: invite.uri.scheme == Some(Scheme::Sips),
            login,
            allows_refer: allows(&answer.headers, "REFER").unwrap_or(true),
            allows_update: allows(&answer.headers, "UPDATE").unwrap_or(false),
        }
    }

    /// A 200 for an INVITE or an UPDATE.
    pub fn acceptance(&self) -> Reply {
        Reply::new(200).with("Contact", self.contact(&self.flow)).with("Allow", ALLOW).with("Supported", SUPPORTED)
    }

    fn contact(&self, flow: &Flow) -> String {
        format!("<{}>", self.stack.contact(flow, OWN_USER, self.sips))
    }

    /// Takes note of a request in the dialog, or gives the response that refuses it (§12.2.2).
    pub fn admit(&mut self, transaction: &Transaction) -> Result<(), Reply> {
        let request = &transaction.original;
        let sequence = request.cseq_header().and_then(|cseq| cseq.seq()).unwrap_or(0);
        if from_tag(request) != self.remote_tag {
            return Err(Reply::new(481));
        } else if sequence < self.remote_sequence {
            return Err(Reply::new(500).because("CSeq is out of order"));
        }
        self.remote_sequence = sequence;
        // Our requests hold the audio's keys, so a call that began over TLS stays on it.
        let as_secure = |flow: &Flow| flow.transport == Transport::Tls || self.flow.transport != Transport::Tls;
        if let Some(flow) = self.stack.flow_of(transaction).filter(as_secure) {
            (self.behind_nat, self.flow) = (is_behind_nat(request, &flow), flow);
        }
        if matches!(request.method, Method::Invite | Method::Update) {
            self.follow(request);
        }
        Ok(())
    }

    /// Moves to the `Contact` of a message that refreshes the target.
    pub fn follow(&mut self, message: &impl HeadersExt) {
        if let Some(target) = contact_in(message) {
            self.target = target;
        }
    }

    pub fn draft(&self, method: Method) -> Draft {
        let routes = self.routes.iter().map(|route| make_header("Route", route.clone()));
        Draft::new(method, self.target.clone(), routes.chain(self.identity.clone()).collect())
    }

    /// `None` if the target cannot be dialled.
    pub fn draft_refer(&self, target: &str) -> Option<Draft> {
        let Referral { uri, headers } = Referral::read(target, &self.domain)?;
        let us = format!("<sip:{OWN_USER}@{}>", self.stack.signalling_address(&self.flow));
        let refer = self.draft(Method::Refer).with("Refer-To", format!("<{uri}>")).with("Referred-By", us);
        Some(headers.into_iter().fold(refer, |refer, (name, value)| refer.with(&name, value)))
    }

    /// Gives the request's CSeq, and what sends it and waits for its final response. A 2xx to an INVITE gets its ACK.
    pub fn send(&self, mut draft: Draft) -> (u32, impl Future<Output = Result<Response, Unanswered>> + use<>) {
        let (mut dialog, number) = (self.clone(), self.sequence.next());
        let sending = async move {
            let flow = dialog.way().await?;
            if matches!(draft.method, Method::Invite | Method::Update | Method::Refer) {
                draft = draft.with("Contact", dialog.contact(&flow));
            }
            let Self { stack, sequence, login, .. } = &dialog;
            let response = exchange(stack, &flow, &draft, (number, sequence), login.as_ref()).await?;
            if draft.method == Method::Invite && response.status_code.code() < 300 {
                dialog.follow(&response);
                dialog.acknowledge(&response, Vec::new()).await;
                answer_repeats(dialog, &response, None);
            }
            Ok(response)
        };
        (number, async { timeout(TRANSACTION_TIME, sending).await.unwrap_or(Err(Unanswered::TimedOut)) })
    }

    /// Sends the ACK for a 2xx, with the credentials of its INVITE (§13.2.2.4).
    pub async fn acknowledge(&self, answer: &Response, credentials: Vec<Header>) {
        let (Ok(flow), Ok(number)) = (self.way().await, answer.cseq_header().and_then(|cseq| cseq.seq())) else {
            return;
        };
        let ack = self.draft(Method::Ack).compose(&self.stack, &flow, number, credentials);
        let _ = timeout(WRITE_LIMIT, flow.connection.send(ack.into(), Some(&flow.destination().into()))).await;
    }

    /// The flow for our next request. A connection that was lost is made again, to the same host.
    async fn way(&self) -> Result<Flow, Unanswered> {
        let Flow { transport, peer, .. } = self.flow;
        let route = self.routes.first().and_then(|route| RecordRoute::parse(route).ok()).map(|route| route.uri);
        if transport == Transport::Udp {
            let named = route.as_ref().or((!self.behind_nat).then_some(&self.target));
            return Ok(self.stack.datagrams_to(named.and_then(|uri| within_reach(uri, peer)).unwrap_or(peer)));
        } else if !self.flow.is_closed() {
            return Ok(self.flow.clone());
        }
        let next = route.as_ref().unwrap_or(&self.target);
        let (port, name) = match self.flow.dialled() {
            Some(dialled) => (peer.port(), dialled.name.clone()),
            None => (port_of(&next.host_with_port, transport), host_name(next)),
        };
        let hop = Hop { transport, address: (peer.ip(), port).into(), name };
        self.stack.open(&hop).await.map_err(|_| Unanswered::Closed)
    }
}

/// The address in a URI, unless it is a name or lies on another kind of network than the peer.
fn within_reach(uri: &Uri, peer: SocketAddr) -> Option<SocketAddr> {
    let reach = |ip: IpAddr| match ip {
        IpAddr::V4(v4) => (true, v4.is_loopback(), v4.is_private()),
        IpAddr::V6(v6) => (false, v6.is_loopback(), v6.is_unique_local() || v6.is_unicast_link_local()),
    };
    let address = socket_address(&uri.host_with_port, Transport::Udp)?;
    (address.port() != 0 && !address.ip().is_unspecified() && reach(address.ip()) == reach(peer.ip()))
        .then_some(address)
}
