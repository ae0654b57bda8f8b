//! A caller's words, spoken at a phone line's rate and heard by the agent's own STT.

use std::sync::Arc;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{Job, Stt, SttEvent, SttInput, SttStream, Transcript, Tts, TtsEvent, Urgency, Utterance};
use antiphon_runtime::{Agent, Models, ProviderError};

/// Not the agent's own voice.
const USUAL_VOICE: &str = "en_US-john-medium";
const RATE: SampleRate = SampleRate::NARROW;
const QUIET_AROUND: Duration = Duration::from_millis(200);

pub struct Speech {
    voice: Arc<dyn Tts>,
    stt: Arc<dyn Stt>,
}

impl Speech {
    pub async fn load(agent: &AgentFile, voice: Option<&str>, models: &Models) -> Result<Self, ProviderError> {
        let stt = Agent::load_stt(agent, models).await?;
        Ok(Self { voice: models.tts(Some(voice.unwrap_or(USUAL_VOICE))).await?, stt })
    }

    /// What the STT makes of `words`, when it expects `hint`.
    pub async fn heard(&self, words: &str, hint: String) -> Result<String, String> {
        let quiet = vec![0; RATE.samples(QUIET_AROUND)];
        let sound = [&quiet[..], &self.speak(words).await?, &quiet].concat();
        let SttStream { input, mut events } = self.stt.listen(RATE);
        let opening = [SttInput::Hint(hint), SttInput::SpeechBegan(QUIET_AROUND)];
        let sending = async {
            let frames = Frame::split(RATE, &sound).map(SttInput::Audio);
            for message in opening.into_iter().chain(frames).chain([SttInput::Finalize]) {
                // A stream that has failed says why in its events.
                let _ = input.send(message).await;
            }
        };
        let hearing = async {
            let (mut stretches, speech_ends) = (Vec::<Transcript>::new(), RATE.duration(sound.len()) - QUIET_AROUND);
            loop {
                let stretch = match events.recv().await.ok_or("the STT closed its stream")? {
                    SttEvent::Transcript(stretch) => stretch,
                    SttEvent::Signal(_) => continue,
                    SttEvent::Failed(error) => return Err(error.to_string()),
                };
                let is_last = stretch.is_final && stretch.end >= speech_ends;
                stretches.retain(|earlier| earlier.start < stretch.start);
                stretches.push(stretch);
                if is_last {
                    let words: Vec<_> = stretches.iter().flat_map(|stretch| stretch.text.split_whitespace()).collect();
                    return Ok(words.join(" "));
                }
            }
        };
        tokio::join!(sending, hearing).1
    }

    async fn speak(&self, words: &str) -> Result<Vec<i16>, String> {
        let session = self.voice.session(RATE);
        let Utterance { phrases, mut events } = session.speak(Job::new(Urgency::Committed, None));
        let _ = phrases.send(words.into()).await;
        drop(phrases);
        let mut sound = Vec::new();
        while let Some(event) = events.recv().await {
            match event {
                TtsEvent::Audio(more) => sound.extend(more),
                TtsEvent::Word(_) | TtsEvent::PhraseDone => {}
                TtsEvent::Failed(error) => return Err(error.to_string()),
            }
        }
        Ok(sound)
    }
}
