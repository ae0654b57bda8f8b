//! OpenAI Realtime, with its turn detection off. It hears by the STT's script, and answers by the LLM's and the TTS's.
//!
//! Each response is noted in `Seen::realtime` as a `mock.response`, with the `conversation` and the `session` that it
//! was made from.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{SampleRate, g711};
use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::ear::{Ear, pcm};
use super::realtime_response::Responding;
use super::socket::{Complaint, Kind, Outbox, Protocol, accept};
use super::{Fields, is_unknown, scripted_refusal, value};
use crate::mocks::{Fault, State};

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Bearer").or_else(|| scripted_refusal(&state)) {
        return refusal;
    }
    let (Some(model), false) = (value(&query, "model"), headers.contains_key("openai-beta")) else {
        return state.malformed("Realtime needs a model, and no beta header");
    };
    let session = json!({"type": "realtime", "model": model});
    accept(state, upgrade, query, Realtime { session, ..Realtime::default() })
}

/// One item of the conversation.
pub(super) struct Item {
    pub id: String,
    /// `caller`, `caller audio`, `agent`, `agent audio`, `call` or `result`.
    pub kind: &'static str,
    pub text: String,
    pub call_id: Value,
    pub audio: Duration,
}

impl Item {
    pub fn new(id: &str, kind: &'static str, text: &str) -> Self {
        Self { id: id.into(), kind, text: text.into(), call_id: Value::Null, audio: Duration::ZERO }
    }
}

#[derive(Default)]
struct Realtime {
    session: Value,
    buffer: Vec<i16>,
    items: Vec<Item>,
    count: u32,
    /// The last response, and whether it has stalled.
    response: (String, bool),
}

pub(super) fn event(kind: &str, mut fields: Value) -> Value {
    (fields["type"], fields["event_id"]) = (kind.into(), format!("event_{}", fastrand::u32(..)).into());
    fields
}

fn error(kind: &str, code: &str, cause: &Value) -> Value {
    event("error", json!({"error": {"type": kind, "code": code, "message": code, "event_id": cause["event_id"]}}))
}

impl Protocol for Realtime {
    fn server_type(_: &Value) -> Option<&'static str> {
        Some("openai.types.realtime:RealtimeServerEvent")
    }

    fn greet(&mut self, out: &mut Outbox) {
        if self.session["model"].as_str().is_some_and(is_unknown) {
            out.notice(error("invalid_request_error", "model_not_found", &Value::Null));
            return out.close();
        }
        out.notice(event("session.created", json!({"session": self.session})));
    }

    fn on_audio(&mut self, _: &State, _: &[u8], _: &mut Outbox) -> Result<(), Complaint> {
        Err("Realtime takes no binary messages")
    }

    fn on_command(&mut self, state: &State, command: Value, out: &mut Outbox) -> Result<(), Complaint> {
        state.typed("openai.types.realtime:RealtimeClientEvent", &command);
        let kind = command["type"].as_str().unwrap_or_default();
        if kind != "input_audio_buffer.append" {
            state.note(|seen| seen.realtime.push(command.clone()));
        }
        let named = self.items.iter().position(|item| command["item_id"] == item.id);
        match kind {
            "session.update" => return self.update(&command, out),
            "input_audio_buffer.append" => {
                out.draw_stt_fault(state);
                let bytes = command["audio"].as_str().and_then(|audio| BASE64_STANDARD.decode(audio).ok());
                let bytes = bytes.ok_or("Realtime was sent audio that is not base64")?;
                match self.rate("input")? {
                    SampleRate::NARROW => self.buffer.extend(bytes.into_iter().map(g711::from_mu_law)),
                    _ => self.buffer.extend(pcm(&bytes)),
                }
            }
            "input_audio_buffer.clear" => self.buffer.clear(),
            "input_audio_buffer.commit" => return self.commit(state, out),
            "conversation.item.create" => return self.create(&command),
            "conversation.item.delete" => {
                let item = self.items.remove(named.ok_or("Realtime was asked to delete an item that it lacks")?);
                out.notice(event("conversation.item.deleted", json!({"item_id": item.id})));
            }
            "conversation.item.truncate" => {
                let end = command["audio_end_ms"].as_u64().map(Duration::from_millis);
                let (item, end) =
                    named.map(|index| &mut self.items[index]).zip(end).ok_or("no such item to truncate")?;
                if item.kind != "agent audio" || end > item.audio {
                    return Err("Realtime was asked to truncate past the end of an item's audio");
                }
                (item.text, item.audio) = ("(truncated)".into(), end);
                out.notice(event("conversation.item.truncated", command));
            }
            "response.create" if out.has_output() || self.response.1 => {
                return Err("Realtime was asked for a response while one was active");
            }
            "response.create" => return self.respond(state, &command["response"], out),
            "response.cancel" if out.has_output() || self.response.1 => {
                out.take_back_output();
                self.response.1 = false;
                out.notice(event("response.done", json!({"response": {"id": self.response.0, "status": "cancelled"}})));
            }
            "response.cancel" => out.notice(error("invalid_request_error", "response_cancel_not_active", &command)),
            _ => return Err("Realtime was sent an unknown event"),
        }
        Ok(())
    }

    fn error(&mut self) -> Value {
        error("server_error", "scripted error", &Value::Null)
    }
}

