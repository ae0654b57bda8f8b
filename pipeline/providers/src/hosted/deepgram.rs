//! Deepgram Listen v1.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use bytes::BytesMut;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;
use url::Url;

use super::service::{Service, Vendor};
use super::socket::Socket;
use crate::{Endpoint, Provider, ProviderError, ProviderInfo, Stt, SttEvent, SttInput, SttStream, Transcript};

const VENDOR: Vendor = Vendor {
    name: "deepgram",
    url: "wss://api.deepgram.com/v1/listen",
    model: "nova-3",
    auth_scheme: "Token",
    headers: &[],
};
/// Deepgram closes a stream that has been sent nothing for 10 s.
const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// When it is full, the stream waits for its reader.
const EVENT_QUEUE: usize = 256;
/// How far short of our own count the answer to a `Finalize` may end, and still be taken to reach it.
const FINALIZE_SLACK: Duration = Duration::from_millis(50);
/// Past this many, the oldest unanswered `Finalize` is forgotten.
const MAX_UNANSWERED: usize = 64;

/// Speech to text by Deepgram's Listen v1 API.
pub struct Deepgram {
    service: Arc<Service>,
    language: Option<String>,
}

impl Deepgram {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self { service: Arc::new(Service::new(&VENDOR, &endpoint)?), language: endpoint.language })
    }

    fn url(&self, rate: SampleRate) -> Url {
        let rate = rate.hz().to_string();
        let mut query = vec![
            ("model", self.service.info.model.as_str()),
            ("encoding", "linear16"),
            ("sample_rate", &rate),
            ("channels", "1"),
            ("interim_results", "true"),
            ("punctuate", "true"),
            // We hear the pause a network trip before Deepgram can.
            ("endpointing", "false"),
        ];
        query.extend(self.language.as_deref().map(|language| ("language", language)));
        self.service.url_with(&query)
    }
}

#[async_trait::async_trait]
impl Provider for Deepgram {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        let mut socket = Socket::open(&self.service, &self.url(SampleRate::WIDE)).await?;
        // The handshake has proved the key, the model and the query.
        let _ = socket.send([command("CloseStream")]).await;
        socket.close().await;
        Ok(())
    }
}

impl Stt for Deepgram {
    fn listen(&self, rate: SampleRate) -> SttStream {
        let (input, inputs) = mpsc::channel(SttStream::INPUT_QUEUE);
        let (reports, events) = mpsc::channel(EVENT_QUEUE);
        let (service, url) = (self.service.clone(), self.url(rate));
        tokio::spawn(async move {
            let (unanswered, audio) = (VecDeque::new(), BytesMut::new());
            let timeline = Timeline { rate, samples: 0, settled: Duration::ZERO, unanswered, audio };
            if let Err(error) = stream(&service, &url, timeline, inputs, &reports).await {
                let _ = reports.send(SttEvent::Failed(error)).await;
            }
        });
        SttStream { input, events }
    }
}

async fn stream(
    service: &Arc<Service>,
    url: &Url,
    mut timeline: Timeline,
    mut inputs: mpsc::Receiver<SttInput>,
    reports: &mpsc::Sender<SttEvent>,
) -> Result<(), ProviderError> {
    let mut socket = tokio::select! {
        socket = Socket::open(service, url) => socket?,
        () = reports.closed() => return Ok(()),
    };
    let (mut batch, mut messages, mut last_sent) = (Vec::new(), Vec::new(), Instant::now());
    loop {
        tokio::select! {
            // Input first, so that a result is read in the light of every `Settled` sent before it.
            biased;
            count = inputs.recv_many(&mut batch, 64) => match count {
                0 => break,
                _ => {
                    timeline.audio.reserve(count * size_of::<[i16; Frame::CAPACITY]>());
                    messages.extend(batch.drain(..).filter_map(|input| timeline.message_for(input)));
                }
            },
            message = socket.receive() => {
                if let Some(results) = results(service, message?)?
                    && let Some(transcript) = timeline.transcript(results)
                {
                    let _ = reports.send(SttEvent::Transcript(transcript)).await;
                }
                continue;
            }
            () = reports.closed() => break,
            () = sleep_until(last_sent + KEEP_ALIVE) => messages.push(command("KeepAlive")),
        }
        if !messages.is_empty() {
            socket.send(messages.drain(..)).await?;
            last_sent = Instant::now();
        }
    }
    let _ = socket.send([command("CloseStream")]).await;
    socket.close().await;
    Ok(())
}

