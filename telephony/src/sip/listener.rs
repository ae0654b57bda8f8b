//! The SIP listener, and the task that routes each request to its call.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Method, Request};
use rsipstack::transaction::TransactionReceiver;
use rsipstack::transaction::endpoint::{Endpoint, EndpointInner};
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::transport_layer::DomainResolver;
use rsipstack::transport::{SipAddr, TransportLayer};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::call::{self, Surroundings};
use super::reply::{PRODUCT, Reply, local_tag};
use super::screen::{source_of, to_tag};
use super::transport::Intake;
use super::{IncomingCall, Refusal};
use crate::bind::{Sockets, bind};
use crate::{BindError, Media};

/// Calls that are neither answered nor refused yet. One more gets 503.
const PENDING_LIMIT: usize = 256;
/// Requests that wait for one call to get to them. One more gets 503.
const REQUEST_QUEUE: usize = 64;

/// Takes SIP calls over UDP and TCP on one port.
///
/// Dropping it refuses new calls and lets those in progress go on; the port is freed when the last one ends.
pub struct SipListener {
    address: SocketAddr,
    incoming: mpsc::Receiver<IncomingCall>,
    closing: CancellationToken,
    switchboard: JoinHandle<()>,
}

impl SipListener {
    /// Listens on `address`. Port 0 picks one that is free for both protocols. RTP uses the same IP address.
    pub async fn bind(address: SocketAddr, media: &Media) -> Result<Self, BindError> {
        let Sockets { udp, tcp, address } = bind("SIP", address).await?;
        let closing = CancellationToken::new();
        let layer = TransportLayer::new_with_domain_resolver(CancellationToken::new(), Box::new(NoLookups));
        let unused = CancellationToken::new();
        let endpoint = EndpointInner::new(PRODUCT.into(), layer, unused, None, vec![], None, None, None, None);
        let requests = Endpoint { inner: endpoint.clone() }.incoming_transactions().expect("they are taken only here");

        let intake = Intake { endpoint: endpoint.clone(), media: media.clone(), address };
        let mut services = JoinSet::new();
        services.spawn(intake.clone().read_udp(udp));
        services.spawn(intake.accept_tcp(tcp));
        services.spawn(async move { endpoint.process_timer().await });

        let (offers, incoming) = mpsc::channel(PENDING_LIMIT);
        let switchboard = Switchboard {
            surroundings: Surroundings { media: media.clone(), address, closing: closing.clone() },
            offers,
            pending: Arc::new(Semaphore::new(PENDING_LIMIT)),
            dialogs: HashMap::new(),
            calls: JoinSet::new(),
            refusals: JoinSet::new(),
        };
        Ok(Self { address, incoming, closing, switchboard: tokio::spawn(switchboard.run(requests, services)) })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The next call. It is safe to cancel.
    pub async fn accept(&mut self) -> Option<IncomingCall> {
        self.incoming.recv().await
    }

    /// Hangs up every call, waits up to `patience` for the BYEs to be answered, and frees the port.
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

/// Every message goes to an address that we already have, so a name in a caller's header causes no DNS query.
struct NoLookups;

#[async_trait::async_trait]
impl DomainResolver for NoLookups {
    async fn resolve(&self, target: &SipAddr) -> rsipstack::Result<SipAddr> {
        Err(rsipstack::Error::DnsResolutionError(target.to_string()))
    }
}

/// The Call-ID, the caller's tag and ours.
type DialogKey = (String, String, String);

fn dialog_key(request: &Request) -> DialogKey {
    let from_tag = request.from_header().and_then(|from| from.tag()).ok().flatten().unwrap_or_default();
    let our_tag = to_tag(request).unwrap_or_else(|| local_tag(request));
    (request.header_value("Call-ID").unwrap_or_default(), from_tag.0, our_tag)
}

struct Switchboard {
    surroundings: Surroundings,
    offers: mpsc::Sender<IncomingCall>,
    pending: Arc<Semaphore>,
    dialogs: HashMap<DialogKey, mpsc::Sender<Transaction>>,
    /// Each gives back its dialog's key, and a refused INVITE that still waits for its ACK.
    calls: JoinSet<(DialogKey, Option<Transaction>)>,
    refusals: JoinSet<()>,
}

impl Switchboard {
    async fn run(mut self, mut requests: TransactionReceiver, mut services: JoinSet<()>) {
        while !(self.offers.is_closed() && self.calls.is_empty()) {
            tokio::select! {
                Some(transaction) = requests.recv() => self.route(transaction),
                Some(ended) = self.calls.join_next() => match ended {
                    Ok((key, refused)) => {
                        self.dialogs.remove(&key);
                        if let Some(mut invite) = refused {
                            self.refusals.spawn(async move { _ = call::acknowledgement(&mut invite).await });
                        }
                    }
                    Err(_) => self.dialogs.retain(|_, call| !call.is_closed()),
                },
                Some(_) = self.refusals.join_next() => {}
                () = self.offers.closed(), if !self.offers.is_closed() => {}
            }
        }
        self.refusals.shutdown().await;
        services.shutdown().await;
    }

    fn route(&mut self, transaction: Transaction) {
        let key = dialog_key(&transaction.original);
        match (self.dialogs.get(&key), to_tag(&transaction.original)) {
            (Some(call), Some(_)) => match call.try_send(transaction) {
                Ok(()) => {}
                Err(mpsc::error::TrySendError::Full(transaction)) => self.refuse(transaction, Reply::busy()),
                Err(mpsc::error::TrySendError::Closed(transaction)) => self.refuse(transaction, Reply::new(481)),
            },
            (None, Some(_)) => self.refuse(transaction, Reply::new(481)),
            // RFC 3261 §8.2.2.2: the same INVITE has reached us by a second path.
            (Some(_), None) => self.refuse(transaction, Reply::new(482)),
            (None, None) => self.begin_call(key, transaction),
        }
    }

    fn begin_call(&mut self, key: DialogKey, invite: Transaction) {
        let Some(source) = source_of(&invite.original) else { return self.refuse(invite, Reply::new(400)) };
        let (pending, offer) = match (self.pending.clone().try_acquire_owned(), self.offers.clone().try_reserve_owned())
        {
            (Ok(pending), Ok(offer)) => (pending, offer),
            _ if self.offers.is_closed() => return self.refuse(invite, Refusal::NotReady.reply()),
            _ => {
                self.surroundings.media.tally().over_limit.add(1);
                return self.refuse(invite, Refusal::Busy.reply());
            }
        };
        let (incoming, decision) = IncomingCall::new(&invite.original, source);
        offer.send(incoming);
        let (sender, requests) = mpsc::channel(REQUEST_QUEUE);
        self.dialogs.insert(key.clone(), sender);
        let call = call::run(self.surroundings.clone(), invite, decision, pending, requests);
        self.calls.spawn(async move { (key, call.await) });
    }

    fn refuse(&mut self, mut transaction: Transaction, reply: Reply) {
        self.refusals.spawn(async move {
            if reply.send(&mut transaction).await && transaction.original.method == Method::Invite {
                call::acknowledgement(&mut transaction).await;
            }
        });
    }
}
