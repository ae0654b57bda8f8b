//! Our side of a dialog (RFC 3261 §12): where its requests go, and what they say.

use std::net::{IpAddr, SocketAddr};

use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::{Auth, Header, Host, HostWithPort, Method, Request, Scheme, SipMessage, Uri, Version};
use rsipstack::transaction::endpoint::EndpointInnerRef;
use rsipstack::transaction::key::{TransactionKey, TransactionRole};
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::SipConnection;

use super::incoming::unescape;
use super::reply::{ALLOW, PRODUCT, Reply, WRITE_LIMIT, local_tag};
use super::screen::source_of;
use super::transfer::target_uri;
use crate::bind::address_towards;

/// The way by which a request came.
struct Flow {
    connection: SipConnection,
    source: SocketAddr,
    /// The sender does not know the address that its packets come from.
    behind_nat: bool,
}

impl Flow {
    fn of(transaction: &Transaction) -> Option<Self> {
        let via = transaction.original.top_via_header().ok()?;
        let source = source_of(&transaction.original)?;
        let behind_nat = socket_address(via.typed().ok()?.sent_by()) != Some(source);
        Some(Self { connection: transaction.connection.clone()?, source, behind_nat })
    }
}

fn socket_address(address: &HostWithPort) -> Option<SocketAddr> {
    let Host::IpAddr(ip) = address.host else { return None };
    Some(SocketAddr::new(ip, address.port.map_or(5060, |port| port.0)))
}

fn contact_in(request: &Request) -> Option<Uri> {
    let mut uri = request.contact_header().ok()?.typed().ok()?.uri;
    // rsipstack escapes the user when it writes a URI, but does not unescape it when it reads one.
    uri.auth = uri.auth.map(|auth| Auth { user: unescape(&auth.user), password: None });
    uri.headers.clear();
    Some(uri)
}

/// Where the caller's numbers belong: the domain in `From`, unless that is withheld (RFC 3323) or there is none.
fn domain_of(invite: &Request) -> Option<String> {
    let uri = invite.from_header().ok()?.typed().ok()?.uri;
    let domain = uri.host_with_port.to_string();
    let plain = domain.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    (plain && uri.scheme == Some(Scheme::Sip) && !domain.ends_with(".invalid")).then_some(domain)
}

/// RFC 3261 §20.5: with no `Allow`, any method may be tried.
fn allows_refer(invite: &Request) -> bool {
    let lists = invite.headers.iter().filter(|header| matches!(header, Header::Allow(_))).map(Header::value);
    let methods: Vec<_> = lists.flat_map(|list| list.split(',')).collect();
    methods.is_empty() || methods.iter().any(|method| method.trim().eq_ignore_ascii_case("REFER"))
}

pub(super) struct Dialog {
    endpoint: EndpointInnerRef,
    flow: Flow,
    /// Our address as the caller knows it.
    local: SocketAddr,
    target: Uri,
    first_route: Option<Uri>,
    /// Route, From, To and Call-ID, as our requests carry them.
    headers: Vec<Header>,
    local_sequence: u32,
    remote_sequence: u32,
    domain: String,
    pub allows_refer: bool,
}

impl Dialog {
    /// `None` only for an INVITE that screening would not have passed.
    pub fn new(transaction: &Transaction, bound: SocketAddr) -> Option<Self> {
        let (invite, flow) = (&transaction.original, Flow::of(transaction)?);
        let routes = invite.record_route_headers().into_iter().map(|route| make_header("Route", route.value().into()));
        let identity = [
            make_header("From", format!("{};tag={}", invite.header_value("To")?, local_tag(invite))),
            make_header("To", invite.header_value("From")?),
            make_header("Call-ID", invite.header_value("Call-ID")?),
        ];
        Some(Self {
            endpoint: transaction.endpoint_inner.clone(),
            local: SocketAddr::new(address_towards(bound.ip(), flow.source), bound.port()),
            domain: domain_of(invite).unwrap_or_else(|| flow.source.to_string()),
            allows_refer: allows_refer(invite),
            flow,
            target: contact_in(invite)?,
            first_route: invite.typed_record_route_headers().ok()?.into_iter().next().map(|route| route.uri),
            headers: routes.chain(identity).collect(),
            local_sequence: 0,
            remote_sequence: invite.cseq_header().ok()?.seq().ok()?,
        })
    }

