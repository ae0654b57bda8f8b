//! The events of one Realtime response: a tone for each word, after a moment of silence, and then the tool calls.

use std::f32::consts::TAU;
use std::time::Duration;

use antiphon_audio::{SampleRate, g711};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::realtime::{Item, event};
use super::socket::{Kind, Outbox};
use crate::mocks::{Fault, Script};

/// A client that cuts this off must count it in when it truncates.
const LEADING_SILENCE: Duration = Duration::from_millis(300);

pub(super) struct Responding<'a> {
    id: &'a str,
    script: &'a Script,
    /// `None` for a response in text.
    rate: Option<SampleRate>,
    out: &'a mut Outbox,
    delay: Duration,
}

impl<'a> Responding<'a> {
    pub fn new(id: &'a str, script: &'a Script, rate: Option<SampleRate>, out: &'a mut Outbox) -> Self {
        Self { id, script, rate, out, delay: script.llm.first_token_delay }
    }

    /// Returns the items that it adds to the conversation, if it is let finish.
    pub fn make(mut self, reply: &str, fault: Option<Fault>) -> Vec<Item> {
        self.out.notice(event("response.created", json!({"response": {"id": self.id, "status": "in_progress"}})));
        let (calls, lines): (Vec<_>, Vec<_>) = reply.lines().partition(|line| line.starts_with('@'));
        let mut items: Vec<_> = (!lines.is_empty()).then(|| self.say(&lines.join(" "))).into_iter().collect();
        for call in calls {
            let (name, arguments) = call[1..].split_once(' ').unwrap_or((&call[1..], "{}"));
            items.push(self.call(items.len(), name, arguments));
        }
        // The arguments of a response that is cut off are reported as done all the same.
        let status = if fault == Some(Fault::DropInToolArguments) { "incomplete" } else { "completed" };
        let usage = json!({"input_tokens": 100, "output_tokens": 20, "input_token_details": {"cached_tokens": 64}});
        self.send("response.done", json!({"response": {"id": self.id, "status": status, "usage": usage}}));
        items
    }

    fn say(&mut self, text: &str) -> Item {
        let id = format!("{}_0", self.id);
        self.add(0, json!({"id": id, "type": "message", "role": "assistant", "content": []}));
        let place = json!({"response_id": self.id, "item_id": id, "output_index": 0, "content_index": 0});
        let delta = |delta: &str| {
            let mut fields = place.clone();
            fields["delta"] = delta.into();
            fields
        };
        let mut length = Duration::ZERO;
        for (index, word) in text.split_whitespace().enumerate() {
            let token = delta(&[if index == 0 { "" } else { " " }, word].concat());
            if let Some(rate) = self.rate {
                self.send("response.output_audio_transcript.delta", token);
                let silence = if index == 0 { LEADING_SILENCE } else { Duration::ZERO };
                let bytes = self.sound(rate, silence);
                // A delta may end inside a sample.
                let (first, second) = bytes.split_at((bytes.len() / 2) | 1);
                for part in [first, second] {
                    self.send("response.output_audio.delta", delta(&BASE64_STANDARD.encode(part)));
                }
                length += silence + self.script.tts.word_length;
            } else {
                self.send("response.output_text.delta", token);
            }
            self.delay += self.script.llm.token_delay;
        }
        Item { audio: length, ..Item::new(&id, if self.rate.is_some() { "agent audio" } else { "agent" }, text) }
    }

    fn sound(&self, rate: SampleRate, silence: Duration) -> Vec<u8> {
        let step = TAU * self.script.tts.pitch / rate.hz() as f32;
        let tone = (0..rate.samples(self.script.tts.word_length)).map(|at| ((at as f32 * step).sin() * 8_000.0) as i16);
        let samples = std::iter::repeat_n(0, rate.samples(silence)).chain(tone);
        match rate {
            SampleRate::NARROW => samples.map(g711::to_mu_law).collect(),
            _ => samples.flat_map(i16::to_le_bytes).collect(),
        }
    }

    fn call(&mut self, index: usize, name: &str, arguments: &str) -> Item {
        let (id, call_id) = (format!("{}_{index}", self.id), format!("call_{}_{index}", self.id));
        self.add(index, json!({"id": id, "type": "function_call", "call_id": call_id, "name": name, "arguments": ""}));
        let fields = json!({
            "response_id": self.id, "item_id": id, "output_index": index,
            "call_id": call_id, "name": name, "arguments": arguments,
        });
        self.send("response.function_call_arguments.done", fields);
        Item { call_id: call_id.into(), ..Item::new(&id, "call", name) }
    }

    /// The first item is announced at once, so a response that is cancelled leaves it behind.
    fn add(&mut self, index: usize, item: Value) {
        let fields = json!({"response_id": self.id, "output_index": index, "item": item});
        match index {
            0 => self.out.notice(event("response.output_item.added", fields)),
            _ => self.send("response.output_item.added", fields),
        }
    }

    fn send(&mut self, kind: &str, fields: Value) {
        self.out.send(Kind::Output, self.delay, event(kind, fields));
    }
}
