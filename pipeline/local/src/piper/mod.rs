//! Text to speech with Piper, or with espeak-ng alone.

mod clauses;
mod espeak;
pub mod formant;
mod level;
#[cfg(test)]
mod tests;
mod vocoder;
mod voice;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Resampler, SampleRate};
use antiphon_providers::{Job, Provider, ProviderError, ProviderInfo, Tts, TtsEvent, TtsSession, Urgency, Utterance};
use tokio::sync::mpsc;
pub use voice::Voice;

use crate::hub::{Hub, ModelFile, is_plain_name};
use crate::refused;
use crate::scheduler::{Priority, Scheduler, Stage, pause, unless};

/// With this much audio in hand, more can wait for other work.
const LEAD: Duration = Duration::from_millis(400);
/// When this many pieces are unread, about a minute of speech, the voice waits.
const EVENT_QUEUE: usize = 256;

/// Finds a voice's `.onnx` and `.onnx.json`, by its name or by the absolute path of the file or its folder.
pub async fn files(voice: &str) -> Result<[ModelFile; 2], ProviderError> {
    let path = Path::new(voice);
    if path.is_absolute() {
        let mut found: Vec<_> = match path.read_dir() {
            Ok(folder) => folder.flatten().map(|file| file.path()).collect(),
            Err(_) => vec![path.into()],
        };
        found.retain(|file| file == path || file.extension().is_some_and(|extension| extension == "onnx"));
        let [onnx] = &found[..] else {
            return Err(refused(format!("{voice} holds {} .onnx files; name the voice's own file", found.len())));
        };
        return Ok([ModelFile::at(onnx.clone())?, ModelFile::at(onnx.with_added_extension("json"))?]);
    }
    let (true, [locale, speaker, quality]) = (is_plain_name(voice), &voice.split('-').collect::<Vec<_>>()[..]) else {
        return Err(refused(format!("{voice:?} is neither a voice such as en_US-john-medium nor an absolute path")));
    };
    let onnx = format!("{}/{locale}/{speaker}/{quality}/{voice}.onnx", locale.split('_').next().unwrap_or(locale));
    let (hub, voices) = (Hub::from_env()?, "rhasspy/piper-voices");
    Ok([hub.file(voices, &onnx).await?, hub.file(voices, &format!("{onnx}.json")).await?])
}

/// The sound of one clause, a piece at a time.
pub type Samples<'a> = Box<dyn Iterator<Item = Vec<f32>> + Send + 'a>;

/// What turns a clause into sound.
pub trait Speaker: Send + Sync {
    /// The rate of its samples, and the gain that brings them to the line's level.
    fn rate_and_gain(&self) -> (SampleRate, f32);

    /// Voices one clause.
    fn say(&self, clause: &clauses::Clause) -> Result<Samples<'_>, ProviderError>;
}

impl Speaker for Voice {
    fn rate_and_gain(&self) -> (SampleRate, f32) {
        (self.rate, self.gain)
    }

    fn say(&self, clause: &clauses::Clause) -> Result<Samples<'_>, ProviderError> {
        Ok(Box::new(self.speak(&self.symbols(clause)?)?))
    }
}

/// An embedded voice.
#[derive(Clone)]
pub struct Piper {
    info: ProviderInfo,
    voice: Arc<dyn Speaker>,
    scheduler: Scheduler,
}

impl Piper {
    /// Serves `voice` on `scheduler`.
    pub fn new(name: &str, voice: Arc<dyn Speaker>, scheduler: Scheduler) -> Self {
        Self { info: crate::info(name), voice, scheduler }
    }
}

#[async_trait::async_trait]
impl Provider for Piper {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        let Utterance { phrases, mut events } =
            self.session(SampleRate::NARROW).speak(Job::new(Urgency::Partial, None));
        let _ = phrases.try_send("1 2".into());
        drop(phrases);
        while let Some(event) = events.recv().await {
            if let TtsEvent::Failed(error) = event {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Tts for Piper {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        Box::new(Session { piper: self.clone(), rate })
    }
}

struct Session {
    piper: Piper,
    rate: SampleRate,
}

impl TtsSession for Session {
    fn speak(&self, job: Job) -> Utterance {
        let ((phrases, received), (sent, events)) =
            (mpsc::channel(Utterance::PHRASE_QUEUE), mpsc::channel(EVENT_QUEUE));
        let (voice, rate, priority) = (self.piper.voice.clone(), self.rate, Priority::of(Stage::Tts, job));
        self.piper.scheduler.spawn(priority.clone(), async move {
            let reply = Reply { events: &sent, rate, priority, runs_out: Instant::now() };
            if let Some(Err(error)) = unless(sent.closed(), reply.voice(&*voice, received)).await {
                let _ = sent.send(TtsEvent::Failed(error)).await;
            }
        });
        Utterance { phrases, events }
    }
}

struct Reply<'a> {
    events: &'a mpsc::Sender<TtsEvent>,
    rate: SampleRate,
    priority: Arc<Priority>,
    /// When the audio sent so far ends, if it is played as soon as it can be.
    runs_out: Instant,
}

impl Reply<'_> {
    async fn voice(mut self, voice: &dyn Speaker, mut phrases: mpsc::Receiver<String>) -> Result<(), ProviderError> {
        let (rate, gain) = voice.rate_and_gain();
        let mut resampler = Resampler::new(rate, self.rate);
        while let Some(phrase) = phrases.recv().await {
            for clause in clauses::clauses(&phrase) {
                let (mut leveller, mut audio) = (level::Leveller::new(gain), Vec::new());
                let speech = voice.say(&clause)?;
                pause().await;
                for samples in speech {
                    resampler.push(&leveller.push(&samples), &mut audio);
                    self.send(std::mem::take(&mut audio)).await;
                    pause().await;
                }
                resampler.push(&leveller.finish(rate.samples(clause.gap())), &mut audio);
                resampler.flush(&mut audio);
                self.send(audio).await;
            }
            let _ = self.events.send(TtsEvent::PhraseDone).await;
            pause().await;
        }
        Ok(())
    }

    async fn send(&mut self, audio: Vec<i16>) {
        if !audio.is_empty() {
            self.runs_out = self.runs_out.max(Instant::now()) + self.rate.duration(audio.len());
            self.priority.relax_until(self.runs_out.checked_sub(LEAD).unwrap_or_else(Instant::now));
            let _ = self.events.send(TtsEvent::Audio(audio)).await;
        }
    }
}
