//! The lines that are voiced before any call, so that they can be played at once and when every provider is down.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_audio::{Resampler, SampleRate, first_audible};
use antiphon_core::speech::Diction;
use antiphon_core::{Stored, StoredLines};
use antiphon_providers::{Endpoint, FailureKind, Job, ProviderError, Tts, TtsEvent, TtsSession, Urgency};
use sha2::{Digest, Sha256};

const RATE: SampleRate = SampleRate::SUPER_WIDE;
/// Part of each cached file's name. Files of another version are not read.
const CACHE_VERSION: u32 = 1;
/// The longest that a TTS may be silent while it voices a line.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Recording {
    samples: Vec<i16>,
    /// The same for G.711, made once instead of on every call.
    narrow: Vec<i16>,
}

impl Recording {
    fn at(&self, rate: SampleRate) -> Vec<i16> {
        if rate == SampleRate::NARROW { self.narrow.clone() } else { Resampler::convert_all(RATE, rate, &self.samples) }
    }
}

pub(crate) struct StoredAudio {
    diction: Diction,
    /// The engine's own lines, with their words.
    lines: Vec<(Stored, String, Recording)>,
    /// The dialog's fixed sentences, by their spoken form.
    sentences: HashMap<String, Recording>,
}

/// Voices texts, or finds them on disk.
struct Studio<'a> {
    tts: &'a dyn Tts,
    cache: Option<(&'a Endpoint, &'a Path)>,
    session: Option<Box<dyn TtsSession>>,
}

impl Studio<'_> {
    async fn record(&mut self, spoken: String) -> Result<Recording, ProviderError> {
        let path = self.cache.map(|(voice, folder)| cache_path(folder, self.tts, voice, &spoken));
        let samples = match path.as_deref().and_then(read_cached) {
            Some(samples) => samples,
            None => {
                let session = self.session.get_or_insert_with(|| self.tts.session(RATE));
                let samples = synthesize(&**session, RATE, self.tts.info().name, spoken).await?;
                if let Some(Err(error)) = path.map(|path| write_cached(&path, &samples)) {
                    tracing::warn!("a stored line could not be cached: {error}");
                }
                samples
            }
        };
        Ok(Recording { narrow: Resampler::convert_all(RATE, SampleRate::NARROW, &samples), samples })
    }
}

impl StoredAudio {
    pub(crate) async fn voice(
        file: &AgentFile,
        phrases: &[String],
        tts: &dyn Tts,
        cache: Option<(&Endpoint, &Path)>,
    ) -> Result<Self, ProviderError> {
        let fixed = [
            (Stored::IdlePrompt, &file.idle.prompt),
            (Stored::Goodbye, &file.idle.goodbye),
            (Stored::Apology, &file.fallback.apology),
            (Stored::NotHeard, &file.fallback.not_heard),
            (Stored::Noisy, &file.fallback.noisy),
            (Stored::GiveUp, &file.fallback.give_up),
        ];
        let hand_over = file.fallback.transfer.iter().map(|_| (Stored::HandOver, &file.fallback.hand_over));
        let greeting = file.greeting.iter().map(|text| (Stored::Greeting, text));
        let notice = file.recording_notice.iter().map(|text| (Stored::RecordingNotice, text));
        let acknowledgements =
            file.acknowledgements.iter().enumerate().map(|(n, text)| (Stored::Acknowledgement(n), text));
        let mut studio = Studio { tts, cache, session: None };
        let diction = &file.speaking.diction;
        let mut stored = Self { diction: diction.clone(), lines: Vec::new(), sentences: HashMap::new() };
        for (name, text) in greeting.chain(notice).chain(fixed).chain(hand_over).chain(acknowledgements) {
            let spoken = diction.spoken(text);
            if !spoken.is_empty() {
                stored.lines.push((name, text.clone(), studio.record(spoken).await?));
            }
        }
        for spoken in phrases.iter().flat_map(|text| diction.sentences(text)).map(|sentence| sentence.spoken()) {
            if let Entry::Vacant(place) = stored.sentences.entry(spoken.clone()) {
                place.insert(studio.record(spoken).await?);
            }
        }
        Ok(stored)
    }

