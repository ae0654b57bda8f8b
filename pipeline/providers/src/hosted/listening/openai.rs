//! OpenAI's transcription endpoint, and the many servers that copy it. Each utterance is posted as a WAV file.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use antiphon_audio::SampleRate;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, poll_fn};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::takes::{Take, Takes};
use crate::hosted::event_stream::whole_body;
use crate::hosted::http_pool::{Lease, Pools};
use crate::hosted::service::{Service, Vendor};
use crate::hosted::trial::Trial;
use crate::{Endpoint, Provider, ProviderError, ProviderInfo, Stt, SttEvent, SttInput, SttSignal, SttStream};

const VENDOR: Vendor = Vendor {
    name: "openai",
    url: "https://api.openai.com/v1",
    model: "gpt-4o-mini-transcribe",
    auth_scheme: "Bearer",
    headers: &[],
};
/// OpenAI refuses a shorter file.
const SHORTEST_FILE: Duration = Duration::from_millis(100);

/// Speech to text by an OpenAI-compatible `/audio/transcriptions`.
pub struct OpenAiTranscription {
    form: Arc<Form>,
    pools: Pools,
    trial: Trial,
}

impl OpenAiTranscription {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?.or_path("/v1"));
        let fields = service.body_with(json!({
            "model": service.info.model,
            "response_format": "json",
            "language": super::bare_language(&endpoint),
            "prompt": super::glossary(&endpoint),
        }));
        let pools = Pools::new(&service, service.route("models"));
        let boundary = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { form: Arc::new(Form { service, fields, boundary }), pools, trial: Trial::default() })
    }
}

#[async_trait::async_trait]
impl Provider for OpenAiTranscription {
    fn info(&self) -> &ProviderInfo {
        &self.form.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.pools.reach().await?;
        let silence = self.form.with_file(SampleRate::WIDE, &[]);
        let asking = async { self.form.post(&self.pools.lease()?, silence, || {}).await };
        self.trial.run(asking.map(Result::err)).await
    }
}

impl Stt for OpenAiTranscription {
    fn listen(&self, rate: SampleRate) -> SttStream {
        let (form, lease) = (self.form.clone(), self.pools.lease());
        super::spawn(move |inputs, reports| async move { stream(&form, &lease?, rate, inputs, &reports).await })
    }
}

type Request<'a> = (Take, BoxFuture<'a, Result<String, ProviderError>>);

async fn stream(
    form: &Form,
    lease: &Lease,
    rate: SampleRate,
    mut inputs: mpsc::Receiver<SttInput>,
    reports: &mpsc::Sender<SttEvent>,
) -> Result<(), ProviderError> {
    let (mut takes, mut requests) = (Takes::new(rate), VecDeque::<Request>::new());
    loop {
        tokio::select! {
            biased;
            input = inputs.recv() => {
                let Some(input) = input else { return Ok(()) };
                match input {
                    SttInput::SpeechBegan(_) => lease.expect_request(),
                    SttInput::Settled(position) => requests.retain(|(take, _)| take.start >= position),
                    _ => {}
                }
                let Some(take) = takes.push(&input, true) else { continue };
                // The oldest request for this utterance goes on, so that a caller who pauses often is heard meanwhile.
                if requests.iter().filter(|(other, _)| other.start == take.start).count() > 1 {
                    requests.pop_back();
                }
                let (samples, reports) = (takes.samples(take), reports.downgrade());
                let stamp = move || {
                    if let Some(reports) = reports.upgrade().filter(|_| take.is_final) {
                        let _ = reports.try_send(SttEvent::Signal(SttSignal::FinalizeSent(Instant::now())));
                    }
                };
                requests.push_back((take, match samples {
                    [] => std::future::ready(Ok(String::new())).boxed(),
                    _ => form.post(lease, form.with_file(rate, samples), stamp).boxed(),
                }));
            }
            (take, text) = next_answer(&mut requests) => {
                if let Some(transcript) = take.transcript(&text?, takes.settled()) {
                    let _ = reports.send(SttEvent::Transcript(transcript)).await;
                }
            }
            () = reports.closed() => return Ok(()),
        }
    }
}

/// A transcript wipes out those that start after it, so only the earliest utterance's requests are run.
async fn next_answer(requests: &mut VecDeque<Request<'_>>) -> (Take, Result<String, ProviderError>) {
    poll_fn(|context| {
        let earliest = requests.front().map(|(take, _)| take.start);
        let running = requests.iter_mut().take_while(|(take, _)| Some(take.start) == earliest);
        let answered = running.enumerate().find_map(|(index, (take, request))| match request.poll_unpin(context) {
            Poll::Ready(text) => Some((index, *take, text)),
            Poll::Pending => None,
        });
        let Some((index, take, text)) = answered else { return Poll::Pending };
        requests.drain(..=index);
        Poll::Ready((take, text))
    })
    .await
}

/// The request, as `multipart/form-data`.
struct Form {
    service: Arc<Service>,
    fields: Value,
    boundary: String,
}

impl Form {
    fn with_file(&self, rate: SampleRate, samples: &[i16]) -> Bytes {
        let part = |name: &str| format!("--{}\r\nContent-Disposition: form-data; name={name:?}", self.boundary);
        let mut head = String::new();
        for (name, value) in self.fields.as_object().into_iter().flatten() {
            let (name, values) = match value {
                Value::Null => continue,
                Value::Array(items) => (format!("{}[]", name.trim_end_matches("[]")), items.as_slice()),
                one => (name.clone(), std::slice::from_ref(one)),
            };
            for value in values {
                let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                head += &format!("{}\r\n\r\n{text}\r\n", part(&name));
            }
        }
        head += &format!("{}; filename=\"speech.wav\"\r\nContent-Type: audio/wav\r\n\r\n", part("file"));
        let mut body = head.into_bytes();
        write_wav(rate, samples, &mut body);
        body.extend(format!("\r\n--{}--\r\n", self.boundary).bytes());
        body.into()
    }

    async fn post(
        &self,
        lease: &Lease,
        body: Bytes,
        on_written: impl Fn() + Clone + Send + Sync + 'static,
    ) -> Result<String, ProviderError> {
        let (mut lane, kind) = (lease.lane(), format!("multipart/form-data; boundary={}", self.boundary));
        let response = lane.post(self.service.route("audio/transcriptions"), &kind, body, None, on_written).await?;
        let answer: Value = serde_json::from_slice(&whole_body(response).await)
            .map_err(|_| self.service.garbled("an answer that is not JSON, is cut off or is over 4 MiB"))?;
        lane.kept_open();
        match (answer["text"].as_str(), answer.get("error")) {
            (Some(text), _) => Ok(text.into()),
            (None, Some(error)) => Err(self.service.reported(error)),
            (None, None) => Err(self.service.garbled("an answer with no `text`")),
        }
    }
}

fn write_wav(rate: SampleRate, samples: &[i16], out: &mut Vec<u8>) {
    let (channels, bits_per_sample, sample_format) = (1, 16, hound::SampleFormat::Int);
    let spec = hound::WavSpec { channels, sample_rate: rate.hz(), bits_per_sample, sample_format };
    let count = samples.len().max(rate.samples(SHORTEST_FILE));
    let mut file = std::io::Cursor::new(Vec::new());
    let written = hound::WavWriter::new(&mut file, spec).and_then(|mut wav| {
        let mut writer = wav.get_i16_writer(count as u32);
        samples.iter().chain(std::iter::repeat(&0)).take(count).for_each(|&sample| writer.write_sample(sample));
        writer.flush()?;
        wav.finalize()
    });
    written.expect("memory takes any write");
    out.append(file.get_mut());
}
