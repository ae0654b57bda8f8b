//! A call that has been answered: the requests in its dialog, either way.

use std::time::Instant;

use antiphon_audio::{EndCause, LineEvent, TransferError};
use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Method, Request};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::call::{TRANSACTION_TIME, acknowledgement};
use super::dialog::Dialog;
use super::info::{self, InfoError};
use super::liveness::Verdict;
use super::media_leg::MediaLeg;
use super::reply::Reply;
use super::screen::{content_type, offer_in};
use super::sdp::{Local, Remote};
use super::transfer::{News, Transfer};

/// Responses to INVITEs in one call that may wait for their ACKs. One more INVITE gets 500.
const UNACKNOWLEDGED_LIMIT: usize = 8;

/// What an ACK means to the call.
#[derive(Clone, Copy)]
pub(super) enum Awaited {
    /// The call cannot go on without it.
    Confirmation,
    /// It carries the answer to our offer.
    Answer,
    /// It only ends the repeats of a refusal.
    Receipt,
}

pub(super) struct Established {
    pub dialog: Dialog,
    pub sdp: Local,
    requests: mpsc::Receiver<Transaction>,
    acks: JoinSet<(Awaited, Option<Request>)>,
    /// An offer of ours has no answer yet.
    offering: bool,
    transfer: Transfer,
    /// The far end has sent BYE.
    left: bool,
}

fn report_failure(leg: &MediaLeg, error: Option<TransferError>) {
    error.into_iter().for_each(|error| leg.line().report(LineEvent::TransferFailed(error)));
}

impl Established {
    pub fn new(dialog: Dialog, sdp: Local, requests: mpsc::Receiver<Transaction>) -> Self {
        Self {
            dialog,
            sdp,
            requests,
            acks: JoinSet::new(),
            offering: false,
            transfer: Transfer::default(),
            left: false,
        }
    }

    pub fn await_ack(&mut self, mut invite: Transaction, awaited: Awaited) {
        self.acks.spawn(async move { (awaited, acknowledgement(&mut invite).await) });
    }

    /// `targets` are the transfers that the line asks for, if it can transfer.
    pub async fn converse(
        &mut self,
        leg: &mut MediaLeg,
        mut targets: Option<mpsc::Receiver<String>>,
        closing: &CancellationToken,
    ) -> EndCause {
        let line = leg.line().clone();
        let (mut probes, mut refers) = (JoinSet::new(), JoinSet::new());
        loop {
            let transfer_due = self.transfer.deadline();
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
                Some(Ok((id, status))) = refers.join_next() => report_failure(leg, self.transfer.answered(id, status)),
                Some(transaction) = self.requests.recv() => {
                    self.left = self.serve(transaction, leg).await == Some(Method::Bye);
                    if self.transfer.succeeded || self.left && self.transfer.is_accepted() {
                        return EndCause::Transferred;
                    } else if self.left {
                        return EndCause::CallerHungUp;
                    }
                }
                () = line.hang_up_asked() => return EndCause::AgentHungUp,
                () = closing.cancelled() => return EndCause::AgentHungUp,
                Some(target) = async { targets.as_mut()?.recv().await } => match transfer_due {
                    Some(_) => {}
                    None => self.refer(&target, &mut refers, leg),
                },
                () = sleep_until(transfer_due.unwrap_or_else(Instant::now).into()), if transfer_due.is_some() => {
                    report_failure(leg, self.transfer.expire());
                }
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
            Method::Notify => self.take_news(request, leg),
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

    fn refer(&mut self, target: &str, refers: &mut JoinSet<(u32, u16)>, leg: &MediaLeg) {
        let Some((id, status)) = self.dialog.refer(target) else {
            return report_failure(leg, Some(TransferError::BadTarget));
        };
        self.transfer.begin(Instant::now(), id);
        refers.spawn(async move { (id, timeout(TRANSACTION_TIME, status).await.unwrap_or(408)) });
    }

    fn take_news(&mut self, request: &Request, leg: &MediaLeg) -> Reply {
        let header = |name| request.header_value(name).unwrap_or_default();
        let event = request.header_value("Event").unwrap_or_else(|| header("o"));
        match News::read(&event, &header("Subscription-State"), &request.body) {
            None => return Reply::new(489).with("Allow-Events", "refer"),
            Some(_) if !self.transfer.was_asked => return Reply::new(481),
            Some(news) => report_failure(leg, self.transfer.notified(Instant::now(), news)),
        }
        Reply::new(200)
    }

    /// Hangs up, unless the far end has, and refuses the requests that are left.
    pub async fn close(mut self) {
        if !self.left {
            self.say_bye().await;
        }
        self.requests.close();
        while let Some(mut transaction) = self.requests.recv().await {
            Reply::new(481).send(&mut transaction).await;
        }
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
