//! A call that has been answered: the requests in its dialog, either way.

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use antiphon_audio::{EndCause, LineEvent, TransferError};
use futures_util::FutureExt;
use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Method, Request, Response};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};

use super::call::acknowledgement;
use super::dialog::Dialog;
use super::info::{self, InfoError};
use super::liveness::Verdict;
use super::media_leg::MediaLeg;
use super::reply::Reply;
use super::request::{Unanswered, status_of};
use super::screen::content_type;
use super::sdp::Local;
use super::session_timer::{Due, SessionTimer};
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
    pub offering: bool,
    pub timer: SessionTimer,
    pub refreshes: JoinSet<(Method, Result<Response, Unanswered>)>,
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
            timer: SessionTimer::default(),
            refreshes: JoinSet::new(),
            transfer: Transfer::default(),
            left: false,
        }
    }

    /// The 200 for an INVITE or an UPDATE, each of which also refreshes the session.
    pub fn acceptance(&mut self, request: &Request) -> Reply {
        self.timer.accept(Instant::now(), request, self.dialog.acceptance())
    }

    pub fn await_ack(&mut self, mut invite: Transaction, awaited: Awaited) {
        self.acks.spawn(async move { (awaited, acknowledgement(&mut invite).await) });
    }

    /// Carries the call until it ends. `hand_over` gives the line away, once it is known whether it can transfer.
    pub async fn converse(&mut self, leg: &mut MediaLeg, hand_over: impl FnOnce()) -> EndCause {
        // After a panic the dialog is still there to send its BYE.
        AssertUnwindSafe(self.carry(leg, hand_over)).catch_unwind().await.unwrap_or(EndCause::Panicked)
    }

    async fn carry(&mut self, leg: &mut MediaLeg, hand_over: impl FnOnce()) -> EndCause {
        let (line, closing) = (leg.line().clone(), self.dialog.stack.closing.clone());
        let mut targets = self.dialog.allows_refer.then(|| line.take_transfers());
        hand_over();
        let (mut probes, mut refers) = (JoinSet::new(), JoinSet::new());
        loop {
            let transfer_due = self.transfer.deadline();
            let session_due = self.timer.deadline();
            tokio::select! {
                biased;
                Some(Ok(ack)) = self.acks.join_next() => match ack {
                    (Awaited::Receipt, _) | (Awaited::Confirmation, Some(_)) => {}
                    (_, None) => return EndCause::TransportFailed,
                    (Awaited::Answer, Some(ack)) => {
                        self.offering = false;
                        if let Err(cause) = self.take_answer(&ack.body, leg) {
                            return cause;
                        }
                    }
                },
                Some(Ok((method, outcome))) = self.refreshes.join_next() => {
                    if let Err(cause) = self.refreshed(method, &outcome, leg) {
                        return cause;
                    }
                }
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
                () = sleep_until(session_due.unwrap_or_else(Instant::now).into()), if session_due.is_some() => {
                    match self.timer.poll(Instant::now()) {
                        Some(Due::Expiry) => return EndCause::MediaTimeout,
                        Some(Due::Refresh) => self.refresh(leg),
                        None => {}
                    }
                }
                Some(Ok(status)) = probes.join_next() => match status {
                    // RFC 3261 §12.2.1.2: the far end has forgotten the call.
                    Ok(481) => return EndCause::MediaTimeout,
                    Ok(408 | 503) | Err(_) => {}
                    Ok(_) => leg.saw_signalling(),
                },
                verdict = leg.carry() => match verdict {
                    Verdict::Probe(wait) => {
                        let (_, outcome) = self.dialog.send(self.dialog.draft(Method::Options));
                        probes.spawn(timeout(wait, async { status_of(&outcome.await) }));
                    }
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
        let reply = match (self.dialog.admit(&transaction), method) {
            (Err(refusal), _) => refusal,
            (_, Method::Invite) if crowded => Reply::new(500).with("Retry-After", "2"),
            (_, Method::Invite | Method::Update) => self.renegotiate(request, leg),
            (_, Method::Info) => Self::press_key(request, leg),
            (_, Method::Notify) => self.take_news(request, leg),
            (_, Method::Options) => Reply::capabilities(),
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
        let Some((id, outcome)) = self.dialog.draft_refer(target).map(|refer| self.dialog.send(refer)) else {
            return report_failure(leg, Some(TransferError::BadTarget));
        };
        self.transfer.begin(Instant::now(), id);
        refers.spawn(async move { (id, status_of(&outcome.await)) });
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
        let (bye, acks) = (self.dialog.send(self.dialog.draft(Method::Bye)).1, &mut self.acks);
        let ours = async {
            // RFC 3261 §15: not before our 200 is acknowledged.
            while acks.join_next().await.is_some() {}
            let _ = bye.await;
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
