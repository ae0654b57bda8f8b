//! The SIP listener.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::IncomingCall;
use super::config::SipConfig;
use super::dialer::Dialer;
use super::stack::Stack;
use super::switchboard::{PENDING_LIMIT, Switchboard};
use super::trunk_link::TrunkStatus;
use crate::bind::{Sockets, bind, bind_tcp};
use crate::{BindError, Media};

/// Notices that wait to be read. More are dropped.
const NOTICE_QUEUE: usize = 1024;
/// Calls out that wait for the switchboard's task. One more waits for room.
const ORDER_QUEUE: usize = 64;

/// Something that whoever runs the listener may want to count or log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SipNotice {
    /// A call got 403.
    Stranger {
        /// Where it came from.
        source: SocketAddr,
        /// Why it was refused.
        cause: &'static str,
    },
    /// A trunk's state has changed.
    Trunk(TrunkStatus),
}

/// Takes SIP calls over UDP and TCP on one port and over TLS on another, and keeps its trunks registered.
///
/// Dropping it refuses new calls and lets those in progress go on; the ports are freed when the last one ends.
pub struct SipListener {
    address: SocketAddr,
    tls_address: Option<SocketAddr>,
    incoming: mpsc::Receiver<IncomingCall>,
    notices: Option<mpsc::Receiver<SipNotice>>,
    dialer: Dialer,
    closing: CancellationToken,
    switchboard: JoinHandle<()>,
}

impl SipListener {
    /// Listens on `address` for calls from this machine. Port 0 picks one that is free for both protocols.
    pub async fn bind(address: SocketAddr, media: &Media) -> Result<Self, BindError> {
        Self::open(SipConfig::new(address), media).await
    }

    /// Listens as `config` says, and begins to register. RTP uses the IP address that a call's signalling does.
    pub async fn open(mut config: SipConfig, media: &Media) -> Result<Self, BindError> {
        let Sockets { udp, tcp, address } = bind("SIP", config.address).await?;
        config.address = address;
        let mut tls = None;
        if let Some((address, identity)) = &mut config.tls {
            let listener;
            (listener, *address) = bind_tcp("SIP over TLS", *address).await?;
            tls = Some((listener, identity.0.clone()));
        }
        let tls_address = config.tls.as_ref().map(|(address, _)| *address);
        let (udp, (notifier, notices)) = (Arc::new(udp), mpsc::channel(NOTICE_QUEUE));
        let stack = Arc::new(Stack::new(config, udp.clone(), media.clone(), notifier).await);

        let (mut services, endpoint) = (JoinSet::new(), stack.endpoint.clone());
        services.spawn(stack.clone().read_udp(udp));
        services.spawn(stack.clone().accept(tcp, None));
        if let Some((listener, acceptor)) = tls {
            services.spawn(stack.clone().accept(listener, Some(acceptor)));
        }
        services.spawn(async move { endpoint.process_timer().await });

        let ((offers, incoming), (orders, ordered)) = (mpsc::channel(PENDING_LIMIT), mpsc::channel(ORDER_QUEUE));
        Ok(Self {
            address,
            tls_address,
            incoming,
            notices: Some(notices),
            dialer: Dialer { stack: Arc::downgrade(&stack), orders },
            closing: stack.closing.clone(),
            switchboard: tokio::spawn(Switchboard::new(stack, offers).run(ordered, services)),
        })
    }

    /// The address that it listens on for UDP and TCP.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The address that it listens on for TLS.
    pub fn tls_addr(&self) -> Option<SocketAddr> {
        self.tls_address
    }

    /// What places calls from it.
    pub fn dialer(&self) -> Dialer {
        self.dialer.clone()
    }

    /// From now on OPTIONS gets 503 whenever `takes_calls` says no, so that a balancer sends calls elsewhere. It must
    /// not block. Only the first one that is given counts.
    pub fn answer_probes_by(&self, takes_calls: impl Fn() -> bool + Send + Sync + 'static) {
        if let Some(stack) = self.dialer.stack.upgrade() {
            let _ = stack.takes_calls.set(Box::new(takes_calls));
        }
    }

    /// Its notices since it was opened. Only the first call gives them.
    pub fn take_notices(&mut self) -> Option<mpsc::Receiver<SipNotice>> {
        self.notices.take()
    }

    /// The next call from someone who may make one. It is safe to cancel.
    pub async fn accept(&mut self) -> Option<IncomingCall> {
        self.incoming.recv().await
    }

    /// Takes its registrations back, so that no more calls come by them. Calls go on, and can still be placed.
    pub fn leave_trunks(&self) {
        self.dialer.stack.upgrade().inspect(|stack| stack.leaving.cancel());
    }

    /// Hangs up every call and leaves every trunk, waits up to `patience` for the answers, and frees the ports.
    pub async fn close(self, patience: Duration) {
        let Self { incoming, closing, mut switchboard, .. } = self;
        closing.cancel();
        drop(incoming);
        if tokio::time::timeout(patience, &mut switchboard).await.is_err() {
            switchboard.abort();
            let _ = switchboard.await;
        }
    }
}
