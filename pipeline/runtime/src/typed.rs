//! A call with no sound: the same engine, prompt and language models, and a voice that takes no time.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_audio::{
    EndCause, Ending, FRAME, LineEnd, LineEvent, MediaQuality, PlayoutSource, SampleRate, Sent, line,
};
use antiphon_local::Models;
use antiphon_providers::{Job, Provider, ProviderError, ProviderInfo, Tts, TtsEvent, TtsSession, Utterance};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

use crate::agent::load_writers;
use crate::{Agent, Call, CallInfo, CallRecord, Delays, Node, TurnRecord, Update};

/// A conversation by text.
pub struct TypedCall {
    end: LineEnd,
    /// Turns are taken one at a time, so at most a greeting and a goodbye wait here besides.
    turns: mpsc::Receiver<TurnRecord>,
    greets: bool,
    call: JoinHandle<CallRecord>,
}

impl TypedCall {
    /// Loads the agent's language models, and no others, and starts the call.
    pub async fn start(mut file: AgentFile, models: &Models, from: String) -> Result<Self, ProviderError> {
        (file.acknowledgements, file.idle.after) = (Vec::new(), file.max_call_length);
        // Nobody is listening, so there is no reason to cut a phrase short.
        file.budget.tts = file.llm.timeout + Duration::from_secs(1);
        let llm = load_writers(&file, models).await?;
        let mute = Mute(ProviderInfo { name: "none", model: String::new(), embedded: false });
        let agent = Agent { file, stt: Vec::new(), llm, tts: vec![Arc::new(mute)], stored: OnceLock::new() };
        agent.warm(None).await?;

        let greets = agent.settings().lines.0.iter().any(|(line, ..)| *line == antiphon_core::Stored::Greeting);
        let to = agent.file.name.clone();
        let info =
            CallInfo { transport: "chat", sip_call_id: None, from, to, traceparent: None, began: Instant::now() };
        let call = Call::new(Arc::new(agent), Arc::new(Node::new(false, Delays::default())), info);
        let (line, end, source) = line(SampleRate::NARROW, SampleRate::NARROW);
        let (finished, turns) = mpsc::channel(8);
        let watch = move |update: Update| {
            if let Update::Finished(turn) = update {
                let _ = finished.try_send(turn.clone());
            }
        };
        let drained = drain(source, end.clone());
        let call = tokio::spawn(async move {
            tokio::select! {
                record = call.run(line, watch, std::future::pending()) => record,
                never = drained => never,
            }
        });
        Ok(Self { end, turns, greets, call })
    }

    /// The greeting, if the agent has one. Ask before the first message.
    pub async fn greeting(&mut self) -> Option<TurnRecord> {
        if std::mem::take(&mut self.greets) { self.turns.recv().await } else { None }
    }

    /// Sends a message that is not blank, and waits for the reply. `None` if the agent has hung up.
    pub async fn say(&mut self, message: &str) -> Option<TurnRecord> {
        self.end.report(LineEvent::Typed(message.to_owned()));
        self.turns.recv().await
    }

    /// Ends the call, and returns its record.
    pub async fn hang_up(self) -> Option<CallRecord> {
        self.end.end(Ending { cause: EndCause::CallerHungUp, quality: MediaQuality::default() });
        self.call.await.ok()
    }
}

/// Plays everything at once, and hangs up when asked. It never returns.
async fn drain(source: PlayoutSource, end: LineEnd) -> CallRecord {
    let ready = Arc::new(Notify::new());
    let wake = ready.clone();
    source.on_ready(move || wake.notify_one());
    loop {
        while let Some((_, progress)) = source.next_frame() {
            end.report(LineEvent::Sent(Sent {
                at: Instant::now(),
                sequence: 0,
                late: Duration::ZERO,
                progress: Some(progress),
            }));
            tokio::task::yield_now().await;
        }
        tokio::select! {
            () = ready.notified() => {}
            () = end.hang_up_asked() => {
                end.end(Ending { cause: EndCause::AgentHungUp, quality: MediaQuality::default() });
                return std::future::pending().await;
            }
        }
    }
}

/// Voices every phrase as one frame of buzz, which nobody hears.
struct Mute(ProviderInfo);
struct MuteSession(SampleRate);

#[async_trait::async_trait]
impl Provider for Mute {
    fn info(&self) -> &ProviderInfo {
        &self.0
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

impl Tts for Mute {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        Box::new(MuteSession(rate))
    }
}

impl TtsSession for MuteSession {
    fn speak(&self, _: Job) -> Utterance {
        let (phrases, mut waiting) = mpsc::channel::<String>(Utterance::PHRASE_QUEUE);
        let (voiced, events) = mpsc::channel(2);
        let frame = vec![8_000; self.0.samples(FRAME)];
        tokio::spawn(async move {
            while waiting.recv().await.is_some() {
                let _ = voiced.send(TtsEvent::Audio(frame.clone())).await;
                let _ = voiced.send(TtsEvent::PhraseDone).await;
            }
        });
        Utterance { phrases, events }
    }
}
