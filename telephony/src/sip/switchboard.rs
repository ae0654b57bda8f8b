//! The task that owns a listener's calls and trunks, and routes each request to its call.

use std::collections::HashMap;
use std::sync::Arc;

use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Method, Request};
use rsipstack::transaction::endpoint::Endpoint;
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::flow::Flow;
use super::placing::{self, Order};
use super::reply::{Reply, WRITE_LIMIT, local_tag};
use super::screen::{offer_in, to_tag};
use super::sdp::Remote;
use super::stack::Stack;
use super::{IncomingCall, Refusal, call, registration};

/// Calls that are neither answered nor refused yet. One more gets 503.
pub(super) const PENDING_LIMIT: usize = 256;
/// Requests that wait for one call to get to them. One more gets 503.
const REQUEST_QUEUE: usize = 64;

/// The Call-ID and our tag.
pub(super) type DialogKey = (String, String);

fn dialog_key(request: &Request) -> DialogKey {
    (request.header_value("Call-ID").unwrap_or_default(), to_tag(request).unwrap_or_else(|| local_tag(request)))
}

pub(super) struct Switchboard {
    stack: Arc<Stack>,
    offers: mpsc::Sender<IncomingCall>,
    pending: Arc<Semaphore>,
    dialogs: HashMap<DialogKey, mpsc::Sender<Transaction>>,
    /// Each gives back its dialog's key, and a refused INVITE that still waits for its ACK.
    calls: JoinSet<(DialogKey, Option<Transaction>)>,
    refusals: JoinSet<()>,
}

impl Switchboard {
    pub fn new(stack: Arc<Stack>, offers: mpsc::Sender<IncomingCall>) -> Self {
        let pending = Arc::new(Semaphore::new(PENDING_LIMIT));
        Self { stack, offers, pending, dialogs: HashMap::new(), calls: JoinSet::new(), refusals: JoinSet::new() }
    }

    pub async fn run(mut self, mut orders: mpsc::Receiver<Order>, mut services: JoinSet<()>) {
        let stack = self.stack.clone();
        let stop = stack.stopped.clone().drop_guard();
        let mut requests =
            Endpoint { inner: stack.endpoint.clone() }.incoming_transactions().expect("none is taken yet");
        let trunks: JoinSet<_> =
            (0..stack.trunks.len()).map(|index| registration::keep(stack.clone(), index)).collect();
        while !(self.offers.is_closed() && self.calls.is_empty()) {
            tokio::select! {
                Some(transaction) = requests.recv() => self.route(transaction),
                Some(order) = orders.recv() => self.place_call(order),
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
        drop(orders);
        stack.closing.cancel();
        trunks.join_all().await;
        self.refusals.shutdown().await;
        drop(stop);
        stack.tasks.close();
        let _ = timeout(WRITE_LIMIT, stack.tasks.wait()).await;
        services.shutdown().await;
    }

    fn route(&mut self, mut transaction: Transaction) {
        let Some(flow) = self.stack.flow_of(&transaction) else { return self.refuse(transaction, Reply::new(400)) };
        transaction.destination = Some(flow.destination().into());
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
            (None, None) => self.begin_call(key, transaction, &flow),
        }
    }

    fn begin_call(&mut self, key: DialogKey, invite: Transaction, flow: &Flow) {
        let stack = self.stack.clone();
        let trunks: Vec<_> = stack.trunks_of(&invite.original, flow).into_iter().map(|link| &link.trunk).collect();
        let encryption = trunks.first().and_then(|trunk| trunk.encryption).unwrap_or(stack.config.encryption);
        let read = |body: &[u8]| Remote::parse(body).and_then(|offer| offer.meets(encryption).map(|()| offer));
        if let Err(refusal) = offer_in(&invite.original, read) {
            return self.refuse(invite, refusal);
        }
        let (pending, offer) = match (self.pending.clone().try_acquire_owned(), self.offers.clone().try_reserve_owned())
        {
            (Ok(pending), Ok(offer)) => (pending, offer),
            _ if self.offers.is_closed() => return self.refuse(invite, Refusal::NotReady.reply()),
            _ => {
                stack.media.tally().over_limit.add(1);
                return self.refuse(invite, Refusal::Busy.reply());
            }
        };
        let (incoming, decision) = IncomingCall::new(&invite.original, flow.peer, &trunks);
        offer.send(incoming);
        let call = call::run(stack, encryption, invite, decision, pending, self.open_dialog(&key));
        self.calls.spawn(async move { (key, call.await) });
    }

    fn place_call(&mut self, order: Order) {
        let key = order.plan.key.clone();
        let call = placing::run(self.stack.clone(), order, self.open_dialog(&key));
        self.calls.spawn(async move {
            call.await;
            (key, None)
        });
    }

    fn open_dialog(&mut self, key: &DialogKey) -> mpsc::Receiver<Transaction> {
        let (sender, requests) = mpsc::channel(REQUEST_QUEUE);
        self.dialogs.insert(key.clone(), sender);
        requests
    }

    fn refuse(&mut self, mut transaction: Transaction, reply: Reply) {
        self.refusals.spawn(async move {
            if reply.send(&mut transaction).await && transaction.original.method == Method::Invite {
                call::acknowledgement(&mut transaction).await;
            }
        });
    }
}
