//! One call, from its INVITE to its BYE.

use std::net::SocketAddr;
use std::time::Duration;

use rsipstack::sip::{Method, Request, SipMessage};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::dialog::Dialog;
use super::established::{Awaited, Established};
use super::incoming::Decision;
use super::media_leg::{MediaLeg, Ports};
use super::reply::Reply;
use super::screen::offer_in;
use super::sdp::{Local, Remote};
use super::{AnswerError, Refusal};
use crate::Media;

/// A call that is neither answered nor refused in this time gets 480.
const RINGING_LIMIT: Duration = Duration::from_secs(60);
/// A little over the 64·T1 after which a transaction gives up by itself.
pub(super) const TRANSACTION_TIME: Duration = Duration::from_secs(33);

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
    let mut call = Established::new(dialog, sdp, requests);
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
        call.close().await;
        return None;
    };

    let (mut leg, line) = MediaLeg::start(&media, ports, remote);
    if late_offer {
        // RFC 3264 §5.1: the far end sends with the payload types of our offer.
        leg.accept(Local::formats());
    }
    let targets = call.dialog.allows_refer.then(|| leg.line().take_transfers());
    // A line that nobody takes is dropped, which hangs up.
    let _ = answered.send(Ok(line));
    let cause = call.converse(&mut leg, targets, &closing).await;
    leg.end(cause);
    call.close().await;
    None
}

async fn refuse(mut invite: Transaction, reply: Reply) -> Option<Transaction> {
    reply.send(&mut invite).await.then_some(invite)
}
