//! Gets a caller to a person: by asking the far end to refer them, or by ringing the person ourselves.

mod bridge;
mod introduction;

use std::sync::Arc;

use antiphon_agent::script::TransferMethod;
use antiphon_audio::{ClipId, Line, Sent, TransferError, tones};
use antiphon_core::Event;
use antiphon_dialog::Transfer;
pub(super) use bridge::bridge;
use introduction::Introduction;
use tokio_util::task::AbortOnDropHandle;

use super::{Delivery, Running, number};
use crate::returns::{Departure, trail};
use crate::{Agent, DialRequest, Dialling, Node, TRANSFER_HEADER};

/// The engine counts its own clips up from 1.
const RINGING: ClipId = ClipId(u32::MAX - 1);

pub(super) struct Transfers {
    pub(super) is_possible: bool,
    /// What the API has asked for, until the engine gets to it.
    pub(super) ordered: Option<Transfer>,
    under_way: Option<UnderWay>,
}

impl Transfers {
    pub(super) fn new(is_possible: bool) -> Self {
        Self { is_possible, ordered: None, under_way: None }
    }
}

enum UnderWay {
    Referred { transfer: Box<Transfer>, departure: Arc<Departure> },
    Ringing { _task: AbortOnDropHandle<()> },
}

/// Whether any of the agent's targets could be reached from this line.
pub(super) fn is_possible(agent: &Agent, node: &Node, line: &Line) -> bool {
    let may_bridge = agent.file.script.transfers.iter().any(|target| target.method != TransferMethod::Refer);
    line.can_transfer() || (may_bridge && node.dialler().is_some())
}

/// A REFER leaves the rest to the far end, which would do none of this.
fn needs_a_bridge(Transfer { keys, announce, accept_key, trunk, .. }: &Transfer) -> bool {
    [keys, announce, trunk].into_iter().any(Option::is_some) || accept_key.is_some()
}

fn has_headers(transfer: &Transfer) -> bool {
    transfer.caller_id.is_some() || !transfer.headers.is_empty()
}

/// RFC 3966 §5.3: a number's extension is pressed once it has answered.
fn extension_keys(uri: &str) -> Option<String> {
    let extension = uri.strip_prefix("tel:")?.split(';').find_map(|parameter| parameter.strip_prefix("ext="))?;
    Some(format!(",,{}", extension.replace(|c: char| !c.is_ascii_digit(), "")))
}

/// RFC 3261 §19.1.1: a URI carries headers as a query.
fn with_headers(uri: &str, headers: impl Iterator<Item = (String, String)>) -> String {
    let escape = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") };
    let query = headers.map(|(name, value)| format!("{name}={}", value.bytes().map(escape).collect::<String>()));
    format!("{uri}{}{}", if uri.contains('?') { '&' } else { '?' }, query.collect::<Vec<_>>().join("&"))
}

impl Running {
    pub(super) fn transfer(&mut self, uri: &str) {
        let (state, responder) = (self.writers.drafts.current(), &self.agent.responder);
        let known = [self.transfers.ordered.take(), state.transfer().cloned(), responder.rescue(&state)];
        let known = known.into_iter().flatten().find(|transfer| transfer.uri == uri);
        let Some(transfer) = known.or_else(|| responder.transfer_to(uri, &state)) else {
            return self.take_the_call_back("failed");
        };
        let bridges = match transfer.method {
            // Only SIP has a way to ask for these.
            TransferMethod::Auto if has_headers(&transfer) && self.info.transport != "sip" => true,
            TransferMethod::Auto => needs_a_bridge(&transfer) || !self.line.can_transfer(),
            method => method == TransferMethod::Bridge,
        };
        // Getting there unannounced is better than not getting there. A typed call only pretends either way.
        let may_refer = !bridges
            || self.node.dialler().is_none()
            || (transfer.method == TransferMethod::Auto && transfer.keys.is_none() && self.line.can_transfer());
        match bridges.then(|| self.prepare(&transfer)).flatten() {
            Some(dialling) => self.ring(transfer, dialling),
            None if may_refer => self.refer(transfer),
            None => {
                self.journal.on_transfer(&transfer.uri, "bridge");
                self.take_the_call_back("failed");
            }
        }
    }

    fn refer(&mut self, transfer: Transfer) {
        self.journal.on_transfer(&transfer.uri, if self.info.transport == "twilio" { "twilio" } else { "refer" });
        let departure = self.node.returns.expect(&self.agent.file, &self.id, &self.info.their_number());
        // A plain target stays plain, since some PBXs cannot read any other.
        if self.info.transport == "sip" && has_headers(&transfer) {
            let identity = transfer.caller_id.clone().map(|number| ("P-Asserted-Identity".into(), number));
            self.line.transfer(&with_headers(&transfer.uri, self.headers(&transfer).chain(identity)));
        } else {
            self.line.transfer(&transfer.uri);
        }
        self.transfers.under_way = Some(UnderWay::Referred { transfer: Box::new(transfer), departure });
    }

