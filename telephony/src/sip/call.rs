//! A call that comes in, from its INVITE to its BYE.

use std::sync::Arc;
use std::time::Duration;

use rsipstack::sip::{Method, Request, SipMessage};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::dialog::Dialog;
use super::established::{Awaited, Established};
use super::incoming::Decision;
use super::media_leg::{MediaLeg, Ports};
use super::reply::Reply;
use super::screen::offer_in;
use super::sdp::{Encryption, Local, Remote};
use super::stack::Stack;
use super::{AnswerError, Refusal};

/// A call that is neither answered nor refused in this time gets 480.
const RINGING_LIMIT: Duration = Duration::from_secs(60);
/// A little over the 64·T1 after which a transaction gives up by itself.
pub(super) const TRANSACTION_TIME: Duration = Duration::from_secs(33);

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
    stack: Arc<Stack>,
    encryption: Encryption,
    mut invite: Transaction,
    decision: oneshot::Receiver<Decision>,
    pending: OwnedSemaphorePermit,
    requests: mpsc::Receiver<Transaction>,
) -> Option<Transaction> {
    let give_up = Instant::now() + RINGING_LIMIT;
    Reply::new(100).send(&mut invite).await;
    let decision = tokio::select! {
        biased;
        _ = next(&mut invite, Method::Cancel) => Err(Reply::new(487)),
        () = stack.closing.cancelled() => Err(Refusal::NotReady.reply()),
        decision = decision => decision.map_err(|_| Refusal::NotReady.reply()),
        () = sleep_until(give_up) => Err(Reply::new(480)),
    };
    drop(pending);
    let answered = match decision {
        Ok(Decision::Answer(answered)) => answered,
        Ok(Decision::Reject(reply, _sent)) => return refuse(invite, reply).await,
        Err(reply) => return refuse(invite, reply).await,
    };
    let (Some(dialog), Ok(offer)) = (Dialog::answering(&stack, &invite), offer_in(&invite.original, Remote::parse))
    else {
        return refuse(invite, Reply::new(400)).await;
    };
    let ports = match Ports::open(&stack.media, stack.bound(&dialog.flow).ip()).await {
        Ok(ports) => ports,
        Err(error) => {
            let _ = answered.send(Err(AnswerError::NoMediaPort(error)));
            return refuse(invite, Refusal::Busy.reply()).await;
        }
    };

    let sdp = Local::new((stack.announced(&dialog.flow).ip(), ports.number).into(), encryption);
    let mut call = Established::new(dialog, sdp, requests);
    let sdp = match &offer {
        Some(offer) => call.sdp.answer(offer),
        None => call.sdp.offer(None),
    };
    if !call.acceptance(&invite.original).with_sdp(sdp).send(&mut invite).await {
        return None;
    }
    let remote = if offer.is_none() {
        acknowledgement(&mut invite).await.and_then(|ack| call.sdp.read_answer(&ack.body).ok())
    } else {
        call.await_ack(invite, Awaited::Confirmation);
        offer
    };
    let Some(remote) = remote else {
        let _ = answered.send(Err(AnswerError::NoAgreement));
        call.close().await;
        return None;
    };

    let (mut leg, line) = MediaLeg::start(&stack.media, ports, &call.sdp, remote);
    // A line that nobody takes is dropped, which hangs up.
    let cause = call.converse(&mut leg, || _ = answered.send(Ok(line))).await;
    leg.end(cause);
    call.close().await;
    None
}

async fn refuse(mut invite: Transaction, reply: Reply) -> Option<Transaction> {
    reply.send(&mut invite).await.then_some(invite)
}
