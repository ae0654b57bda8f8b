//! A call with no sound: the same engine, dialog and language models, and a voice that takes no time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_audio::{
    EndCause, Ending, LineEnd, LineEvent, MediaQuality, PlayoutSource, SampleRate, Sent, TransferError, line,
};
use antiphon_dialog::Options;
use antiphon_local::Models;
use antiphon_providers::ProviderError;
use antiphon_tools::StandIn;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

use crate::mute::Mute;
use crate::{Agent, Call, CallInfo, CallRecord, Delays, Direction, MessageSink, Node, TurnRecord, Update};

/// The world in which typed calls take place.
#[derive(Clone, Default)]
pub struct TypedOptions {
    /// The folder for the agent's databases.
    pub data: PathBuf,
    /// Fixes the clock, in the agent's time zone.
    pub now: Option<jiff::civil::DateTime>,
    /// Answers in place of tools.
    pub stand_in: Option<Arc<dyn StandIn>>,
}

/// What happens when a typed call is to be transferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfers {
    /// The agent knows that the line cannot transfer.
    #[default]
    Unavailable,
    /// The call ends as transferred.
    Answered,
    /// The call comes back.
    Failed,
}

/// The other party of a typed call, and their line.
#[derive(Clone, Default)]
pub struct TypedCaller {
    /// Their number.
    pub number: String,
    /// What becomes of a transfer.
    pub transfers: Transfers,
    /// The call's own variables.
    pub variables: BTreeMap<String, String>,
    /// The agent calls them.
    pub is_out: bool,
    /// Voicemail answers then.
    pub is_machine: bool,
    /// The call comes back from a transfer of the agent's.
    pub came_back: bool,
    /// Where their messages are kept.
    pub messages_to: Option<Arc<dyn MessageSink>>,
}

/// An agent that takes typed calls.
pub struct TypedAgent(Arc<Agent>);

impl TypedAgent {
    /// Loads what decides the agent's replies, and no speech model.
    pub async fn load(file: AgentFile, models: &Models, options: TypedOptions) -> Result<Self, ProviderError> {
        Self::load_like(None, file, models, options).await
    }

    /// The same, with the router of an `earlier` agent that has the same rules, flows and answers. Fitting one is slow.
    pub async fn load_like(
        earlier: Option<&Self>,
        mut file: AgentFile,
        models: &Models,
        options: TypedOptions,
    ) -> Result<Self, ProviderError> {
        (file.acknowledgements, file.idle.after) = (Vec::new(), file.max_call_length);
        // Nobody is listening, so there is no reason to cut a phrase short or to skip a step.
        let patience = file.llm.timeout + Duration::from_secs(1);
        (file.budget.tts, file.budget.dispatch) = (patience, patience);
        let TypedOptions { data, now, stand_in } = options;
        let options = Options { data, now, stand_in, ..Options::default() };
        let agent = Agent::assemble(file, models, Vec::new(), vec![Arc::new(Mute::new())], options).await?;
        if let Some(earlier) = earlier {
            agent.responder.share_router(&earlier.0.responder);
        }
        agent.warm(None).await?;
        Ok(Self(Arc::new(agent)))
    }

    /// The record as it may be stored.
    pub async fn for_the_store(&self, record: CallRecord) -> CallRecord {
        match self.0.record_redactor() {
            Some(redactor) => redactor.redact(record).await,
            None => record,
        }
    }

    /// Starts a call from this number.
    pub fn call(&self, from: String, transfers: Transfers) -> TypedCall {
        self.call_as(TypedCaller { number: from, transfers, ..TypedCaller::default() })
    }

    /// Starts a call with this party.
    pub fn call_as(&self, caller: TypedCaller) -> TypedCall {
        let TypedCaller { number, transfers, variables, is_out, is_machine, came_back, messages_to } = caller;
        let (script, name) = (&self.0.file.script, self.0.file.name.clone());
        let takes_messages = script.unmatched.as_ref().and_then(|unmatched| unmatched.message);
        let first_flow = if came_back { script.start.came_back.or(takes_messages) } else { script.start.inbound };
        let is_stored = self.0.settings().lines.0.iter().any(|(line, ..)| *line == antiphon_core::Stored::Greeting);
        let greets = is_out || is_stored || script.start.greeting.is_some() || first_flow.is_some();
        let has_notice = self.0.file.recording_notice.is_some() && !(is_out && is_machine);
        let hello = is_out.then_some(if is_machine { "Please leave a message after the tone." } else { "Hello?" });
        let (direction, from, to) = if is_out { (Direction::Out, name, number) } else { (Direction::In, number, name) };
        let info = CallInfo { transport: "chat", direction, from, to, variables, ..CallInfo::default() };
        let mut call = Call::new(self.0.clone(), Arc::new(Node::new(false, Delays::default())), info);
        call.set_came_back(came_back);
        messages_to.into_iter().for_each(|sink| call.keep_messages_in(sink));
        let (line, end, source) = line(SampleRate::NARROW, SampleRate::NARROW);
        let (finished, turns) = mpsc::channel(8);
        let watch = move |update: Update| {
            if let Update::Finished(turn) = update {
                let _ = finished.try_send(turn.clone());
            }
        };
        let targets = (transfers != Transfers::Unavailable).then(|| end.take_transfers());
        let (played, switched) = (play_at_once(source, end.clone()), switch(end.clone(), targets, transfers));
        let (hints, record) = (call.hints(), call.record());
        let call = tokio::spawn(async move {
            tokio::select! {
                record = call.run(line, watch, std::future::pending()) => record,
                never = played => never,
                never = switched => never,
            }
        });
        TypedCall { end, turns, greets, has_notice, hello, hints, record, call }
    }
}

