//! A small real request to a provider, timed as a turn's would be. It holds nothing that a caller said.

use std::time::{Duration, Instant};

use antiphon_audio::{FRAME, Frame, SampleRate};
use antiphon_core::Stage;
use antiphon_core::speech::Phraser;
use antiphon_providers::{
    ChatRequest, FailureKind, Job, Llm, LlmEvent, Message, ProviderError, Role, Stt, SttEvent, SttInput, Tts, TtsEvent,
    TtsSession, Urgency,
};

use super::Post;
use crate::Agent;

pub(super) const RATE: SampleRate = SampleRate::NARROW;
pub(super) const QUESTION: &str = "What time do you open?";
const LONGEST_SPEECH: Duration = Duration::from_millis(1_500);
const MOST_TOKENS: u32 = 16;
/// Added to a stage's hard timeout, for connecting and for speaking in real time.
const SETTING_UP: Duration = Duration::from_secs(5);
/// Recognisers round their positions.
const ROUNDING: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    /// To the final transcript, the first token or the first sound.
    pub(super) first_byte: Duration,
    /// From an LLM's first token until there was a phrase to voice.
    pub(super) first_phrase: Duration,
}

/// `Ok(None)` if the provider went away without a word.
type Ran = Result<Option<Times>, ProviderError>;

impl Times {
    fn since(began: Instant) -> Self {
        Self { first_byte: began.elapsed(), first_phrase: Duration::ZERO }
    }
}

impl Agent {
    /// `speech` is for a recogniser, at [`RATE`].
    pub(super) async fn run_errand(&self, post: &Post, speech: &[i16]) -> Result<Times, ProviderError> {
        let (file, lane) = (&self.file, post.lane);
        let running = async {
            match post.stage {
                Stage::Stt => transcribe(&*self.stt[lane], speech, file.budget.pause).await,
                Stage::Ttft => write(&*self.llm[lane], file.prompt.as_deref()).await,
                _ => voice(&*self.tts[lane]).await,
            }
        };
        let timeout = match post.stage {
            Stage::Stt => file.stt.timeout,
            Stage::Ttft => file.llm.timeout,
            _ => file.tts.timeout,
        };
        within(timeout, post.provider.info().name, running).await
    }

    /// The same for an LLM that is in no lane.
    pub(super) async fn ask(&self, llm: &dyn Llm) -> Result<Times, ProviderError> {
        within(self.file.llm.timeout, llm.info().name, write(llm, self.file.prompt.as_deref())).await
    }
}

async fn within(
    timeout: Duration,
    provider: &'static str,
    running: impl Future<Output = Ran>,
) -> Result<Times, ProviderError> {
    let silent = || ProviderError::new(provider, FailureKind::Unavailable, "it gave no answer");
    tokio::time::timeout(timeout + SETTING_UP, running).await.unwrap_or(Ok(None))?.ok_or_else(silent)
}

/// On embedded models, it gives way to callers.
fn job() -> Job {
    Job::new(Urgency::Partial, None)
}

async fn transcribe(stt: &dyn Stt, speech: &[i16], pause: Duration) -> Ran {
    let speech = &speech[..speech.len().min(RATE.samples(LONGEST_SPEECH))];
    let audio = [speech, &vec![0; RATE.samples(pause)]].concat();
    let (mut stream, mut pace) = (stt.listen(RATE), tokio::time::interval(FRAME));
    // A stream that has closed says why among its events.
    let _ = stream.input.try_send(SttInput::SpeechBegan(Duration::ZERO));
    for frame in Frame::split(RATE, &audio).take_while(|_| !stream.input.is_closed()) {
        pace.tick().await;
        let _ = stream.input.try_send(SttInput::Audio(frame));
    }
    let _ = stream.input.try_send(SttInput::Finalize);
    let asked = Instant::now();
    loop {
        let event = tokio::select! {
            event = stream.events.recv() => event,
            // Some recognisers end a turn only while audio keeps coming.
            _ = pace.tick() => {
                let silence = vec![0; RATE.samples(FRAME)];
                Frame::split(RATE, &silence).for_each(|frame| _ = stream.input.try_send(SttInput::Audio(frame)));
                continue;
            }
        };
        match event {
            Some(SttEvent::Transcript(heard))
                if heard.is_final && heard.end + ROUNDING >= RATE.duration(speech.len()) =>
            {
                return Ok(Some(Times::since(asked)));
            }
            Some(SttEvent::Failed(error)) => return Err(error),
            Some(_) => {}
            None => return Ok(None),
        }
    }
}

async fn write(llm: &dyn Llm, prompt: Option<&str>) -> Ran {
    let system = prompt.map(|prompt| Message::new(Role::System, prompt));
    let messages = system.into_iter().chain([Message::new(Role::User, QUESTION)]).collect();
    let session = llm.session();
    let mut events = session.reply(ChatRequest { messages, max_tokens: MOST_TOKENS, ..ChatRequest::default() }, job());
    let (mut written, mut phraser, mut first_token, mut has_a_phrase) =
        (Instant::now(), Phraser::default(), None, false);
    let mut first_phrase = Duration::ZERO;
    // It is read to its end, since a stream that always drops is no use either.
    while let Some(event) = events.recv().await {
        match event {
            LlmEvent::RequestWritten(at) => written = at,
            LlmEvent::Text(token) if !has_a_phrase => {
                first_phrase = first_token.get_or_insert_with(Instant::now).elapsed();
                has_a_phrase = !phraser.push(&token).is_empty();
            }
            LlmEvent::Finished { .. } => {
                return Ok(Some(Times {
                    first_byte: first_token.unwrap_or_else(Instant::now) - written,
                    first_phrase,
                }));
            }
            LlmEvent::Failed(error) => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

async fn voice(tts: &dyn Tts) -> Ran {
    let session = tts.session(RATE);
    // The first phrase waits for the connection, which a call opens before it is needed.
    match say(&*session, "Hi.").await? {
        Some(_) => say(&*session, "We open at eight.").await,
        None => Ok(None),
    }
}

async fn say(session: &dyn TtsSession, phrase: &str) -> Ran {
    let (mut utterance, asked, mut times) = (session.speak(job()), Instant::now(), None);
    let _ = utterance.phrases.try_send(phrase.to_owned());
    drop(utterance.phrases);
    while let Some(event) = utterance.events.recv().await {
        match event {
            TtsEvent::Audio(_) => _ = times.get_or_insert_with(|| Times::since(asked)),
            TtsEvent::PhraseDone => return Ok(times),
            TtsEvent::Failed(error) => return Err(error),
            TtsEvent::Word(_) => {}
        }
    }
    Ok(None)
}
