//! One response of the model's. It may begin before anybody has asked for it, and then keeps what it has for them.

use antiphon_audio::SampleRate;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::Speech;
use super::audio::Decoder;
use super::context::{Context, Item, Kind};
use crate::hosted::listening::takes::Take;
use crate::hosted::service::Service;
use crate::{FailureKind, LlmEvent, ProviderError, ToolCall, Usage};

/// In base64, several times the 4,096 tokens of the longest response.
const MOST_BYTES: usize = 64 << 20;

/// Where a response goes.
#[derive(Clone)]
pub(super) struct Listener {
    pub events: mpsc::Sender<LlmEvent>,
    pub speeches: watch::Sender<Vec<Speech>>,
}

enum Piece {
    Words(String, String),
    Sound(String, Vec<i16>),
    /// A message has no more.
    Whole,
    Event(LlmEvent),
}

impl Listener {
    pub fn fail(&self, error: ProviderError) {
        self.take(Piece::Whole);
        self.take(Piece::Event(LlmEvent::Failed(error)));
    }

    /// A speech gets its words before the engine does, so every phrase that the engine cuts can be found in it.
    fn take(&self, piece: Piece) {
        match piece {
            Piece::Words(item, words) => {
                self.change(item, |speech| speech.text += &words);
                self.take(Piece::Event(LlmEvent::Text(words)));
            }
            Piece::Sound(item, samples) => self.change(item, |speech| speech.audio.extend(samples)),
            Piece::Whole => self.speeches.send_modify(|all| all.iter_mut().for_each(|speech| speech.is_whole = true)),
            Piece::Event(event) => _ = self.events.try_send(event),
        }
    }

    fn change(&self, item: String, change: impl FnOnce(&mut Speech)) {
        self.speeches.send_modify(|all| {
            if all.last().is_none_or(|speech| speech.item != item) {
                all.iter_mut().for_each(|speech| speech.is_whole = true);
                all.push(Speech { item, ..Speech::default() });
            }
            all.last_mut().map(change);
        });
    }
}

pub(super) struct Response {
    pub number: u32,
    /// The caller's audio that it answers.
    pub take: Option<Take>,
    pub listener: Option<Listener>,
    pub cancelled: Option<Instant>,
    pub is_over: bool,
    pub has_output: bool,
    kept: Vec<Piece>,
    decoder: Option<Decoder>,
    /// The item whose words came last.
    speaking: Option<String>,
    calls: Vec<Value>,
    bytes: usize,
}

impl Response {
    pub fn new(number: u32, take: Option<Take>, spoken: Option<SampleRate>) -> Self {
        Self {
            number,
            take,
            listener: None,
            cancelled: None,
            is_over: false,
            has_output: false,
            kept: Vec::new(),
            decoder: spoken.map(Decoder::new),
            speaking: None,
            calls: Vec::new(),
            bytes: 0,
        }
    }

    /// `unbilled` is what responses that nobody listened to have used. It is added to this one's.
    pub fn adopt(&mut self, listener: Listener, unbilled: &mut Usage) {
        listener.take(Piece::Event(LlmEvent::RequestWritten(std::time::Instant::now())));
        self.listener = Some(listener);
        std::mem::take(&mut self.kept).into_iter().for_each(|piece| self.give(piece, unbilled));
    }

