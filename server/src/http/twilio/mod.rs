//! Twilio: the voice webhook, the media streams that it leads to, and the news of transfers.

mod account;
mod session;
mod signature;
mod signed;
mod socket;
mod tickets;
mod twiml;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use account::Account;
pub use account::TwilioArgs;
use antiphon_audio::TransferError;
use antiphon_runtime::CallInfo;
use antiphon_telephony::{Media, TwilioStart};
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::response::Response;
use session::Session;
use signed::{Hook, Upgrade};
use socket::Socket;
use tickets::{Arrival, Ticket, Tickets};
use twiml::Twiml;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Problem, Routes};
use crate::serve::desk_for;
use crate::switchboard::{Desk, Switchboard};

/// How long a line is kept for a call whose stream has not come.
const STREAM_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_VARIABLE: usize = 1_000;

type Name = Result<Path<String>, PathRejection>;

struct Twilio {
    board: Arc<Switchboard>,
    media: Media,
    account: Account,
    tickets: Tickets,
}

/// They need no token, since each request is signed.
pub(super) fn routes(board: Arc<Switchboard>, media: Media, args: &TwilioArgs) -> Routes {
    let twilio =
        Account::new(args).map(|account| Arc::new(Twilio { board, media, account, tickets: Tickets::default() }));
    OpenApiRouter::new()
        .routes(routes!(twilio_voice))
        .routes(routes!(twilio_voice_of_agent))
        .routes(routes!(twilio_stream))
        .routes(routes!(twilio_call_stream, twilio_call_news))
        .with_state(twilio)
}

/// Twilio's voice webhook. The dialled number picks the agent
#[utoipa::path(post, path = "/twilio/voice", responses((status = 200, description = "TwiML", content_type = "text/xml")))]
async fn twilio_voice(hook: Hook) -> Result<Twiml, Problem> {
    let board = &hook.twilio.board;
    answer(&hook, desk_for(board, &[hook.field("To").into()], None))
}

/// Twilio's voice webhook for one agent
#[utoipa::path(post, path = "/twilio/voice/{agent}", params(("agent" = String, Path)),
    responses((status = 200, description = "TwiML", content_type = "text/xml")))]
async fn twilio_voice_of_agent(agent: Name, hook: Hook) -> Result<Twiml, Problem> {
    answer(&hook, hook.twilio.board.named(&agent?))
}

/// The line is taken here, while Twilio can still be told to send the call elsewhere.
fn answer(hook: &Hook, desk: Option<Arc<Desk>>) -> Result<Twiml, Problem> {
    let (twilio, base) = (hook.twilio.clone(), hook.base.clone());
    let (board, desk) = (&hook.twilio.board, &hook.twilio.known(desk)?);
    let info = call_info(desk, hook.field("CallSid"), hook.field("From"), hook.field("To"), &hook.query);
    let call = hook.field("CallSid").to_owned();
    let Ok(admitted) = board.admit(desk, info) else {
        return Ok(board.divert(desk).and_then(|number| Twiml::dial(number, None)).unwrap_or_else(Twiml::busy));
    };
    let ticket = twilio.tickets.issue(board.store.node());
    let twiml = Twiml::connect(&base.websocket(&ticket.path()));
    board.calls.spawn(async move {
        let connecting = async {
            let socket = tokio::time::timeout(STREAM_PATIENCE, stream_of(ticket, &call)).await.ok().flatten();
            socket.map(|socket| Session::open(twilio.clone(), base, socket)).ok_or_else(|| {
                tracing::warn!("Twilio opened no stream; check --twilio-url, and that the proxy passes WebSockets");
                "never_connected"
            })
        };
        twilio.board.carry(admitted, connecting, None).await;
    });
    Ok(twiml)
}

async fn stream_of(mut ticket: Ticket, call: &str) -> Option<Socket> {
    loop {
        match ticket.arrivals.recv().await? {
            Arrival::Stream(socket) if socket.start.call == call => return Some(*socket),
            _ => {}
        }
    }
}