    /// Takes a text that `other` has in another language's voice. It follows the greeting, and serves in any reply.
    pub(crate) fn add_offer(&mut self, offer: &str, other: &Self) {
        let mut greeting = self.lines.iter_mut().find(|(name, ..)| *name == Stored::Greeting);
        for (ours, theirs) in self.diction.sentences(offer).iter().zip(other.diction.sentences(offer)) {
            let Some(sound) = other.sentences.get(&theirs.spoken()) else { continue };
            if let Some((_, text, whole)) = &mut greeting {
                *text = format!("{text} {}", theirs.written());
                whole.samples.extend(&sound.samples);
                whole.narrow.extend(&sound.narrow);
            }
            self.sentences.insert(ours.spoken(), sound.clone());
        }
    }

    pub(crate) fn lines(&self) -> StoredLines {
        let lines =
            self.lines.iter().map(|(name, text, sound)| (*name, text.clone(), RATE.duration(sound.samples.len())));
        StoredLines(lines.collect())
    }

    pub(crate) fn samples(&self, wanted: Stored, rate: SampleRate) -> Vec<i16> {
        self.lines.iter().find(|(name, ..)| *name == wanted).map(|(.., sound)| sound.at(rate)).unwrap_or_default()
    }

    pub(crate) fn has_sentence(&self, spoken: &str) -> bool {
        self.sentences.contains_key(spoken)
    }

    pub(crate) fn sentence(&self, spoken: &str, rate: SampleRate) -> Option<Vec<i16>> {
        self.sentences.get(spoken).map(|sound| sound.at(rate))
    }
}

/// Voices a text whole, without its leading silence.
pub(crate) async fn synthesize(
    session: &dyn TtsSession,
    rate: SampleRate,
    provider: &'static str,
    text: String,
) -> Result<Vec<i16>, ProviderError> {
    let failure = |kind, cause| ProviderError::new(provider, kind, cause);
    let mut utterance = session.speak(Job::new(Urgency::Partial, None));
    let _ = utterance.phrases.try_send(text);
    drop(utterance.phrases);
    let mut samples = Vec::new();
    loop {
        match tokio::time::timeout(PATIENCE, utterance.events.recv()).await {
            Ok(Some(TtsEvent::Audio(audio))) => samples.extend(audio),
            Ok(Some(TtsEvent::Word(_))) => {}
            Ok(Some(TtsEvent::PhraseDone)) => break,
            Ok(Some(TtsEvent::Failed(error))) => return Err(error),
            Ok(None) | Err(_) => {
                return Err(failure(FailureKind::Unavailable, "it did not finish voicing a stored line"));
            }
        }
    }
    let start =
        first_audible(rate, &samples).ok_or(failure(FailureKind::Garbled, "it voiced a stored line as silence"))?;
    Ok(samples.split_off(start))
}

fn cache_path(folder: &Path, tts: &dyn Tts, voice: &Endpoint, text: &str) -> PathBuf {
    // `Endpoint`'s `Debug` holds every setting that shapes the sound, and no key.
    let digest = Sha256::digest(format!("{:?}\n{voice:?}\n{text}", tts.info()));
    let name: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    folder.join(format!("v{CACHE_VERSION}-{name}.wav"))
}

/// A file that is damaged is voiced again.
fn read_cached(path: &Path) -> Option<Vec<i16>> {
    let samples: Vec<i16> = hound::WavReader::open(path).ok()?.into_samples().collect::<Result<_, _>>().ok()?;
    (!samples.is_empty()).then_some(samples)
}

fn write_cached(path: &Path, samples: &[i16]) -> hound::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: RATE.hz(),
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    // Servers may share the folder, so a file takes its name only once it is whole.
    let draft = path.with_extension(uuid::Uuid::new_v4().to_string());
    let mut writer = hound::WavWriter::create(&draft, spec)?;
    samples.iter().try_for_each(|&sample| writer.write_sample(sample))?;
    writer.finalize()?;
    Ok(std::fs::rename(draft, path)?)
}