    pub(super) fn on_transfer_failed(&mut self, error: TransferError) {
        let Some(UnderWay::Referred { transfer, departure }) = self.transfers.under_way.take() else { return };
        tracing::warn!("{error}");
        let result = match error {
            _ if departure.came_back.is_cancelled() => "came_back",
            TransferError::Failed(486 | 600) => "busy",
            TransferError::Failed(408 | 480 | 487) | TransferError::NoAnswer => "no_answer",
            TransferError::Refused(_) | TransferError::Failed(403 | 603) => "refused",
            TransferError::Failed(_) | TransferError::Unsupported | TransferError::BadTarget => "failed",
        };
        let was_not_tried = matches!(error, TransferError::Refused(_) | TransferError::Unsupported);
        self.journal.on_transfer_result(result);
        match (was_not_tried && transfer.method == TransferMethod::Auto).then(|| self.prepare(&transfer)).flatten() {
            Some(dialling) => self.ring(*transfer, dialling),
            None => self.take_the_call_back(result),
        }
    }

    fn headers(&self, transfer: &Transfer) -> impl Iterator<Item = (String, String)> {
        let mark = (TRANSFER_HEADER.into(), trail(self.info.came_from.as_deref(), &self.agent.file, &self.id));
        transfer.headers.clone().into_iter().chain([mark])
    }

    fn prepare(&self, transfer: &Transfer) -> Option<Dialling> {
        let settings = &self.agent.file.calls_out;
        let request = DialRequest {
            target: transfer.uri.clone(),
            trunk: transfer.trunk.clone().or_else(|| settings.trunk.clone()),
            tenant: self.agent.file.tenant.clone(),
            caller_id: transfer.caller_id.clone().or_else(|| settings.caller_id.clone()),
            headers: self.headers(transfer).collect(),
            ring: transfer.ring.unwrap_or(introduction::RING),
        };
        self.node.dialler()?.prepare(request).inspect_err(|cause| tracing::warn!("cannot bridge a call: {cause}")).ok()
    }

    fn ring(&mut self, transfer: Transfer, dialling: Dialling) {
        self.journal.on_transfer(&transfer.uri, "bridge");
        let file = &self.agent.file;
        let departure = self.node.returns.expect(file, &self.id, &number::of_caller(&dialling.from));
        let introduction = Introduction {
            agent: self.agent.clone(),
            keys: transfer.keys.or_else(|| extension_keys(&transfer.uri)).unwrap_or_default().replace('w', ","),
            announcement: transfer.announce.map(|text| file.speaking.diction.spoken(&text)).unwrap_or_default(),
            accept_key: transfer.accept_key,
        };
        let deliver = self.deliver.clone();
        let task = antiphon_providers::spawn_in_call(async move {
            let reached = departure.came_back.run_until_cancelled(introduction.reach(dialling)).await;
            let _ = deliver.send(Delivery::Reached(reached.unwrap_or(Err("came_back")).map(Box::new))).await;
        });
        self.transfers.under_way = Some(UnderWay::Ringing { _task: AbortOnDropHandle::new(task) });
        self.play_a_ring();
    }

    fn play_a_ring(&self) {
        self.line.playout.play(RINGING, &tones::ring(self.line.playout.rate()));
        self.line.playout.finish(RINGING);
    }

    pub(super) fn keep_ringing(&self, sent: Sent) {
        let rang_out = sent.progress.is_some_and(|progress| progress.clip == RINGING && progress.finished);
        if rang_out && matches!(self.transfers.under_way, Some(UnderWay::Ringing { .. })) {
            self.play_a_ring();
        }
    }

    pub(super) fn on_reached(&mut self, person: Result<Box<Line>, &'static str>) {
        self.transfers.under_way = None;
        self.line.playout.clear();
        match person {
            Ok(person) => {
                self.journal.on_transfer_result("answered");
                self.person = Some(*person);
            }
            Err(result) => self.take_the_call_back(result),
        }
    }

    fn take_the_call_back(&mut self, result: &str) {
        self.journal.on_transfer_result(result);
        // What was said to the ringing is no answer to what comes next.
        self.ears.settle(self.ears.position());
        self.events.push_back(Event::TransferFailed);
    }

    /// Stops any ringing. A caller who has been referred on may yet be sent back.
    pub(super) fn end_transfers(&mut self, was_transferred: bool) {
        if let Some(UnderWay::Referred { departure, .. }) = self.transfers.under_way.take().filter(|_| was_transferred)
        {
            self.node.returns.linger(departure, self.agent.file.calls_out.came_back_within);
        }
    }
}