/// A Twilio media stream that your own TwiML connects
#[utoipa::path(get, path = "/twilio/stream/{agent}", params(("agent" = String, Path)),
    responses((status = 101, description = "A WebSocket")))]
async fn twilio_stream(agent: Name, upgrade: Upgrade) -> Result<Response, Problem> {
    let (Path(agent), Upgrade { twilio, base, socket }) = (agent?, upgrade);
    twilio.known(twilio.board.named(&agent))?;
    let calls = twilio.board.calls.clone();
    Ok(Socket::accept(socket, move |socket| {
        calls.track_future(async move {
            let TwilioStart { call, parameters, .. } = &socket.start;
            let (from, to) =
                (parameters.get("From").map_or("", String::as_str), parameters.get("To").unwrap_or(&agent));
            let admit = |desk: &Desk| twilio.board.admit(desk, call_info(desk, call, from, to, parameters)).ok();
            match twilio.board.named(&agent).and_then(|desk| admit(&desk)) {
                Some(admitted) => {
                    twilio.board.carry(admitted, async { Ok(Session::open(twilio.clone(), base, socket)) }, None).await;
                }
                None => socket.close().await,
            }
        })
    }))
}

/// The Twilio media stream that the server's TwiML connects
#[utoipa::path(get, path = "/twilio/calls/{ticket}", params(("ticket" = String, Path)),
    responses((status = 101, description = "A WebSocket")))]
async fn twilio_call_stream(ticket: Name, upgrade: Upgrade) -> Result<Response, Problem> {
    let holder = upgrade.twilio.tickets.holder(&ticket?).ok_or(Problem::not_found("no call waits for this stream"))?;
    Ok(Socket::accept(upgrade.socket, move |socket| async move {
        let _ = holder.try_send(Arrival::Stream(socket.into()));
    }))
}

/// Twilio's news of a transfer
#[utoipa::path(post, path = "/twilio/calls/{ticket}", params(("ticket" = String, Path)),
    responses((status = 200, description = "TwiML", content_type = "text/xml")))]
async fn twilio_call_news(ticket: Name, hook: Hook) -> Result<Twiml, Problem> {
    // The `<Dial>`'s action has both statuses, and the dialled leg's callback only its own.
    let arrival = match (hook.field("DialCallStatus"), hook.field("CallStatus")) {
        ("", "in-progress") | ("completed" | "answered", _) => Arrival::Answered,
        ("", _) => return Ok(Twiml::hang_up()),
        (_, "completed") => Arrival::CallerLeft,
        ("busy", _) => Arrival::Missed(TransferError::Failed(486)),
        ("no-answer", _) => Arrival::Missed(TransferError::NoAnswer),
        _ => Arrival::Missed(TransferError::Failed(hook.field("DialSipResponseCode").parse().unwrap_or(503))),
    };
    let comes_back = matches!(arrival, Arrival::Missed(_));
    let is_told = hook.twilio.tickets.holder(&ticket?).is_some_and(|holder| holder.try_send(arrival).is_ok());
    Ok(if is_told && comes_back { Twiml::connect(&hook.base.websocket(&hook.path)) } else { Twiml::hang_up() })
}

impl Twilio {
    fn known(&self, desk: Option<Arc<Desk>>) -> Result<Arc<Desk>, Problem> {
        desk.ok_or_else(|| {
            self.board.metrics.call_refused("not_found");
            Problem::not_found("no agent has this name or number")
        })
    }
}

/// Parameters that are not among the agent's `[vars]` may be meant for something else, and stay out of the record.
fn call_info(desk: &Desk, sid: &str, from: &str, to: &str, parameters: &BTreeMap<String, String>) -> CallInfo {
    let declared = parameters.iter().filter(|(name, _)| desk.file.script.vars.contains_key(*name));
    let variables =
        declared.map(|(name, value)| (name.clone(), value.chars().take(LONGEST_VARIABLE).collect())).collect();
    let (sip_call_id, from, to) = (Some(sid.into()), from.into(), to.into());
    CallInfo { transport: "twilio", sip_call_id, from, to, variables, ..CallInfo::default() }
}
