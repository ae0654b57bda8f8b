//! A session's settings, and the events that we send.

use std::sync::Arc;

use antiphon_audio::SampleRate;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::audio;
use crate::hosted::listening::{bare_language, glossary};
use crate::hosted::service::{Service, Vendor};
use crate::hosted::socket::Socket;
use crate::{ChatRequest, Endpoint, ProviderError, Role};

const VENDOR: Vendor = Vendor {
    name: "openai-realtime",
    url: "wss://api.openai.com/v1/realtime",
    model: "gpt-realtime",
    auth_scheme: "Bearer",
    headers: &[],
};
const VOICE: &str = "marin";
const TRANSCRIBER: &str = "gpt-4o-mini-transcribe";
/// The limit counts audio too, at about this many tokens in all for each token of text.
const TOKENS_WHEN_SPOKEN: u32 = 8;
const MOST_TOKENS: u32 = 4_096;
/// Marks an event whose failure does no harm: what it would cancel, cut or delete is gone already.
const TIDYING: &str = "tidying";

pub(super) struct Model {
    pub service: Arc<Service>,
    voice: String,
    transcription: Value,
}

impl Model {
    pub fn new(endpoint: &Endpoint) -> Result<Self, ProviderError> {
        let mut transcription = json!({"model": TRANSCRIBER});
        for (name, value) in [("language", bare_language(endpoint)), ("prompt", glossary(endpoint))] {
            value.into_iter().for_each(|value| transcription[name] = value.into());
        }
        let voice = endpoint.voice.as_deref().unwrap_or(VOICE).into();
        Ok(Self { service: Arc::new(Service::new(&VENDOR, endpoint)?.or_path("/v1/realtime")), voice, transcription })
    }

    pub async fn open(&self, heard: SampleRate, spoken: Option<SampleRate>) -> Result<Socket, ProviderError> {
        let url = self.service.url_with(&[("model", self.service.info.model.as_str())]);
        let mut socket = Socket::open(&self.service, &url).await?;
        let mut session = json!({
            "type": "realtime",
            "output_modalities": [if spoken.is_some() { "audio" } else { "text" }],
            "audio": {
                // We hear the pause a network trip before the server can, and know what has been played.
                "input": {"format": audio::format(heard), "transcription": self.transcription, "turn_detection": null},
                "output": {"format": audio::format(spoken.unwrap_or(heard)), "voice": self.voice},
            },
        });
        merge(&mut session, self.service.body_with(json!({})));
        socket.send([event("session.update", json!({"session": session}))]).await?;
        Ok(socket)
    }

    /// The part of the settings that comes with each request.
    pub fn brief(&self, request: &ChatRequest, is_spoken: bool) -> Value {
        let system = request.messages.iter().filter(|message| message.role == Role::System);
        let instructions = system.map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n\n");
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters})
        });
        let mut brief = json!({"type": "realtime", "instructions": instructions, "tools": tools.collect::<Value>()});
        if !self.service.sets("max_output_tokens") {
            let tokens = request.max_tokens.saturating_mul(if is_spoken { TOKENS_WHEN_SPOKEN } else { 1 });
            brief["max_output_tokens"] = tokens.clamp(1, MOST_TOKENS).into();
        }
        brief
    }

    /// An `error` event, unless it does no harm.
    pub fn failure(&self, event: &Value) -> Option<ProviderError> {
        let error = &event["error"];
        let is_harmless = error["event_id"] == TIDYING || error["code"] == "response_cancel_not_active";
        (!is_harmless).then(|| self.service.reported(error))
    }
}

pub(super) fn event(kind: &str, mut fields: Value) -> Message {
    fields["type"] = kind.into();
    Message::text(fields.to_string())
}

pub(super) fn tidying(kind: &str, mut fields: Value) -> Message {
    fields["event_id"] = TIDYING.into();
    event(kind, fields)
}

/// The settings are nested, so one of the user's must not wipe out those beside it.
fn merge(ours: &mut Value, theirs: Value) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            theirs.into_iter().for_each(|(name, value)| merge(ours.entry(name).or_insert(Value::Null), value));
        }
        (ours, theirs) => *ours = theirs,
    }
}
