//! OpenAI Realtime: one model that hears, answers and speaks.
//!
//! It stands behind the traits of the three stages, so the turn engine decides for it as for any others when a turn is
//! over and what is played. A [`RealtimeCall`] joins the stages in one session: the model answers the caller's own
//! audio, and its own audio goes with its words.

mod audio;
mod context;
mod ear;
mod reciter;
mod response;
mod session;
mod socket_task;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::ear::Ear;
use self::response::Listener;
use self::session::{Command, Session};
use self::wire::Model;
use super::listening::EVENT_QUEUE;
use super::service::NETWORK_TIMEOUT;
use crate::{
    ChatRequest, Endpoint, FailureKind, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo,
    Stt, SttStream, Tts, TtsSession,
};

/// What waits for a session's task. When it is full, a request fails and other news is lost.
const COMMAND_QUEUE: usize = 256;
/// More than the 4,096 tokens of the longest response, so it is never full.
const TOKEN_QUEUE: usize = 8_192;

/// A speech-to-speech model behind OpenAI's Realtime API. Taken as one stage alone, it transcribes, writes or recites.
pub struct OpenAiRealtime {
    model: Arc<Model>,
}

impl OpenAiRealtime {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self { model: Arc::new(Model::new(&endpoint)?) })
    }

    /// Opens a session for one call, and connects at once. With no `spoken` rate, the model only writes its replies.
    pub fn call(&self, heard: SampleRate, spoken: Option<SampleRate>) -> RealtimeCall {
        let (commands, arrivals) = mpsc::channel(COMMAND_QUEUE);
        let session = Session::new(self.model.clone(), heard, spoken);
        let task = crate::spawn_in_call(socket_task::run(session, arrivals)).abort_handle();
        RealtimeCall(Arc::new(Shared { model: self.model.clone(), heard, commands, speeches: Mutex::default(), task }))
    }
}

#[async_trait::async_trait]
impl Provider for OpenAiRealtime {
    fn info(&self) -> &ProviderInfo {
        &self.model.service.info
    }

    /// The handshake succeeds whatever the model or the voice, so it waits for the settings to be accepted.
    async fn warm(&self) -> Result<(), ProviderError> {
        let service = &self.model.service;
        let mut socket = self.model.open(SampleRate::WIDE, Some(SampleRate::SUPER_WIDE)).await?;
        let accepted = async {
            loop {
                let event = socket.receive().await?;
                match event["type"].as_str() {
                    Some("session.updated") => return Ok(()),
                    Some("error") => return Err(service.reported(&event["error"])),
                    _ => {}
                }
            }
        };
        timeout(NETWORK_TIMEOUT, accepted).await.map_err(|_| service.timed_out())??;
        socket.close().await;
        Ok(())
    }
}

impl Stt for OpenAiRealtime {
    fn listen(&self, rate: SampleRate) -> SttStream {
        let call = self.call(rate, None);
        call.open_ear(Some(call.clone()))
    }
}

impl Llm for OpenAiRealtime {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(self.call(SampleRate::WIDE, None))
    }
}

impl Tts for OpenAiRealtime {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        Box::new(reciter::Reciter::start(self.model.clone(), rate))
    }
}

/// One message in the model's own voice, as far as it has come. Its words and its audio are not aligned.
#[derive(Debug, Default)]
pub struct Speech {
    /// Its name, for [`RealtimeCall::cut`].
    pub item: String,
    /// Its words.
    pub text: String,
    /// Its sound.
    pub audio: Vec<i16>,
    /// No more of either will come.
    pub is_whole: bool,
}

/// One call's session. Dropping the last clone closes it.
#[derive(Clone)]
pub struct RealtimeCall(Arc<Shared>);

struct Shared {
    model: Arc<Model>,
    heard: SampleRate,
    commands: mpsc::Sender<Command>,
    /// Those of the latest attempt.
    speeches: Mutex<Option<(Job, watch::Sender<Vec<Speech>>)>>,
    task: AbortHandle,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl RealtimeCall {
    /// Takes the caller's audio into the session. Once that stream has failed or been dropped, the next reconnects.
    pub fn listen(&self) -> SttStream {
        self.open_ear(None)
    }

    /// What the model says in answer to the requests of this job.
    pub fn speeches(&self, job: &Job) -> watch::Receiver<Vec<Speech>> {
        self.speeches_of(job).subscribe()
    }

    /// Says what instructions and tools the next request will bring. The model then begins to answer at the caller's
    /// pause, without waiting for a transcript. With `None` it waits to be asked.
    pub fn expect(&self, request: Option<ChatRequest>) {
        self.tell(Command::Expect(request));
    }

    /// Says whether the agent is being heard. What the caller says over it may need no answer.
    pub fn set_playing(&self, playing: bool) {
        self.tell(Command::Playing(playing));
    }

    /// Says that the caller heard only this much of a speech.
    pub fn cut(&self, item: String, heard: Duration) {
        self.tell(Command::Cut(item, heard));
    }

    fn open_ear(&self, owner: Option<Self>) -> SttStream {
        let (input, inputs) = mpsc::channel(SttStream::INPUT_QUEUE);
        let (reports, events) = mpsc::channel(EVENT_QUEUE);
        self.tell(Command::Listen(Box::new(Ear::new(self.0.heard, inputs, reports, owner))));
        SttStream { input, events }
    }

    fn speeches_of(&self, job: &Job) -> watch::Sender<Vec<Speech>> {
        let mut latest = self.0.speeches.lock();
        latest.take_if(|(other, _)| !other.is(job));
        latest.get_or_insert_with(|| (job.clone(), watch::Sender::default())).1.clone()
    }

    fn tell(&self, command: Command) {
        let _ = self.0.commands.try_send(command);
    }
}

#[async_trait::async_trait]
impl Provider for RealtimeCall {
    fn info(&self) -> &ProviderInfo {
        &self.0.model.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        OpenAiRealtime { model: self.0.model.clone() }.warm().await
    }
}

impl Llm for RealtimeCall {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(self.clone())
    }
}

impl LlmSession for RealtimeCall {
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent> {
        let (events, receiver) = mpsc::channel(TOKEN_QUEUE);
        let listener = Listener { events: events.clone(), speeches: self.speeches_of(&job) };
        if self.0.commands.try_send(Command::Reply(request, listener)).is_err() {
            let error = self.0.model.service.error(FailureKind::Unavailable, "too many requests are waiting");
            let _ = events.try_send(LlmEvent::Failed(error));
        }
        receiver
    }

    fn read_ahead(&self, messages: Vec<Message>) {
        self.tell(Command::ReadAhead(messages));
    }
}