    pub fn local_ip(&self) -> IpAddr {
        self.local.ip()
    }

    fn contact(&self) -> String {
        let transport = if self.flow.connection.is_reliable() { ";transport=tcp" } else { "" };
        format!("<sip:antiphon@{}{transport}>", self.local)
    }

    /// A 200 for an INVITE or an UPDATE.
    pub fn acceptance(&self) -> Reply {
        Reply::new(200).with("Contact", self.contact()).with("Allow", ALLOW)
    }

    /// Takes note of a request in the dialog. Says whether it is in order (§12.2.2).
    pub fn admit(&mut self, transaction: &Transaction) -> bool {
        let request = &transaction.original;
        let sequence = request.cseq_header().and_then(|cseq| cseq.seq()).unwrap_or(0);
        if sequence < self.remote_sequence {
            return false;
        }
        self.remote_sequence = sequence;
        if let Some(flow) = Flow::of(transaction) {
            self.flow = flow;
        }
        if let (Method::Invite | Method::Update, Some(target)) = (request.method, contact_in(request)) {
            self.target = target;
        }
        true
    }

    /// Sends a request, and resolves to its final status: 408 after 32 s, or 503 if it cannot be sent.
    pub fn request(&mut self, method: Method) -> impl Future<Output = u16> + use<> {
        self.request_with(method, vec![])
    }

    /// Sends a REFER, and gives its CSeq and its status to come. `None` if the target cannot be dialled.
    pub fn refer(&mut self, target: &str) -> Option<(u32, impl Future<Output = u16> + use<>)> {
        let headers = vec![
            make_header("Contact", self.contact()),
            make_header("Refer-To", format!("<{}>", target_uri(target, &self.domain)?)),
            make_header("Referred-By", format!("<sip:antiphon@{}>", self.local)),
        ];
        let status = self.request_with(Method::Refer, headers);
        Some((self.local_sequence, status))
    }

    fn request_with(&mut self, method: Method, more: Vec<Header>) -> impl Future<Output = u16> + use<> {
        self.local_sequence += 1;
        let (transport, branch) = (self.flow.connection.transport(), fastrand::u64(..));
        let mut headers = vec![
            make_header("Via", format!("SIP/2.0/{transport} {};branch=z9hG4bK{branch:016x};rport", self.local)),
            make_header("Max-Forwards", "70".into()),
        ];
        headers.extend(self.headers.iter().cloned().chain(more));
        headers.push(make_header("CSeq", format!("{} {method}", self.local_sequence)));
        headers.push(make_header("User-Agent", PRODUCT.into()));
        let request =
            Request { method, uri: self.target.clone(), version: Version::V2, headers: headers.into(), body: vec![] };
        let (endpoint, connection, next_hop) = (self.endpoint.clone(), self.flow.connection.clone(), self.next_hop());
        async move {
            let Ok(key) = TransactionKey::from_request(&request, TransactionRole::Client) else { return 503 };
            let mut transaction = Transaction::new_client(key, request, endpoint, Some(connection));
            transaction.destination = Some(next_hop.into());
            if !matches!(tokio::time::timeout(WRITE_LIMIT, transaction.send()).await, Ok(Ok(()))) {
                return 503;
            }
            while let Some(message) = transaction.receive().await {
                if let SipMessage::Response(response) = message
                    && response.status_code.code() >= 200
                {
                    return response.status_code.code();
                }
            }
            408
        }
    }

    /// The first route, or else the contact. Where that is a name or is out of reach, the way the caller came.
    fn next_hop(&self) -> SocketAddr {
        let Flow { source, behind_nat, .. } = self.flow;
        let named = self.first_route.as_ref().or((!behind_nat).then_some(&self.target));
        let reach = |ip: IpAddr| (ip.is_ipv4(), ip.is_loopback(), matches!(ip, IpAddr::V4(ip) if ip.is_private()));
        let address = named.and_then(|uri| socket_address(&uri.host_with_port));
        address.filter(|address| address.port() != 0 && reach(address.ip()) == reach(source.ip())).unwrap_or(source)
    }
}
