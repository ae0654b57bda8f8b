//! One call, from its INVITE to its BYE.

use std::net::SocketAddr;
use std::time::Duration;

use antiphon_audio::{EndCause, LineEvent};
use rsipstack::sip::{Method, Request, SipMessage};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::dialog::Dialog;
use super::incoming::Decision;
use super::info::{self, InfoError};
use super::liveness::Verdict;
use super::media_leg::{MediaLeg, Ports};
use super::reply::Reply;
use super::screen::{content_type, offer_in};
use super::sdp::{Local, Remote};
use super::{AnswerError, Refusal};
use crate::Media;

/// A call that is neither answered nor refused in this time gets 480.
const RINGING_LIMIT: Duration = Duration::from_secs(60);
/// A little over the 64·T1 after which a transaction gives up by itself.
const TRANSACTION_TIME: Duration = Duration::from_secs(33);
/// Responses to INVITEs in one call that may wait for their ACKs. One more INVITE gets 500.
const UNACKNOWLEDGED_LIMIT: usize = 8;

/// What a call needs from its listener.
#[derive(Clone)]
pub(super) struct Surroundings {
    pub media: Media,
    pub address: SocketAddr,
    pub closing: CancellationToken,
}

/// Repeats the final response to an INVITE until its ACK comes, or for 32 s.
pub(super) async fn acknowledgement(invite: &mut Transaction) -> Option<Request> {
    timeout(TRANSACTION_TIME, next(invite, Method::Ack)).await.ok()?
}

async fn next(invite: &mut Transaction, method: Method) -> Option<Request> {
    loop {
        match invite.receive().await? {
            SipMessage::Request(request) if request.method == method => return Some(request),
            _ => {}
        }
    }
}

/// Runs the call to its end. An INVITE that was refused is given back, since it still waits for its ACK.
pub(super) async fn run(
    surroundings: Surroundings,
    mut invite: Transaction,
    decision: oneshot::Receiver<Decision>,
    pending: OwnedSemaphorePermit,
    requests: mpsc::Receiver<Transaction>,
) -> Option<Transaction> {
    let Surroundings { media, address, closing } = surroundings;
    let give_up = Instant::now() + RINGING_LIMIT;
    Reply::new(100).send(&mut invite).await;
    let decision = tokio::select! {
        biased;
        _ = next(&mut invite, Method::Cancel) => Err(Reply::new(487)),
        () = closing.cancelled() => Err(Refusal::NotReady.reply()),
        decision = decision => decision.map_err(|_| Refusal::NotReady.reply()),
        () = sleep_until(give_up) => Err(Reply::new(480)),
    };
    drop(pending);
    let answered = match decision {
        Ok(Decision::Answer(answered)) => answered,
        Ok(Decision::Reject(refusal, _sent)) => return refuse(invite, refusal.reply()).await,
        Err(reply) => return refuse(invite, reply).await,
    };
    let (Some(dialog), Ok(offer)) = (Dialog::new(&invite, address), offer_in(&invite.original)) else {
        return refuse(invite, Reply::new(400)).await;
    };
    let ports = match Ports::open(address.ip()).await {
        Ok(ports) => ports,
        Err(error) => {
            let _ = answered.send(Err(AnswerError::NoMediaPort(error)));
            return refuse(invite, Refusal::Busy.reply()).await;
        }
    };

    let sdp = Local::new(SocketAddr::new(dialog.local_ip(), ports.number));
    let mut call = Call { dialog, sdp, requests, acks: JoinSet::new(), offering: false };
    let late_offer = offer.is_none();
    let sdp = match &offer {
        Some(offer) => call.sdp.answer(offer),
        None => call.sdp.offer(None),
    };
    if !call.dialog.acceptance().with_sdp(sdp).send(&mut invite).await {
        return None;
    }
    let remote = if late_offer {
        acknowledgement(&mut invite).await.and_then(|ack| Remote::parse(&ack.body).ok())
    } else {
        call.await_ack(invite, Awaited::Confirmation);
        offer
    };
    let Some(remote) = remote else {
        let _ = answered.send(Err(AnswerError::NoAgreement));
        call.say_bye().await;
        return None;
    };

    let (mut leg, line) = MediaLeg::start(&media, ports, remote);
    if late_offer {
        // RFC 3264 §5.1: the far end sends with the payload types of our offer.
        leg.accept(Local::formats());
    }
    // A line that nobody takes is dropped, which hangs up.
    let _ = answered.send(Ok(line));
    let cause = call.converse(&mut leg, &closing).await;
    leg.end(cause);
    if cause != EndCause::CallerHungUp {
        call.say_bye().await;
    }
    call.requests.close();
    while let Some(mut transaction) = call.requests.recv().await {
        Reply::new(481).send(&mut transaction).await;
    }
    None
}

async fn refuse(mut invite: Transaction, reply: Reply) -> Option<Transaction> {
    reply.send(&mut invite).await.then_some(invite)
}

/// What an ACK means to the call.
#[derive(Clone, Copy)]
enum Awaited {
    /// The call cannot go on without it.
    Confirmation,
    /// It carries the answer to our offer.
    Answer,
    /// It only ends the repeats of a refusal.
    Receipt,
}

