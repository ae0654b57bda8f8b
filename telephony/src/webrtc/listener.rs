//! The WebRTC listener, and what its user holds of a call.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use antiphon_audio::Line;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::offer::{Negotiated, OfferError, negotiate};
use super::peer::Peer;
use super::port::Port;
use super::session::Session;
use crate::bind::{Sockets, bind};
use crate::{BindError, Media};

/// Offers that are answered and not yet connected. One more gets [`OfferError::Busy`].
const PENDING_LIMIT: usize = 256;
/// Five seconds of packets that wait for their call. More are dropped.
const DELIVERY_QUEUE: usize = 256;
/// Notices that wait for the data channel. More are dropped.
const NOTICE_QUEUE: usize = 512;
const ADDRESS_LIMIT: usize = 8;

/// Takes calls from browsers, all on one port number, over UDP and TCP. Clones share it.
///
/// Dropping it lets the calls in progress go on; the port is freed when the last one ends.
#[derive(Clone)]
pub struct WebRtcListener(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    /// Where browsers are told to find us. Never empty.
    advertised: Vec<SocketAddr>,
    media: Media,
    port: Port,
    pending: Arc<Semaphore>,
    closing: CancellationToken,
    /// Each session holds a receiver.
    sessions: watch::Sender<()>,
    _readers: JoinSet<()>,
}

/// An offer that was accepted.
pub struct Answered {
    /// The answer, with all of its candidates.
    pub sdp: String,
    /// The call's data channel, and a way to end it.
    pub session: WebRtcSession,
    /// Gives the line once the browser has connected.
    pub connected: Connecting,
}

/// Resolves to the line, or to `None` if the browser has not connected by the media timeout.
/// Dropping it before then abandons the call.
pub struct Connecting(oneshot::Receiver<Line>);

impl Future for Connecting {
    type Output = Option<Line>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(Result::ok)
    }
}

/// A handle on one browser's call. Clones share it, and dropping them does not end the call.
#[derive(Clone)]
pub struct WebRtcSession {
    notices: mpsc::Sender<String>,
    caller_left: CancellationToken,
}

impl WebRtcSession {
    /// Sends text of up to 64 KiB on the first data channel that the browser opens.
    ///
    /// Up to 512 messages wait for the channel, and more are dropped. After the agent hangs up, messages still go out
    /// for one second, or until every handle is dropped.
    pub fn notify(&self, message: String) {
        let _ = self.notices.try_send(message);
    }

    /// Ends the call as if the caller had hung up.
    pub fn close(&self) {
        self.caller_left.cancel();
    }
}

impl WebRtcListener {
    /// Listens on `address`. Port 0 picks one that is free for both protocols.
    ///
    /// Browsers are given `public_address` if there is one, and otherwise the address that is listened on: for
    /// `0.0.0.0` or `::`, those of the machine's interfaces.
    pub async fn bind(address: SocketAddr, public_address: Option<IpAddr>, media: &Media) -> Result<Self, BindError> {
        let Sockets { udp, tcp, address } = bind("WebRTC", address).await?;
        let (port, mut readers) = (Port::new(media), JoinSet::new());
        readers.spawn(port.clone().read_udp(udp));
        readers.spawn(port.clone().accept_tcp(tcp));
        let hosts = public_address.map_or_else(|| own_addresses(address.ip()), |public| vec![public]);
        Ok(Self(Arc::new(Shared {
            address,
            advertised: hosts.into_iter().map(|ip| SocketAddr::new(ip, address.port())).collect(),
            media: media.clone(),
            port,
            pending: Arc::new(Semaphore::new(PENDING_LIMIT)),
            closing: CancellationToken::new(),
            sessions: watch::Sender::new(()),
            _readers: readers,
        })))
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.0.address
    }

    /// Answers a browser's SDP offer, which need have no candidates.
    pub async fn answer(&self, offer: &str) -> Result<Answered, OfferError> {
        let Ok(pending) = self.0.pending.clone().try_acquire_owned() else {
            self.0.media.tally().over_limit.add(1);
            return Err(OfferError::Busy);
        };
        let (shared, offer) = (self.0.clone(), offer.to_owned());
        // Making a certificate is slow enough to keep off the threads that carry audio.
        let negotiated = tokio::task::spawn_blocking(move || negotiate(&offer, &shared.advertised)).await;
        let Negotiated { connection, track, user, answer } =
            negotiated.map_err(|_| OfferError::Malformed("it could not be read".into()))??;

        let (deliver, deliveries) = mpsc::channel(DELIVERY_QUEUE);
        let (notify, notices) = mpsc::channel(NOTICE_QUEUE);
        let (line, connected) = oneshot::channel();
        let handle = WebRtcSession { notices: notify, caller_left: CancellationToken::new() };
        let peer = Peer::new(connection, track, self.0.advertised[0], self.0.port.register(user, deliver));
        let session = Session {
            media: self.0.media.clone(),
            peer: Arc::new(Mutex::new(peer)),
            payload_type: track.payload_type,
            deliveries,
            notices,
            connecting: Some((line, pending)),
            caller_left: handle.caller_left.clone(),
            closing: self.0.closing.clone(),
        };
        let held = (self.0.clone(), self.0.sessions.subscribe());
        tokio::spawn(async move {
            session.run().await;
            drop(held);
        });
        Ok(Answered { sdp: answer, session: handle, connected: Connecting(connected) })
    }

    /// Hangs up every call, refuses further offers, and waits up to `patience` for the browsers to be told.
    pub async fn close(&self, patience: Duration) {
        self.0.pending.close();
        self.0.closing.cancel();
        let _ = tokio::time::timeout(patience, self.0.sessions.closed()).await;
    }
}

fn own_addresses(bound: IpAddr) -> Vec<IpAddr> {
    let interfaces = if bound.is_unspecified() { if_addrs::get_if_addrs().unwrap_or_default() } else { vec![] };
    let usable = interfaces.iter().filter(|interface| !interface.is_link_local()).map(|interface| interface.ip());
    let mut addresses: Vec<_> = usable.filter(|ip| ip.is_ipv4() || bound.is_ipv6()).collect();
    addresses.sort_by_key(IpAddr::is_loopback);
    addresses.truncate(ADDRESS_LIMIT);
    if addresses.is_empty() { vec![bound] } else { addresses }
}