/// A conversation by text.
pub struct TypedCall {
    end: LineEnd,
    /// Turns are taken one at a time, so at most a greeting and a goodbye wait here besides.
    turns: mpsc::Receiver<TurnRecord>,
    greets: bool,
    has_notice: bool,
    /// What a call out is answered with.
    hello: Option<&'static str>,
    record: Arc<Mutex<CallRecord>>,
    hints: watch::Receiver<String>,
    call: JoinHandle<CallRecord>,
}

impl TypedCall {
    /// The agent's recording notice and opening as one turn, if it has either. Ask before the first message.
    pub async fn greeting(&mut self) -> Option<TurnRecord> {
        self.hello.take().into_iter().for_each(|hello| self.end.report(LineEvent::Typed(hello.to_owned())));
        let notice = if std::mem::take(&mut self.has_notice) { self.next().await } else { None };
        let opening = if std::mem::take(&mut self.greets) { self.next().await } else { None };
        match (notice, opening) {
            (Some(notice), Some(opening)) => {
                Some(TurnRecord { agent_text: format!("{} {}", notice.agent_text, opening.agent_text), ..opening })
            }
            (notice, opening) => opening.or(notice),
        }
    }

    /// Sends a message that is not blank, and waits for the reply. `None` if the call has ended.
    pub async fn say(&mut self, message: &str) -> Option<TurnRecord> {
        self.end.report(LineEvent::Typed(message.to_owned()));
        self.next().await
    }

    /// Presses one key or more, and waits for the reply. `None` if the call has ended.
    pub async fn press(&mut self, keys: &str) -> Option<TurnRecord> {
        keys.chars().for_each(|key| self.end.report(LineEvent::Key(key)));
        self.next().await
    }

    /// Waits for what the agent says unasked, as after a failed transfer. `None` once the call has ended.
    pub async fn next(&mut self) -> Option<TurnRecord> {
        self.turns.recv().await
    }

    /// The call's record so far.
    pub fn record(&self) -> CallRecord {
        self.record.lock().clone()
    }

    /// What a recogniser would be told to expect now.
    pub fn hint(&self) -> String {
        self.hints.borrow().clone()
    }

    /// Ends the call, and returns its record.
    pub async fn hang_up(self) -> Option<CallRecord> {
        close(&self.end, EndCause::CallerHungUp);
        self.call.await.ok()
    }
}

fn close(end: &LineEnd, cause: EndCause) {
    end.end(Ending { cause, quality: MediaQuality::default() });
}

/// It never returns.
async fn play_at_once(source: PlayoutSource, end: LineEnd) -> CallRecord {
    let ready = Arc::new(Notify::new());
    let wake = ready.clone();
    source.on_ready(move || wake.notify_one());
    loop {
        while let Some((_, progress)) = source.next_frame() {
            let sent = Sent { at: Instant::now(), sequence: 0, late: Duration::ZERO, progress: Some(progress) };
            end.report(LineEvent::Sent(sent));
            tokio::task::yield_now().await;
        }
        ready.notified().await;
    }
}

/// Hangs up and transfers when asked. It never returns.
async fn switch(end: LineEnd, mut targets: Option<mpsc::Receiver<String>>, transfers: Transfers) -> CallRecord {
    let cause = loop {
        tokio::select! {
            () = end.hang_up_asked() => break EndCause::AgentHungUp,
            Some(_) = async { targets.as_mut()?.recv().await } => match transfers {
                Transfers::Answered => break EndCause::Transferred,
                _ => end.report(LineEvent::TransferFailed(TransferError::Unsupported)),
            },
        }
    };
    close(&end, cause);
    std::future::pending().await
}
