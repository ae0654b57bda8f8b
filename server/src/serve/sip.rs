//! Puts SIP calls through to the switchboard.

use std::sync::Arc;

use antiphon_runtime::CallInfo;
use antiphon_telephony::{AnswerError, IncomingCall, Refusal, SipListener};
use ipnet::IpNet;

use crate::switchboard::{Admitted, Refused, Switchboard};

/// With no networks in `allowed`, whoever can reach the listener may call.
pub async fn answer_calls(listener: &mut SipListener, board: &Arc<Switchboard>, allowed: &[IpNet]) {
    while let Some(call) = listener.accept().await {
        let (decision, carrier) = (admit(&call, board, allowed), board.clone());
        board.calls.spawn(async move {
            match decision {
                Ok(admitted) => {
                    carrier.carry(admitted, async { call.answer().await.map_err(end_cause) }, None).await;
                }
                Err(refusal) => call.reject(refusal).await,
            }
        });
    }
}

fn admit(call: &IncomingCall, board: &Switchboard, allowed: &[IpNet]) -> Result<Admitted, Refusal> {
    let source = call.source.ip().to_canonical();
    if !allowed.is_empty() && !allowed.iter().any(|network| network.contains(&source)) {
        board.metrics.call_refused("forbidden");
        return Err(Refusal::Forbidden);
    }
    let Some(desk) = board.named(&call.dialled_user).or_else(|| board.default_desk()) else {
        board.metrics.call_refused("not_found");
        return Err(Refusal::NotFound);
    };
    let info = CallInfo {
        transport: "sip",
        sip_call_id: Some(call.call_id.clone()),
        from: call.from.clone(),
        to: call.to.clone(),
        traceparent: call.traceparent.clone(),
        began: call.invited_at,
    };
    board.admit(desk, info).map_err(|refused| match refused {
        Refused::NotReady => Refusal::NotReady,
        Refused::Full | Refused::Overloaded => Refusal::Busy,
    })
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
