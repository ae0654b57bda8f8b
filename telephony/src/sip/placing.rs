//! A call out, from its INVITE to its BYE.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use antiphon_audio::Line;
use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Header, Method, Request, Response, Scheme, Transport, Uri};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::answers::{answer_repeats, credentials_in};
use super::call::TRANSACTION_TIME;
use super::config::Login;
use super::dialer::{DialError, stopping};
use super::dialog::{Dialog, OWN_USER};
use super::digest::Challenges;
use super::dns::Hop;
use super::established::Established;
use super::flow::Flow;
use super::media_leg::{MediaLeg, Ports};
use super::registration::PATIENCE_WITH_A_SPARE;
use super::request::{Draft, Sent, Sequence, Unanswered};
use super::sdp::{Encryption, Local};
use super::session_timer::SessionTimer;
use super::stack::Stack;
use super::switchboard::DialogKey;

/// How long the last server has to give any response. It is just under the transaction's own time.
const PATIENCE: Duration = Duration::from_secs(31);
/// How long the line's ending waits for our BYE to be answered, for a program that exits when it comes.
const FAREWELL: Duration = Duration::from_secs(2);
/// INVITEs to one server for one call, whatever it asks to have changed.
const MOST_TRIES: usize = 8;

pub(super) struct Plan {
    pub invite: Draft,
    pub key: DialogKey,
    pub first_hop: Uri,
    /// Its place among the stack's trunks.
    pub trunk: Option<usize>,
    pub login: Option<Login>,
    pub encryption: Encryption,
    pub g711_only: bool,
    pub ring_timeout: Duration,
}

pub(super) struct Order {
    pub plan: Plan,
    pub result: oneshot::Sender<Result<Line, DialError>>,
}

/// A call that the far end has answered and we have acknowledged.
struct Answered {
    dialog: Dialog,
    ports: Ports,
    sdp: Local,
    timer: SessionTimer,
    answer: Vec<u8>,
}

pub(super) async fn run(stack: Arc<Stack>, order: Order, requests: mpsc::Receiver<Transaction>) {
    let Order { plan, mut result } = order;
    let (abandoned, heard, sequence) = (CancellationToken::new(), AtomicBool::new(false), Sequence::default());
    let ringing = Ringing { stack: &stack, plan: &plan, abandoned, heard, sequence };
    let mut answering = pin!(ringing.ring());
    let given_up = tokio::select! {
        biased;
        outcome = &mut answering => match outcome {
            Ok(answered) => return converse(answered, requests, result).await,
            Err(error) => return drop(result.send(Err(error))),
        },
        () = sleep(plan.ring_timeout) => match ringing.heard.load(Ordering::Relaxed) {
            true => DialError::NoAnswer(ringing.name()),
            false => ringing.unreachable(Unanswered::TimedOut),
        },
        () = stack.closing.cancelled() => stopping(&ringing.name()),
        () = result.closed() => stopping(&ringing.name()),
    };
    ringing.abandoned.cancel();
    let _ = result.send(Err(given_up));
    // The answer may cross our CANCEL.
    if let Ok(Ok(answered)) = timeout(TRANSACTION_TIME, answering).await {
        Established::new(answered.dialog, answered.sdp, requests).close().await;
    }
}

async fn converse(
    answered: Answered,
    requests: mpsc::Receiver<Transaction>,
    result: oneshot::Sender<Result<Line, DialError>>,
) {
    let Answered { dialog, ports, sdp, timer, answer } = answered;
    let mut call = Established::new(dialog, sdp, requests);
    call.timer = timer;
    let remote = match call.sdp.read_answer(&answer) {
        Ok(remote) => remote,
        Err(cause) => return close(call, || _ = result.send(Err(DialError::BadAnswer(cause.to_string())))).await,
    };
    ports.discard_waiting();
    let (mut leg, line) = MediaLeg::start(&call.dialog.stack.media, ports, &call.sdp, remote);
    let cause = call.converse(&mut leg, || _ = result.send(Ok(line))).await;
    close(call, || leg.end(cause)).await;
}

/// Hangs up, and reports it when the BYE is answered or [`FAREWELL`] has passed.
async fn close(call: Established, report: impl FnOnce()) {
    let mut closing = pin!(call.close());
    let is_closed = timeout(FAREWELL, &mut closing).await.is_ok();
    report();
    if !is_closed {
        closing.await;
    }
}

struct Ringing<'a> {
    stack: &'a Arc<Stack>,
    plan: &'a Plan,
    abandoned: CancellationToken,
    /// A provisional response has come, so somebody is trying the call.
    heard: AtomicBool,
    sequence: Sequence,
}