impl Realtime {
    fn update(&mut self, command: &Value, out: &mut Outbox) -> Result<(), Complaint> {
        let given = command["session"].as_object().filter(|session| session.get("type") == Some(&"realtime".into()));
        for (name, value) in given.ok_or("a session's type must be `realtime`")? {
            self.session[name] = value.clone();
        }
        if self.session.pointer("/audio/input/turn_detection") != Some(&Value::Null) {
            return Err("this mock has no turn detection");
        }
        if self.session["output_modalities"].as_array().is_some_and(|modalities| modalities.len() != 1) {
            return Err("a session has audio or text, not both");
        }
        out.notice(match self.session["audio"]["output"]["voice"].as_str().is_some_and(is_unknown) {
            true => error("invalid_request_error", "invalid_value", command),
            false => event("session.updated", json!({"session": self.session})),
        });
        Ok(())
    }

    fn rate(&self, way: &str) -> Result<SampleRate, Complaint> {
        let format = &self.session["audio"][way]["format"];
        match (format["type"].as_str(), format["rate"].as_u64()) {
            (Some("audio/pcmu"), None) => Ok(SampleRate::NARROW),
            (Some("audio/pcm"), Some(24_000)) => Ok(SampleRate::SUPER_WIDE),
            _ => Err("Realtime takes G.711, or PCM at 24 kHz"),
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}_{}", self.count)
    }

    fn commit(&mut self, state: &State, out: &mut Outbox) -> Result<(), Complaint> {
        let (rate, samples, id) = (self.rate("input")?, std::mem::take(&mut self.buffer), self.name("item"));
        let length = rate.duration(samples.len());
        if length < Duration::from_millis(100) {
            return Err("Realtime commits no less than 100 ms");
        }
        state.note(|seen| seen.finalizes += 1);
        let text = Ear::transcribe(state, rate, &samples);
        self.items.push(Item::new(&id, "caller audio", &text));
        out.notice(event("input_audio_buffer.committed", json!({"item_id": id})));
        if !self.session["audio"]["input"]["transcription"].is_null() {
            let usage = json!({"type": "duration", "seconds": length.as_secs_f64()});
            let fields = json!({"item_id": id, "content_index": 0, "transcript": text, "usage": usage});
            let delay = state.script.lock().stt.final_delay;
            out.send(Kind::Final, delay, event("conversation.item.input_audio_transcription.completed", fields));
        }
        Ok(())
    }

    fn create(&mut self, command: &Value) -> Result<(), Complaint> {
        let (given, part) = (&command["item"], &command["item"]["content"][0]);
        let is_called = self.items.iter().any(|item| item.kind == "call" && item.call_id == given["call_id"]);
        let (kind, text) = match (given["type"].as_str(), given["role"].as_str(), part["type"].as_str()) {
            (Some("message"), Some("user"), Some("input_text")) => ("caller", &part["text"]),
            (Some("message"), Some("assistant"), Some("output_text")) => ("agent", &part["text"]),
            (Some("function_call"), ..) => ("call", &given["name"]),
            (Some("function_call_output"), ..) if is_called => ("result", &given["output"]),
            _ => return Err("Realtime was given an item of the wrong shape, or a result with no call"),
        };
        let id = given["id"].as_str().map_or_else(|| self.name("item"), String::from);
        if id.len() > 32 || self.items.iter().any(|item| item.id == id) {
            return Err("an item's id must be new, and of 32 characters at most");
        }
        let index = match command["previous_item_id"].as_str() {
            None => self.items.len(),
            Some("root") => 0,
            Some(previous) => {
                self.items.iter().position(|item| item.id == previous).ok_or("no such previous item")? + 1
            }
        };
        let item = Item::new(&id, kind, text.as_str().unwrap_or_default());
        self.items.insert(index, Item { call_id: given["call_id"].clone(), ..item });
        Ok(())
    }

    fn respond(&mut self, state: &State, options: &Value, out: &mut Outbox) -> Result<(), Complaint> {
        let rate = Some(self.rate("output")?).filter(|_| self.session["output_modalities"] != json!(["text"]));
        let id = self.name("resp");
        let is_a_recital = options["conversation"] == "none";
        let (reply, fault) = if is_a_recital {
            let text = options["input"][0]["content"][0]["text"].as_str().ok_or("there is nothing to recite")?;
            state.note(|seen| seen.tts_texts.push(text.into()));
            (text.to_owned(), state.script.lock().tts.faults.take())
        } else {
            let conversation: Value = self.items.iter().map(|item| format!("{}: {}", item.kind, item.text)).collect();
            let earlier = state.seen.borrow().realtime.iter().filter(|event| event["type"] == "mock.response").count();
            let noted = json!({"type": "mock.response", "conversation": conversation, "session": self.session});
            state.note(|seen| seen.realtime.push(noted));
            let (script, last) = (&mut state.script.lock().llm, self.items.last().map_or("", |item| &item.text));
            let cued = script.cued.iter().find(|(cue, _)| last.contains(cue)).map(|(_, reply)| (*reply).to_owned());
            let reply = cued.or_else(|| script.replies.iter().cycle().nth(earlier).cloned());
            (reply.unwrap_or_default(), script.faults.take())
        };
        out.begin_output(fault);
        let script = state.script.lock().clone();
        let items = Responding::new(&id, &script, rate, out).make(&reply, fault);
        self.items.extend(items.into_iter().filter(|_| !is_a_recital));
        self.response = (id, fault == Some(Fault::Stall));
        Ok(())
    }
}