struct Call {
    dialog: Dialog,
    sdp: Local,
    requests: mpsc::Receiver<Transaction>,
    acks: JoinSet<(Awaited, Option<Request>)>,
    /// An offer of ours has no answer yet.
    offering: bool,
}

impl Call {
    fn await_ack(&mut self, mut invite: Transaction, awaited: Awaited) {
        self.acks.spawn(async move { (awaited, acknowledgement(&mut invite).await) });
    }

    async fn converse(&mut self, leg: &mut MediaLeg, closing: &CancellationToken) -> EndCause {
        let line = leg.line().clone();
        let mut probes = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                Some(Ok(ack)) = self.acks.join_next() => match ack {
                    (Awaited::Receipt, _) | (Awaited::Confirmation, Some(_)) => {}
                    (_, None) => return EndCause::TransportFailed,
                    (Awaited::Answer, Some(ack)) => {
                        self.offering = false;
                        match Remote::parse(&ack.body) {
                            Ok(remote) => leg.update(remote),
                            // Some phones refresh a session with no SDP either way.
                            Err(_) if ack.body.is_empty() => {}
                            Err(_) => return EndCause::TransportFailed,
                        }
                    }
                },
                Some(transaction) = self.requests.recv() => {
                    if self.serve(transaction, leg).await == Some(Method::Bye) {
                        return EndCause::CallerHungUp;
                    }
                }
                () = line.hang_up_asked() => return EndCause::AgentHungUp,
                () = closing.cancelled() => return EndCause::AgentHungUp,
                Some(Ok(status)) = probes.join_next() => match status {
                    // RFC 3261 §12.2.1.2: the far end has forgotten the call.
                    Ok(481) => return EndCause::MediaTimeout,
                    Ok(408 | 503) | Err(_) => {}
                    Ok(_) => leg.saw_signalling(),
                },
                verdict = leg.carry() => match verdict {
                    Verdict::Probe(wait) => _ = probes.spawn(timeout(wait, self.dialog.request(Method::Options))),
                    Verdict::Gone => return EndCause::MediaTimeout,
                },
            }
        }
    }

    /// Answers a request in the dialog, and gives its method if it was accepted.
    async fn serve(&mut self, mut transaction: Transaction, leg: &mut MediaLeg) -> Option<Method> {
        let request = &transaction.original;
        let method = request.method;
        let crowded = self.acks.len() >= UNACKNOWLEDGED_LIMIT;
        leg.saw_signalling();
        let reply = match method {
            _ if !self.dialog.admit(&transaction) => Reply::new(500).because("CSeq is out of order"),
            Method::Invite if crowded => Reply::new(500).with("Retry-After", "2"),
            Method::Invite | Method::Update => self.renegotiate(request, leg),
            Method::Info => Self::press_key(request, leg),
            Method::Options => Reply::capabilities(),
            _ => Reply::new(200),
        };
        let accepted = reply.status == 200;
        let awaited = match accepted {
            true if request.body.is_empty() => Awaited::Answer,
            true => Awaited::Confirmation,
            false => Awaited::Receipt,
        };
        if reply.send(&mut transaction).await && method == Method::Invite && !crowded {
            self.await_ack(transaction, awaited);
        }
        accepted.then_some(method)
    }

    fn renegotiate(&mut self, request: &Request, leg: &mut MediaLeg) -> Reply {
        let sdp = match offer_in(request) {
            Err(refusal) => return refusal,
            Ok(None) if request.method == Method::Update => return self.dialog.acceptance(),
            // RFC 3261 §14.2: one offer at a time.
            Ok(_) if self.offering => return Reply::new(491),
            Ok(None) => {
                self.offering = true;
                self.sdp.offer(Some(leg.remote()))
            }
            Ok(Some(offer)) => {
                leg.update(offer);
                self.sdp.answer(leg.remote())
            }
        };
        self.dialog.acceptance().with_sdp(sdp)
    }

    fn press_key(request: &Request, leg: &MediaLeg) -> Reply {
        match info::key(&content_type(request), &request.body) {
            Ok(key) => key.into_iter().for_each(|key| leg.line().report(LineEvent::Key(key))),
            // An empty INFO is a keep-alive.
            Err(_) if request.body.is_empty() => {}
            Err(InfoError::UnknownType) => return Reply::new(415).with("Accept", info::CONTENT_TYPES),
            Err(InfoError::NoKey) => return Reply::new(400).because("the body names no key"),
        }
        Reply::new(200)
    }

    /// Sends BYE and waits for its answer, unless the caller's own BYE crosses it.
    async fn say_bye(&mut self) {
        let (bye, acks) = (self.dialog.request(Method::Bye), &mut self.acks);
        let ours = async {
            // RFC 3261 §15: not before our 200 is acknowledged.
            while acks.join_next().await.is_some() {}
            let _ = timeout(TRANSACTION_TIME, bye).await;
        };
        let theirs = async {
            while let Some(mut transaction) = self.requests.recv().await {
                let is_bye = transaction.original.method == Method::Bye;
                Reply::new(if is_bye { 200 } else { 481 }).send(&mut transaction).await;
                if is_bye {
                    break;
                }
            }
        };
        tokio::select! {
            () = ours => {}
            () = theirs => {}
        }
    }
}
