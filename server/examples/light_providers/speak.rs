//! Cartesia's WebSocket, for 16-bit PCM. A word is 250 ms of a hum, and words come five times as fast as they play.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::f64::consts::TAU;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::SinkExt;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::{Shared, Vendors, count, with_a_small_buffer};

const WORD: Duration = Duration::from_millis(250);
const BETWEEN_WORDS: Duration = Duration::from_millis(50);
const RATES: [u32; 6] = [8_000, 16_000, 22_050, 24_000, 44_100, 48_000];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    context_id: String,
    cancel: bool,
    transcript: String,
    r#continue: bool,
    flush: bool,
    add_timestamps: bool,
    output_format: Format,
}

#[derive(Default, Deserialize)]
struct Format {
    encoding: String,
    sample_rate: u32,
}

enum Answer {
    /// A word's audio, in base64.
    Chunk(&'static str),
    Other(&'static str, Value),
}

/// One utterance, whose text may come in pieces that cut a word.
struct Context {
    text: String,
    words_voiced: usize,
    words_timed: usize,
    flushes: u32,
    last_word_due: Option<Instant>,
    answers: VecDeque<(Instant, Answer)>,
    is_closed: bool,
}

pub async fn accept(State(vendors): Shared, upgrade: WebSocketUpgrade) -> Response {
    with_a_small_buffer(upgrade).on_upgrade(async move |socket| _ = serve(vendors, socket).await)
}

/// It gives `None` when the client has gone, or has sent what is no request.
async fn serve(vendors: &Vendors, mut socket: WebSocket) -> Option<()> {
    let mut contexts = HashMap::<String, Context>::new();
    loop {
        let due = contexts.values().filter_map(|context| Some(context.answers.front()?.0)).min();
        tokio::select! {
            Some(()) = OptionFuture::from(due.map(sleep_until)) => {
                let now = Instant::now();
                for (id, context) in &mut contexts {
                    while let Some((_, answer)) = context.answers.pop_front_if(|(due, _)| *due <= now) {
                        socket.feed(Message::text(answer.into_json(id))).await.ok()?;
                    }
                }
                socket.flush().await.ok()?;
                contexts.retain(|_, context| !(context.is_closed && context.answers.is_empty()));
            }
            message = socket.recv() => {
                let Message::Text(text) = message?.ok()? else { continue };
                let request: Request = serde_json::from_str(&text).ok()?;
                if request.cancel {
                    contexts.remove(&request.context_id);
                    continue;
                }
                let context = contexts.entry(request.context_id.clone()).or_insert_with(|| Context::open(vendors));
                context.take(&request, hum(&request.output_format)?, Instant::now() + vendors.args.first_audio);
            }
        }
    }
}

impl Context {
    fn open(vendors: &Vendors) -> Self {
        count(&vendors.stats.tts_contexts);
        let (text, answers) = Default::default();
        Self { text, words_voiced: 0, words_timed: 0, flushes: 0, last_word_due: None, answers, is_closed: false }
    }

    /// A word is voiced once it has begun, and timed once it is whole. Only audio has to wait until `ready`.
    fn take(&mut self, request: &Request, audio: &'static str, ready: Instant) {
        self.text += &request.transcript;
        self.is_closed = !request.r#continue;
        if request.flush || self.is_closed || self.text.ends_with(['.', ',', '!', '?']) {
            self.text.push(' ');
        }
        let words: Vec<_> = self.text.split_whitespace().collect();
        let whole = words.len().saturating_sub(usize::from(!self.text.ends_with(char::is_whitespace)));
        let mut due = self.last_word_due.unwrap_or_else(Instant::now);
        for (index, word) in words.iter().enumerate().skip(self.words_timed) {
            if index == self.words_voiced {
                due = self.last_word_due.map_or(ready, |last| ready.max(last + BETWEEN_WORDS));
                self.answers.push_back((due, Answer::Chunk(audio)));
                (self.words_voiced, self.last_word_due) = (index + 1, Some(due));
            }
            if index < whole && request.add_timestamps {
                let [start, end] = [index, index + 1].map(|edge| WORD.as_secs_f64() * edge as f64);
                let times = json!({"word_timestamps": {"words": [word], "start": [start], "end": [end]}});
                self.answers.push_back((due, Answer::Other("timestamps", times)));
            }
        }
        self.words_timed = whole;
        if request.flush {
            self.flushes += 1;
            let flushed = json!({"flush_done": true, "flush_id": self.flushes});
            self.answers.push_back((due, Answer::Other("flush_done", flushed)));
        }
        if self.is_closed {
            self.answers.push_back((due, Answer::Other("done", json!({}))));
        }
    }
}

impl Answer {
    fn into_json(self, context: &str) -> String {
        let context = Value::from(context);
        match self {
            // Base64 needs no escapes, and looking for them would be most of this program's work.
            Self::Chunk(data) => {
                format!(r#"{{"type":"chunk","context_id":{context},"status_code":206,"done":false,"data":"{data}"}}"#)
            }
            Self::Other(kind, mut fields) => {
                (fields["type"], fields["context_id"]) = (kind.into(), context);
                (fields["status_code"], fields["done"]) = (206.into(), (kind == "done").into());
                fields.to_string()
            }
        }
    }
}

/// One word in base64. It holds whole periods, so words join smoothly, and it swells as a syllable does.
fn hum(format: &Format) -> Option<&'static str> {
    static BY_RATE: Mutex<BTreeMap<u32, &str>> = Mutex::new(BTreeMap::new());
    let rate = RATES.into_iter().find(|&rate| rate == format.sample_rate && format.encoding == "pcm_s16le")?;
    Some(*BY_RATE.lock().entry(rate).or_insert_with(|| {
        let sample = |index: u32| {
            let time = f64::from(index) / f64::from(rate);
            let tone: f64 = (1..=12).map(f64::from).map(|order| (TAU * 140.0 * order * time).sin() / order).sum();
            (tone * (3_000.0 - 600.0 * (TAU * time / WORD.as_secs_f64()).cos())) as i16
        };
        let samples = 0..(f64::from(rate) * WORD.as_secs_f64()) as u32;
        BASE64_STANDARD.encode(samples.flat_map(|index| sample(index).to_le_bytes()).collect::<Vec<_>>()).leak()
    }))
}
