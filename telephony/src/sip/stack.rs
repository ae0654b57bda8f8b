//! What a listener's calls and trunks share: its sockets, its transaction layer, and who it is to each peer.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rsipstack::sip::{Request, Transport};
use rsipstack::transaction::endpoint::{EndpointInner, EndpointInnerRef, EndpointOption};
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::transport_layer::DomainResolver;
use rsipstack::transport::udp::{UdpConnection, UdpInner};
use rsipstack::transport::{SipAddr, SipConnection, TransportLayer};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::dialled_user;
use super::config::SipConfig;
use super::dns::Dns;
use super::flow::{Flow, Stream};
use super::gate::Gate;
use super::listener::SipNotice;
use super::reply::PRODUCT;
use super::screen::source_of;
use super::trunk_link::TrunkLink;
use crate::Media;
use crate::bind::address_towards;

/// Over any time for which a call out may ring, which is ended by CANCEL and not by its transaction.
const TIMER_C: Duration = Duration::from_secs(3600);

pub(super) struct Stack {
    /// Its addresses are the bound ones.
    pub config: SipConfig,
    pub media: Media,
    pub endpoint: EndpointInnerRef,
    pub dns: Dns,
    pub gate: Mutex<Gate>,
    pub trunks: Vec<TrunkLink>,
    /// The open connections.
    pub streams: Mutex<HashMap<(Transport, SocketAddr), Flow>>,
    /// Whether a new call would be taken.
    pub takes_calls: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
    /// Trunks are to be left. Calls go on.
    pub leaving: CancellationToken,
    /// Calls are to be hung up.
    pub closing: CancellationToken,
    /// Nothing is left to say: connections are to send what they hold and close.
    pub stopped: CancellationToken,
    /// Connections, and the ACKs that are being repeated. All end soon after `stopped`.
    pub tasks: TaskTracker,
    udp: SipConnection,
    notices: mpsc::Sender<SipNotice>,
}

impl Stack {
    pub async fn new(config: SipConfig, udp: Arc<UdpSocket>, media: Media, notices: mpsc::Sender<SipNotice>) -> Self {
        let layer = TransportLayer::new_with_domain_resolver(CancellationToken::new(), Box::new(NoLookups));
        // rsipstack's own ACK would look the far end's names up, and could not pass a NAT.
        let options = EndpointOption { auto_ack_2xx: false, timerc: TIMER_C, ..EndpointOption::default() };
        let unused = CancellationToken::new();
        let udp = UdpInner { conn: udp, addr: SipAddr::new(Transport::Udp, config.address.into()) };
        Self {
            media,
            endpoint: EndpointInner::new(PRODUCT.into(), layer, unused, None, vec![], Some(options), None, None, None),
            dns: Dns::new(config.name_servers.clone()),
            gate: Mutex::new(Gate::new(Instant::now(), config.allowed.clone(), config.logins.clone())),
            trunks: config.trunks.iter().cloned().map(TrunkLink::new).collect(),
            streams: Mutex::default(),
            takes_calls: OnceLock::new(),
            leaving: CancellationToken::new(),
            closing: CancellationToken::new(),
            stopped: CancellationToken::new(),
            tasks: TaskTracker::new(),
            udp: SipConnection::Udp(UdpConnection::attach(udp, None, None).await),
            notices,
            config,
        }
    }

    pub fn notify(&self, notice: SipNotice) {
        let _ = self.notices.try_send(notice);
    }

    pub fn datagrams_to(&self, peer: SocketAddr) -> Flow {
        Flow { transport: Transport::Udp, peer, connection: self.udp.clone(), stream: None }
    }

    /// The way by which a request came.
    pub fn flow_of(&self, transaction: &Transaction) -> Option<Flow> {
        let (connection, peer) = (transaction.connection.clone()?, source_of(&transaction.original)?);
        let transport = connection.get_addr().r#type?;
        if transport == Transport::Udp {
            return Some(self.datagrams_to(peer));
        }
        Some(self.streams.lock().get(&(transport, peer)).cloned().unwrap_or_else(|| {
            let gone = Flow { transport, peer, connection, stream: Some(Arc::new(Stream::default())) };
            gone.close();
            gone
        }))
    }

    /// The trunk that a request came from: by the contact that only it was given, or else by its address.
    pub fn trunk_of(&self, request: &Request, flow: &Flow) -> Option<&TrunkLink> {
        self.trunks_of(request, flow).first().copied()
    }

    /// The trunks that a request may have come by. They are several when accounts at one carrier cannot be told apart.
    pub fn trunks_of(&self, request: &Request, flow: &Flow) -> Vec<&TrunkLink> {
        let at_this_address = || self.trunks.iter().filter(|link| link.leads_to(flow));
        (self.trunks.iter().find(|link| link.is_named_in(&request.uri)))
            .or_else(|| at_this_address().find(|link| link.trunk.user() == Some(&dialled_user(request))))
            .map_or_else(|| at_this_address().collect(), |link| vec![link])
    }

    /// Our socket on this flow. A call's audio is bound to its IP address too.
    pub fn bound(&self, flow: &Flow) -> SocketAddr {
        match (flow.dialled(), &self.config.tls) {
            (Some(dialled), _) => dialled.local,
            (None, Some((address, _))) if flow.transport == Transport::Tls => *address,
            _ => self.config.address,
        }
    }

    /// The address that this peer is told to send to.
    pub fn announced(&self, flow: &Flow) -> SocketAddr {
        let (bound, peer) = (self.bound(flow), flow.peer.ip());
        let is_outside = !self.config.local_networks.iter().any(|network| network.contains(&peer));
        let public = self.config.public_address.filter(|public| is_outside && public.is_ipv4() == peer.is_ipv4());
        SocketAddr::new(public.unwrap_or_else(|| address_towards(bound.ip(), flow.destination())), bound.port())
    }

    /// The same for `Via` and `Contact`, where what a registrar has seen of us counts for more.
    pub fn signalling_address(&self, flow: &Flow) -> SocketAddr {
        self.trunks.iter().find_map(|link| link.sees_us_on(flow)).unwrap_or_else(|| self.announced(flow))
    }

    /// Our URI on this flow. RFC 3261 §8.1.1.8: it is `sips:` in a dialog whose request URI was.
    pub fn contact(&self, flow: &Flow, user: &str, sips: bool) -> String {
        let address = self.signalling_address(flow);
        match flow.transport {
            Transport::Udp => format!("sip:{user}@{address}"),
            Transport::Tls if sips => format!("sips:{user}@{address}"),
            other => format!("sip:{user}@{address};transport={}", other.to_string().to_ascii_lowercase()),
        }
    }
}

/// Every message goes to an address that we already have, so a name in a caller's header causes no DNS query.
struct NoLookups;

#[async_trait::async_trait]
impl DomainResolver for NoLookups {
    async fn resolve(&self, target: &SipAddr) -> rsipstack::Result<SipAddr> {
        Err(rsipstack::Error::DnsResolutionError(target.to_string()))
    }
}
