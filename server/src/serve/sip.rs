//! Puts SIP calls through to the switchboard.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_runtime::{CallInfo, TRANSFER_HEADER};
use antiphon_telephony::{AnswerError, IncomingCall, Refusal, SipListener, SipNotice, TrunkStatus};

use super::PATIENCE;
use super::numbers::desk_for;
use crate::switchboard::{Admitted, Refused, Switchboard};

/// Strangers are all counted, but logged only this often, so that they cannot fill the log.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

enum Decision {
    Answer(Box<Admitted>),
    Redirect(String),
    Reject(Refusal),
}

/// Answers calls until the server stops, and then closes the listener. If SIP fails, it stops the server.
pub(super) async fn serve(mut listener: SipListener, board: Arc<Switchboard>) {
    let probed = Arc::downgrade(&board);
    listener.answer_probes_by(move || probed.upgrade().is_some_and(|board| board.takes_calls()));
    let stop = board.stopping.clone().drop_guard();
    board.stopping.run_until_cancelled(answer_calls(&mut listener, &board)).await;
    drop(stop);
    listener.close(PATIENCE).await;
}

async fn answer_calls(listener: &mut SipListener, board: &Arc<Switchboard>) {
    if let Some(address) = listener.tls_addr() {
        board.console.listening("TLS", "sips:", address);
    }
    let (mut notices, mut warned, mut has_left) = (listener.take_notices(), None, false);
    loop {
        tokio::select! {
            call = listener.accept() => match call {
                Some(call) => put_through(call, board),
                None => return,
            },
            Some(notice) = async { notices.as_mut()?.recv().await } => report(notice, board, &mut warned),
            () = board.draining.cancelled(), if !has_left => {
                listener.leave_trunks();
                has_left = true;
            }
        }
    }
}

fn report(notice: SipNotice, board: &Switchboard, warned: &mut Option<Instant>) {
    match notice {
        SipNotice::Stranger { source, cause } => {
            board.metrics.call_refused("forbidden");
            if warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
                *warned = Some(Instant::now());
                tracing::warn!("a call from {source} got 403: {cause}");
            }
        }
        SipNotice::Trunk(TrunkStatus { name, address, cause: Some(cause), .. }) => {
            tracing::warn!("trunk `{name}` ({address}) has failed, and will be tried again: {cause}");
        }
        SipNotice::Trunk(TrunkStatus { name, address, state, .. }) => {
            board.console.say(format!("Trunk `{name}` is {state}: {address}"));
        }
    }
}

fn put_through(call: IncomingCall, board: &Arc<Switchboard>) {
    let carrier = board.clone();
    board.calls.spawn(async move {
        // In the call's own task, where a panic cannot stop the listener.
        match decide(&call, &carrier) {
            Decision::Answer(admitted) => {
                carrier.carry(*admitted, async { call.answer().await.map_err(end_cause) }, None).await;
            }
            Decision::Redirect(target) => call.redirect(&target).await,
            Decision::Reject(refusal) => call.reject(refusal).await,
        }
    });
}

fn decide(call: &IncomingCall, board: &Switchboard) -> Decision {
    let Some(desk) = desk_for(board, &call.called, call.tenants.as_deref()) else {
        board.metrics.call_refused("not_found");
        return Decision::Reject(Refusal::NotFound);
    };
    let info = CallInfo {
        transport: "sip",
        sip_call_id: Some(call.call_id.clone()),
        from: call.from.clone(),
        to: call.to.clone(),
        traceparent: call.traceparent.clone(),
        began: call.invited_at,
        variables: desk.file.sip.variables(|header| call.header(header)),
        came_from: call.header(TRANSFER_HEADER),
        ..CallInfo::default()
    };
    let refusal = match board.admit(&desk, info) {
        Ok(admitted) => return Decision::Answer(Box::new(admitted)),
        Err(Refused::NotReady | Refused::Draining | Refused::SwitchedOff) => Refusal::NotReady,
        Err(Refused::Full | Refused::Overloaded) => Refusal::Busy,
    };
    board.divert(&desk).map_or(Decision::Reject(refusal), |target| Decision::Redirect(target.into()))
}

fn end_cause(error: AnswerError) -> &'static str {
    match error {
        AnswerError::Cancelled => "caller_hung_up",
        AnswerError::NoMediaPort(_) | AnswerError::NoAgreement => {
            tracing::warn!("{error}");
            "transport_failed"
        }
    }
}
