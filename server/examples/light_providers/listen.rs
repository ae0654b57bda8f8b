//! Deepgram Listen v1, for 16-bit mono. Nothing is recognised: each 300 ms of sound is given the next word of a list.

use std::collections::VecDeque;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::future::OptionFuture;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};

use crate::{Shared, Vendors, count, with_a_small_buffer};

const WORDS: [&str; 7] = ["doctor", "letter", "kitchen", "blanket", "mirror", "ladder", "orchard"];
/// A block above about -44 dBFS is sound.
const QUIETEST_RMS: i64 = 200;
const BLOCK_MS: u64 = 10;
const WORD_MS: u64 = 300;
/// Shorter gaps fall within a word, and end nothing.
const GAP_MS: u64 = 100;
const INTERIM_MS: u64 = 200;

#[derive(Deserialize)]
pub struct Options {
    encoding: String,
    sample_rate: usize,
    interim_results: Option<String>,
    endpointing: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Command {
    KeepAlive,
    Finalize,
    CloseStream,
}

/// Why a result is sent.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Interim,
    Silence,
    Asked,
}

struct Word {
    text: &'static str,
    start: u64,
    end: u64,
}

/// Times are milliseconds of audio.
#[derive(Default)]
struct Recogniser {
    block_bytes: usize,
    sends_interims: bool,
    endpoint_after: Option<u64>,
    unread: Vec<u8>,
    /// Those since the last final.
    words: Vec<Word>,
    words_given: usize,
    last_final: u64,
    position: u64,
}

pub async fn accept(State(vendors): Shared, Query(options): Query<Options>, upgrade: WebSocketUpgrade) -> Response {
    if options.encoding != "linear16" || ![8_000, 16_000, 24_000, 48_000].contains(&options.sample_rate) {
        return (StatusCode::BAD_REQUEST, "expected linear16 at 8, 16, 24 or 48 kHz").into_response();
    }
    let recogniser = Recogniser {
        block_bytes: options.sample_rate * BLOCK_MS as usize / 1000 * size_of::<i16>(),
        sends_interims: options.interim_results.as_deref() == Some("true"),
        endpoint_after: options.endpointing.map_or(Some(GAP_MS), |ms| ms.parse().ok().map(|ms| GAP_MS.max(ms))),
        ..Recogniser::default()
    };
    count(&vendors.stats.stt_streams);
    with_a_small_buffer(upgrade).on_upgrade(async move |socket| _ = serve(vendors, recogniser, socket).await)
}

/// It gives `None` when the client has gone, or has sent what is no command.
async fn serve(vendors: &Vendors, mut recogniser: Recogniser, mut socket: WebSocket) -> Option<()> {
    let mut results = VecDeque::<(Instant, String)>::new();
    loop {
        let due = results.front().map(|&(due, _)| due);
        tokio::select! {
            biased;
            Some(()) = OptionFuture::from(due.map(sleep_until)) => {
                socket.send(Message::text(results.pop_front()?.1)).await.ok()?;
            }
            message = socket.recv() => {
                let mut post = |result| results.push_back((Instant::now() + vendors.args.transcript, result));
                match message?.ok()? {
                    Message::Binary(audio) => recogniser.hear(&audio, post),
                    Message::Text(text) => match serde_json::from_str(&text).ok()? {
                        Command::KeepAlive => {}
                        Command::Finalize => post(recogniser.result(Occasion::Asked)),
                        Command::CloseStream => return socket.send(Message::Close(None)).await.ok(),
                    },
                    _ => {}
                }
            }
        }
    }
}

impl Recogniser {
    fn hear(&mut self, audio: &[u8], mut post: impl FnMut(String)) {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(audio);
        for block in unread.chunks_exact(self.block_bytes) {
            let samples = block.as_chunks().0;
            let energy: i64 = samples.iter().map(|&bytes| i64::from(i16::from_le_bytes(bytes)).pow(2)).sum();
            if let Some(occasion) = self.advance(energy > QUIETEST_RMS.pow(2) * samples.len() as i64) {
                post(self.result(occasion));
            }
        }
        unread.drain(..unread.len() / self.block_bytes * self.block_bytes);
        self.unread = unread;
    }

    fn advance(&mut self, is_sound: bool) -> Option<Occasion> {
        let (start, end) = (self.position, self.position + BLOCK_MS);
        self.position = end;
        match self.words.last_mut() {
            Some(word) if is_sound && start < word.start + WORD_MS && start < word.end + GAP_MS => word.end = end,
            _ if is_sound => {
                self.words.push(Word { text: WORDS[self.words_given % WORDS.len()], start, end });
                self.words_given += 1;
            }
            Some(word) if self.endpoint_after.is_some_and(|quiet| end - word.end >= quiet) => {
                return Some(Occasion::Silence);
            }
            _ => {}
        }
        (self.sends_interims && end.is_multiple_of(INTERIM_MS)).then_some(Occasion::Interim)
    }

    fn result(&mut self, occasion: Occasion) -> String {
        let is_final = occasion != Occasion::Interim;
        let seconds = |ms: u64| ms as f64 / 1e3;
        let mut transcript = self.words.iter().map(|word| word.text).collect::<Vec<_>>().join(" ");
        if is_final && !transcript.is_empty() {
            transcript[..1].make_ascii_uppercase();
            transcript.push('.');
        }
        let timed = |(word, written): (&Word, &str)| {
            let (text, start, end) = (word.text, seconds(word.start), seconds(word.end));
            format!(r#"{{"word":"{text}","start":{start},"end":{end},"confidence":1,"punctuated_word":"{written}"}}"#)
        };
        let words = self.words.iter().zip(transcript.split(' ')).map(timed).collect::<Vec<_>>().join(",");
        let (start, duration) = (seconds(self.last_final), seconds(self.position - self.last_final));
        if is_final {
            self.words.clear();
            self.last_final = self.position;
        }
        format!(
            concat!(
                r#"{{"type":"Results","channel_index":[0,1],"start":{},"duration":{},"#,
                r#""is_final":{},"speech_final":{},"from_finalize":{},"#,
                r#""channel":{{"alternatives":[{{"transcript":"{}","confidence":1,"words":[{}]}}]}},"#,
                r#""metadata":{{"request_id":"mock","model_uuid":"mock","#,
                r#""model_info":{{"name":"mock","version":"1","arch":"mock"}}}}}}"#,
            ),
            start,
            duration,
            is_final,
            occasion == Occasion::Silence,
            occasion == Occasion::Asked,
            transcript,
            words,
        )
    }
}