    pub fn on_event(
        &mut self,
        service: &Service,
        event: &Value,
        context: &mut Context,
        unbilled: &mut Usage,
    ) -> Result<(), ProviderError> {
        let (id, delta) = (event["item_id"].as_str().unwrap_or_default(), &event["delta"]);
        let (take, number) = (self.take, Some(self.number));
        let item = |id, kind| Item::new(id, kind, take, number);
        self.bytes += delta.as_str().map_or(0, str::len);
        if self.bytes > MOST_BYTES {
            return Err(service.garbled("a response of more than 64 MiB"));
        }
        match event["type"].as_str().unwrap_or_default() {
            "response.output_item.added" => {
                let (added, is_a_call) = (&event["item"], event["item"]["type"] == "function_call");
                let kind = if is_a_call { Kind::Call } else { Kind::Agent };
                added["id"].as_str().map(|id| context.item(item(id, kind)));
                if is_a_call {
                    self.give(Piece::Event(LlmEvent::ToolCallBegun), unbilled);
                }
            }
            "response.output_audio_transcript.delta" | "response.output_text.delta" => {
                let Some(words) = delta.as_str().filter(|words| !words.is_empty()) else { return Ok(()) };
                context.item(item(id, Kind::Agent)).text.get_or_insert_default().push_str(words);
                let follows_another = self.speaking.replace(id.into()).is_some_and(|last| last != id);
                self.give(Piece::Words(id.into(), [if follows_another { "\n" } else { "" }, words].concat()), unbilled);
            }
            "response.output_audio.delta" => {
                if let Some(decoder) = &mut self.decoder {
                    let samples = decoder.decode(service, delta)?;
                    context.item(item(id, Kind::Agent));
                    self.give(Piece::Sound(id.into(), samples), unbilled);
                }
            }
            "response.function_call_arguments.done" => {
                context.item(item(id, Kind::Call)).text = event["call_id"].as_str().map(String::from);
                self.calls.push(event.clone());
            }
            "response.done" => self.finish(service, &event["response"], unbilled),
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, service: &Service, response: &Value, unbilled: &mut Usage) {
        let count = |path| response.pointer(path).and_then(Value::as_u64).map_or(0, |count| count as u32);
        unbilled.input_tokens = unbilled.input_tokens.saturating_add(count("/usage/input_tokens"));
        unbilled.output_tokens = unbilled.output_tokens.saturating_add(count("/usage/output_tokens"));
        let cached = count("/usage/input_token_details/cached_tokens");
        unbilled.cached_tokens = unbilled.cached_tokens.saturating_add(cached);
        self.is_over = true;
        self.give(Piece::Whole, unbilled);
        let finished = |reason: &str| LlmEvent::Finished { reason: reason.into(), usage: None };
        let details = &response["status_details"];
        let events = match response["status"].as_str().unwrap_or_default() {
            // The arguments of a response that was cut off are reported as done too, so calls wait until now.
            "completed" => match self.calls.iter().map(tool_call).collect::<Option<Vec<_>>>() {
                Some(calls) if calls.is_empty() => vec![finished("stop")],
                Some(calls) => calls.into_iter().map(LlmEvent::ToolCall).chain([finished("tool_calls")]).collect(),
                None => vec![LlmEvent::Failed(service.garbled("a tool call whose arguments are not a JSON object"))],
            },
            "incomplete" if self.calls.is_empty() && details["reason"] == "content_filter" => {
                vec![finished("content_filter")]
            }
            "incomplete" if self.calls.is_empty() => vec![finished("length")],
            "failed" => vec![LlmEvent::Failed(service.reported(&details["error"]))],
            _ => vec![LlmEvent::Failed(service.error(FailureKind::Unavailable, "its response was cut off"))],
        };
        events.into_iter().for_each(|event| self.give(Piece::Event(event), unbilled));
    }

    fn give(&mut self, mut piece: Piece, unbilled: &mut Usage) {
        match &self.listener {
            _ if self.cancelled.is_some() => {}
            Some(listener) => {
                if let Piece::Event(LlmEvent::Finished { usage, .. }) = &mut piece {
                    *usage = Some(std::mem::take(unbilled));
                }
                self.has_output = true;
                listener.take(piece);
            }
            None => self.kept.push(piece),
        }
    }
}

fn tool_call(done: &Value) -> Option<ToolCall> {
    let written = Some(done["arguments"].as_str()?.trim()).filter(|text| !text.is_empty());
    let arguments = serde_json::from_str(written.unwrap_or("{}")).ok()?;
    Some(ToolCall { id: done["call_id"].as_str()?.into(), name: done["name"].as_str()?.into(), arguments, echo: None })
}