fn command(name: &str) -> Message {
    Message::text(format!(r#"{{"type":"{name}"}}"#))
}

fn results(service: &Service, message: Value) -> Result<Option<Results>, ProviderError> {
    match message["type"].as_str() {
        Some("Results") => {
            serde_json::from_value(message).map(Some).map_err(|_| service.garbled("results that we cannot read"))
        }
        Some("Error") => Err(service.reported(&message)),
        _ => Ok(None),
    }
}

#[derive(Deserialize)]
struct Results {
    start: f64,
    duration: f64,
    is_final: Option<bool>,
    from_finalize: Option<bool>,
    channel: Channel,
}

#[derive(Deserialize)]
struct Channel {
    alternatives: Vec<Alternative>,
}

#[derive(Default, Deserialize)]
struct Alternative {
    transcript: String,
    words: Option<Vec<TimedWord>>,
}

#[derive(Deserialize)]
struct TimedWord {
    word: String,
    punctuated_word: Option<String>,
    start: f64,
    end: f64,
}

/// Keeps Deepgram's times in step with our count of the audio.
struct Timeline {
    rate: SampleRate,
    samples: usize,
    settled: Duration,
    /// The position of each `Finalize` that has had no answer.
    unanswered: VecDeque<Duration>,
    /// Each frame's message is split off this, which gets its room back once the batch is written.
    audio: BytesMut,
}

impl Timeline {
    fn message_for(&mut self, input: SttInput) -> Option<Message> {
        match input {
            // An empty binary message may close the stream.
            SttInput::Audio(frame) if !frame.samples().is_empty() => {
                self.samples += frame.samples().len();
                frame.samples().iter().for_each(|sample| self.audio.extend_from_slice(&sample.to_le_bytes()));
                Some(Message::binary(self.audio.split().freeze()))
            }
            SttInput::Finalize => {
                if self.unanswered.len() == MAX_UNANSWERED {
                    self.unanswered.pop_front();
                }
                self.unanswered.push_back(self.rate.duration(self.samples));
                Some(command("Finalize"))
            }
            SttInput::Settled(position) => {
                self.settled = self.settled.max(position);
                None
            }
            SttInput::Audio(_) | SttInput::SpeechBegan(_) | SttInput::Hint(_) => None,
        }
    }

    fn transcript(&mut self, results: Results) -> Option<Transcript> {
        let start = self.position(results.start);
        let mut end = self.position(results.start + results.duration).max(start);
        if results.from_finalize == Some(true) {
            let answered = self.unanswered.iter().take_while(|&&asked| asked <= end + FINALIZE_SLACK).count();
            end = self.unanswered.drain(..answered).fold(end, Duration::max);
        }
        if end < self.settled {
            return None;
        }
        let Alternative { transcript: mut text, words } =
            results.channel.alternatives.into_iter().next().unwrap_or_default();
        let words = words.unwrap_or_default();
        // A segment that was never finalized goes on repeating words that have been dealt with.
        let is_new = |word: &&TimedWord| self.position(word.start.midpoint(word.end)) >= self.settled;
        if !words.iter().all(|word| is_new(&word)) {
            let new = words.iter().filter(is_new).map(|word| word.punctuated_word.as_deref().unwrap_or(&word.word));
            text = new.collect::<Vec<_>>().join(" ");
        }
        Some(Transcript { text, start: start.max(self.settled), end, is_final: results.is_final == Some(true) })
    }

    /// Float seconds, as a whole number of the samples that we have sent.
    fn position(&self, seconds: f64) -> Duration {
        self.rate.duration(((seconds * f64::from(self.rate.hz())).round() as usize).min(self.samples))
    }
}
