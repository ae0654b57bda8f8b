//! OpenAI's speech endpoint, and the servers that copy it: a request for each phrase.

use std::collections::VecDeque;
use std::sync::Arc;

use antiphon_audio::SampleRate;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::connection::or_never;
use super::reply::Reply;
use super::wav::{Start, read_start};
use super::{HostedTts, Transport};
use crate::hosted::http_pool::{HttpPool, Lease, Pools};
use crate::hosted::http_post::media_type;
use crate::hosted::service::{Service, Vendor};
use crate::{Endpoint, Job, ProviderError, TtsSession, Utterance};

const VENDOR: Vendor = Vendor {
    name: "openai",
    url: "https://api.openai.com/v1",
    model: "gpt-4o-mini-tts",
    auth_scheme: "Bearer",
    headers: &[],
};
const VOICE: &str = "alloy";
/// The next phrase is asked for while one sounds, which hides its wait.
const IN_FLIGHT: usize = 2;
/// When it is full, the response waits for its turn.
const PIECE_QUEUE: usize = 64;
const NOT_PCM: &str = "something other than 16-bit mono PCM or WAV; check `url` and `response_format`";

impl HostedTts {
    /// OpenAI, or a server of its speech API.
    pub fn openai(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?);
        let voice = endpoint.voice.as_deref().unwrap_or(VOICE);
        let settings =
            service.body_with(json!({"model": service.info.model, "voice": voice, "response_format": "pcm"}));
        // OpenAI has one rate. Some other servers take this field.
        let asked = settings["sample_rate"].as_u64().and_then(|hz| SampleRate::new(hz.try_into().ok()?));
        let voice = Voice { service: service.clone(), settings, rate: asked.unwrap_or(SampleRate::SUPER_WIDE) };
        let pools = Pools::new(&service, service.route("models"));
        Ok(Self::new(service, Requests { voice: Arc::new(voice), pools }))
    }
}

struct Voice {
    service: Arc<Service>,
    settings: Value,
    rate: SampleRate,
}

struct Requests {
    voice: Arc<Voice>,
    pools: Pools,
}

#[async_trait::async_trait]
impl Transport for Requests {
    async fn reach(&self) -> Result<(), ProviderError> {
        self.pools.reach().await.map(drop)
    }

    fn session(&self, line: SampleRate) -> Box<dyn TtsSession> {
        Box::new(Session { voice: self.voice.clone(), lease: self.pools.lease(), line })
    }
}

struct Session {
    voice: Arc<Voice>,
    lease: Result<Lease, ProviderError>,
    line: SampleRate,
}

impl TtsSession for Session {
    fn speak(&self, job: Job) -> Utterance {
        let (mut reply, utterance) = Reply::new(self.voice.service.clone(), job, self.voice.rate, self.line);
        match &self.lease {
            Ok(lease) => drop(crate::spawn_in_call(speak(reply, self.voice.clone(), Arc::clone(lease)))),
            Err(error) => reply.fail(error.clone()),
        }
        utterance
    }
}

enum Piece {
    Rate(SampleRate),
    Pcm(Bytes),
    Failed(ProviderError),
}

async fn speak(mut reply: Reply, voice: Arc<Voice>, pool: Arc<HttpPool>) {
    let mut responses = VecDeque::<mpsc::Receiver<Piece>>::new();
    while !reply.is_over() {
        while responses.len() < IN_FLIGHT
            && let Some(text) = reply.next_text()
        {
            let (pieces, response) = mpsc::channel(PIECE_QUEUE);
            let (voice, pool, job) = (voice.clone(), pool.clone(), reply.job.clone());
            crate::spawn_in_call(async move {
                let fetched = tokio::select! {
                    fetched = voice.fetch(text, &pool, job, &pieces) => fetched,
                    () = pieces.closed() => return,
                };
                if let Err(error) = fetched {
                    let _ = pieces.send(Piece::Failed(error)).await;
                }
            });
            responses.push_back(response);
        }
        tokio::select! {
            () = reply.take_input() => {}
            piece = or_never(responses.front_mut().map(mpsc::Receiver::recv)) => match piece {
                Some(Piece::Rate(rate)) => reply.comes_at(rate),
                Some(Piece::Pcm(bytes)) => reply.audio(&bytes),
                Some(Piece::Failed(error)) => reply.fail(error),
                None if reply.sounded().is_zero() => reply.fail_as_silent(),
                None => {
                    responses.pop_front();
                    reply.context_done();
                }
            },
        }
    }
}

impl Voice {
    async fn fetch(
        &self,
        text: String,
        pool: &HttpPool,
        job: Job,
        pieces: &mpsc::Sender<Piece>,
    ) -> Result<(), ProviderError> {
        let (service, mut body, mut lane) = (&self.service, self.settings.clone(), pool.lane());
        body["input"] = text.into();
        let (url, parent) = (service.route("audio/speech"), job.traceparent.as_deref());
        let stamped = job.clone();
        let on_sent = move || stamped.mark_speech_sent();
        let mut response = lane.post(url, "application/json", body.to_string().into(), parent, on_sent).await?;
        // Played as PCM, any of these would be loud noise.
        let kind = media_type(&response);
        if ["text/", "json", "mpeg", "mp3", "aac", "ogg", "opus", "flac"].iter().any(|other| kind.contains(other)) {
            return Err(service.garbled(NOT_PCM));
        }
        let lost = |error: reqwest::Error| service.network_fault("lost the connection to", &error.without_url());
        let mut start = Some(Vec::new());
        while let Some(mut bytes) = response.chunk().await.map_err(lost)? {
            if let Some(head) = &mut start {
                head.extend_from_slice(&bytes);
                let (rate, from) = match read_start(head) {
                    Start::Unknown => continue,
                    Start::Bare => (self.rate, 0),
                    Start::Wav(rate, from) => (rate, from),
                    Start::Unplayable => return Err(service.garbled(NOT_PCM)),
                };
                (bytes, start) = (head.split_off(from).into(), None);
                let _ = pieces.send(Piece::Rate(rate)).await;
            }
            let _ = pieces.send(Piece::Pcm(bytes)).await;
        }
        lane.kept_open();
        Ok(())
    }
}