impl Ringing<'_> {
    fn name(&self) -> String {
        self.plan.first_hop.host_with_port.to_string()
    }

    fn unreachable(&self, cause: impl ToString) -> DialError {
        DialError::Unreachable(self.name(), cause.to_string())
    }

    /// RFC 3263 §4.3: the next server is tried after silence or a 503, unless a phone may have rung.
    async fn ring(&self) -> Result<Answered, DialError> {
        let mut hops = self.stack.dns.hops(&self.plan.first_hop).await.map_err(|cause| self.unreachable(cause))?;
        self.plan.trunk.iter().for_each(|&index| self.stack.trunks[index].prefer(&mut hops));
        let mut first_error = None;
        for (index, hop) in hops.iter().enumerate() {
            let patience = if index + 1 < hops.len() { PATIENCE_WITH_A_SPARE } else { PATIENCE };
            self.heard.store(false, Ordering::Relaxed);
            match self.ring_at(hop, patience).await {
                Err(error @ DialError::Unreachable(..)) if self.heard.load(Ordering::Relaxed) => return Err(error),
                Err(error @ (DialError::Unreachable(..) | DialError::Refused(503))) => {
                    _ = first_error.get_or_insert(error)
                }
                outcome => return outcome,
            }
        }
        Err(first_error.unwrap_or_else(|| self.unreachable("it has no address")))
    }

    async fn ring_at(&self, hop: &Hop, patience: Duration) -> Result<Answered, DialError> {
        let (stack, plan) = (self.stack, self.plan);
        let flow = stack.open(hop).await.map_err(|cause| self.unreachable(cause))?;
        let ports = Ports::open(&stack.media, stack.bound(&flow).ip()).await;
        let ports = ports.map_err(|cause| self.unreachable(format_args!("no port for the audio: {cause}")))?;
        let contact = format!("<{}>", stack.contact(&flow, OWN_USER, plan.invite.uri.scheme == Some(Scheme::Sips)));
        let describe = |encryption| {
            let sdp = Local::new((stack.announced(&flow).ip(), ports.number).into(), encryption);
            if plan.g711_only { sdp.g711_only() } else { sdp }
        };
        // Over TLS the keys are safe, so SRTP is tried first even where it is not required.
        let mut hoping_for_srtp = flow.transport == Transport::Tls && plan.encryption != Encryption::Required;
        let mut sdp = describe(if hoping_for_srtp { Encryption::Required } else { plan.encryption });
        let (mut challenges, mut timer) = (Challenges::default(), SessionTimer::default());
        let mut status = 0;
        for _ in 0..MOST_TRIES {
            if self.abandoned.is_cancelled() {
                return Err(DialError::NoAnswer(self.name()));
            }
            let draft = timer.ask(plan.invite.clone()).with("Contact", &contact).with_sdp(sdp.offer(None));
            let credentials = challenges.answers(plan.login.as_ref(), Method::Invite, &draft.uri.to_string());
            let invite = draft.compose(stack, &flow, self.sequence.next(), credentials);
            let outcome = self.invite(&flow, invite.clone(), patience).await;
            let (response, answer) = outcome.map_err(|cause| self.unreachable(cause))?;
            status = response.status_code.code();
            match status {
                200..300 => {
                    timer.granted(Instant::now(), &response);
                    let dialog = Dialog::calling(stack, &flow, &invite, &response, plan.login.clone());
                    dialog.acknowledge(&response, credentials_in(&invite)).await;
                    answer_repeats(dialog.clone(), &response, Some(invite));
                    return Ok(Answered { dialog, ports, sdp, timer, answer });
                }
                401 | 407 if plan.login.is_some() && challenges.take(&response) => {}
                422 if timer.lengthen(&response) => {}
                415 | 488 | 606 if std::mem::take(&mut hoping_for_srtp) => sdp = describe(plan.encryption),
                486 | 600 => return Err(DialError::Busy(status)),
                408 | 480 | 487 => return Err(DialError::NoAnswer(self.name())),
                _ => break,
            }
        }
        Err(DialError::Refused(status))
    }

    /// Gives the final response and the SDP that goes with it, which some gateways send only with their early media.
    async fn invite(
        &self,
        flow: &Flow,
        invite: Request,
        patience: Duration,
    ) -> Result<(Response, Vec<u8>), Unanswered> {
        let mut sent = Sent::begin(self.stack, flow, invite).await?;
        // RFC 3261 §9.1: a CANCEL has to wait for a response.
        let mut response = timeout(patience, sent.response()).await.unwrap_or(Err(Unanswered::TimedOut))?;
        let cancel = cancellation(sent.request());
        let mut cancelling = pin!(async {
            self.abandoned.cancelled().await;
            if let Ok(mut sent) = Sent::begin(self.stack, flow, cancel).await {
                let _ = sent.final_response().await;
            }
            std::future::pending().await
        });
        let mut sdp = Vec::new();
        loop {
            if !response.body.is_empty() {
                sdp = response.body.clone();
            }
            if response.status_code.code() >= 200 {
                return Ok((response, sdp));
            }
            self.heard.store(true, Ordering::Relaxed);
            response = tokio::select! {
                response = sent.response() => response?,
                never = &mut cancelling => never,
            };
        }
    }
}

/// RFC 3261 §9.1.
fn cancellation(invite: &Request) -> Request {
    use Header::{CallId, From, MaxForwards, Route, To, Via};
    let is_kept = |header: &&Header| matches!(header, Via(_) | MaxForwards(_) | Route(_) | From(_) | To(_) | CallId(_));
    let number = invite.cseq_header().and_then(|cseq| cseq.seq()).unwrap_or_default();
    let headers =
        invite.headers.iter().filter(is_kept).cloned().chain([make_header("CSeq", format!("{number} CANCEL"))]);
    Request { method: Method::Cancel, headers: headers.collect::<Vec<_>>().into(), body: Vec::new(), ..invite.clone() }
}
