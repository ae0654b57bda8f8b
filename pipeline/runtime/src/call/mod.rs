//! One call: a task that feeds the turn engine and does what it asks.

mod accounts;
mod drafts;
mod ears;
mod foresight;
mod hand_offs;
mod journal;
mod link;
mod mouth;
mod number;
mod phrase_book;
mod recorder;
mod rehearsal;
mod request;
mod speech_to_speech;
mod standings;
mod voices;
mod writers;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Ending, Heard, Line, LineEvent, Sent};
use antiphon_core::{Action, AttemptId, Clip, Conversation, Event, HangUpCause, Moment, Notice, Shedding, TurnId};
use antiphon_dialog::{Caller, ToolRun};
use antiphon_providers::{SttEvent, UpstreamTiming, Usage};
use ears::Ears;
use foresight::Foresight;
use journal::Journal;
use mouth::Mouth;
use parking_lot::Mutex;
use recorder::Recorder;
use speech_to_speech::SpeechToSpeech;
use standings::Standings;
use tokio::sync::{mpsc, watch};
use voices::Voices;
use writers::{Question, Writers};

use crate::clock::Clock;
use crate::{Agent, CallRecord, Node, TurnRecord};

/// Results that wait for the call's task. When it is full, providers wait.
const INBOX: usize = 256;
/// How long a transport may take to close after we hang up.
const CLOSING: Duration = Duration::from_secs(5);

/// Who is calling, and how.
#[derive(Clone, Debug)]
pub struct CallInfo {
    /// `sip`, `webrtc` or `chat`.
    pub transport: &'static str,
    /// The INVITE's Call-ID.
    pub sip_call_id: Option<String>,
    /// The caller.
    pub from: String,
    /// What they dialled.
    pub to: String,
    /// The W3C trace context that the call came with.
    pub traceparent: Option<String>,
    /// When the call came in.
    pub began: Instant,
}

/// News of a live call.
#[derive(Debug)]
pub enum Update<'a> {
    /// The caller's words so far, in the turn with this id.
    CallerWords(u32, &'a str),
    /// The agent's words that have been played so far.
    AgentWords(u32, &'a str),
    /// That turn was only noise, or became part of the one before.
    Discarded(u32),
    /// A reply has begun. A later record of the same turn replaces this one.
    Answering(&'a TurnRecord),
    /// A turn is over.
    Finished(&'a TurnRecord),
}

/// A result from a provider's task.
enum Delivery {
    Engine(Event),
    Recognised { lane: usize, stream: u32, event: SttEvent },
    Written { attempt: AttemptId, lane: usize, reason: String, usage: Option<Usage> },
    Timed { attempt: AttemptId, timing: UpstreamTiming },
    Ran { turn: TurnId, attempt: AttemptId, run: ToolRun },
    Drafted,
}

/// A call that is about to be answered.
pub struct Call {
    agent: Arc<Agent>,
    node: Arc<Node>,
    clock: Clock,
    journal: Journal,
    recording: Option<PathBuf>,
    foresight: Foresight,
}

impl Call {
    /// Opens the call's record and its trace.
    pub fn new(agent: Arc<Agent>, node: Arc<Node>, info: CallInfo) -> Self {
        let clock = Clock::since(info.began);
        let journal = Journal::open(agent.clone(), clock, node.trace_frames, info);
        Self { agent, node, clock, journal, recording: None, foresight: Foresight::default() }
    }

    /// The record, which is kept up to date while the call runs.
    pub fn record(&self) -> Arc<Mutex<CallRecord>> {
        self.journal.record.clone()
    }

    pub(crate) fn hints(&self) -> watch::Receiver<String> {
        self.foresight.hint.subscribe()
    }

    /// Writes the call's sound to a WAV file: the caller on the left, the agent on the right.
    pub fn record_sound_to(&mut self, path: PathBuf) {
        self.recording = Some(path);
    }

    /// Ends a call whose line never opened.
    pub fn abandon(self, cause: &'static str) -> CallRecord {
        self.journal.close(cause, None)
    }

    /// Holds the conversation until the line closes, or `shutdown` resolves. `watch` must not block.
    pub async fn run(
        self,
        line: Line,
        mut watch: impl FnMut(Update),
        shutdown: impl Future<Output = ()>,
    ) -> CallRecord {
        let Self { agent, node, clock, mut journal, recording, mut foresight } = self;
        let (deliver, mut inbox) = mpsc::channel(INBOX);
        let recorder =
            recording.map(|path| Recorder::start(path, line.heard_rate, line.playout.rate(), Instant::now()));
        journal.answered(recorder.is_some());
        let CallRecord { id: call_id, from, started_at: now, .. } = journal.record.lock().clone();
        let from = number::of_caller(&from);
        let state = agent.responder.start(Caller { call_id, from, now, can_transfer: line.can_transfer() });
        let rescue = agent.file.fallback.transfer.clone().filter(|_| line.can_transfer());
        let model = SpeechToSpeech::open(&agent, &line);
        let llm = SpeechToSpeech::writers(model.as_ref(), &agent);
        foresight.model.clone_from(&model);
        let mut running = Running {
            conversation: Conversation::new(agent.settings()).rescued_by(rescue),
            standings: Standings::new(&agent),
            ears: Ears::new(agent.clone(), line.heard_rate, clock, deliver.clone(), model.as_ref()),
            writers: Writers::new(agent.clone(), &llm, state, node.delays.dispatch, clock, deliver.clone()),
            voices: Voices::new(&agent, line.playout.rate(), deliver, model.clone()),
            mouth: Mouth::new(agent.clone(), line.playout.clone(), node.delays.rtp, recorder, model),
            events: VecDeque::from([Event::Answered]),
            actions: Vec::new(),
            may_speculate: true,
            our_cause: None,
            foresight,
            agent,
            node,
            clock,
            journal,
            line,
        };
        running.follow_the_breakers();
        running.look_ahead();
        let mut shutdown = std::pin::pin!(shutdown);
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let ending = loop {
            running.think(&mut watch);
            if running.our_cause.is_some() {
                running.line.hang_up();
                break tokio::time::timeout(CLOSING, &mut running.line.ending).await.ok().and_then(Result::ok);
            }
            let wake = running.next_wake().into();
            if timer.deadline() != wake {
                timer.as_mut().reset(wake);
            }
            // The line comes first: speech that has already arrived must be able to take a commit back.
            tokio::select! {
                biased;
                Some(event) = running.line.events.recv() => running.on_line(event),
                ending = &mut running.line.ending => break ending.ok(),
                Some(delivery) = inbox.recv() => running.on_delivery(delivery),
                () = &mut timer => running.on_timer(),
                () = &mut shutdown => running.our_cause = Some("server_stopped"),
            }
        };
        running.events.push_back(Event::Ended);
        running.think(&mut watch);
        running.close(ending, inbox).await
    }
}

struct Running {
    agent: Arc<Agent>,
    node: Arc<Node>,
    clock: Clock,
    line: Line,
    conversation: Conversation,
    standings: Standings,
    ears: Ears,
    writers: Writers,
    voices: Voices,
    mouth: Mouth,
    journal: Journal,
    foresight: Foresight,
    events: VecDeque<Event>,
    actions: Vec<Action>,
    may_speculate: bool,
    our_cause: Option<&'static str>,
}

impl Running {
    fn next_wake(&self) -> Instant {
        let engine = self.conversation.next_deadline().map(|at| self.clock.instant(at));
        let wakes = [engine, self.ears.next_wake(), self.mouth.next_wake()];
        wakes.into_iter().flatten().min().unwrap_or_else(|| Instant::now() + CLOSING)
    }

    fn on_timer(&mut self) {
        self.ears.on_timer(&mut self.events);
        self.mouth.on_timer();
        self.events.push_back(Event::Deadline);
    }

    fn on_line(&mut self, event: LineEvent) {
        match event {
            LineEvent::Heard(heard) => self.on_heard(&heard),
            LineEvent::Key(key) => self.events.push_back(Event::Key(key)),
            LineEvent::Typed(text) => self.events.push_back(Event::Typed(text)),
            LineEvent::Sent(sent) => self.on_sent(sent),
            LineEvent::TransferFailed(error) => {
                tracing::warn!("{error}");
                // What was said to the ringing is no answer to what comes next.
                self.ears.settle(self.ears.position());
                self.events.push_back(Event::TransferFailed);
            }
        }
    }

    fn on_heard(&mut self, heard: &Heard) {
        self.mouth.on_heard(heard);
        self.ears.hear(heard, &mut self.events);
        self.journal.trace.on_heard(heard, self.ears.position());
        self.journal
            .accounts
            .on_audio(self.ears.live_lane(), self.line.heard_rate.duration(heard.frame.samples().len()));
        for event in &self.events {
            if let Event::SpeechPaused(mark) = event {
                self.journal.hand_offs.on_pause(heard.arrived);
                self.journal.trace.on_pause(mark.position);
            }
        }
    }

    fn on_sent(&mut self, sent: Sent) {
        let may_speculate = self.node.count_packet(sent.late > self.agent.file.budget.rtp) == Shedding::Nothing;
        if std::mem::replace(&mut self.may_speculate, may_speculate) != may_speculate {
            self.events.push_back(Event::MaySpeculate(may_speculate));
        }
        self.mouth.on_sent(sent);
        self.ears.on_sent(sent);
        self.journal.trace.on_sent(sent);
        if let Some(progress) = sent.progress {
            let (clip, at) = (Clip(progress.clip.0), self.clock.moment(sent.at));
            self.events.push_back(Event::Played { clip, at, played: progress.played, finished: progress.finished });
        }
    }

    fn on_delivery(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Engine(event) => self.events.push_back(event),
            Delivery::Recognised { lane, stream, event } => {
                if matches!(event, SttEvent::Failed(_)) {
                    self.on_recogniser_failed(lane);
                }
                self.events.extend(self.ears.on_result(lane, stream, event))
            }
            Delivery::Written { attempt, lane, reason, usage } => self.journal.on_written(attempt, lane, reason, usage),
            Delivery::Timed { attempt, timing } => self.journal.on_timed(attempt, timing),
            Delivery::Ran { turn, attempt, run } => self.journal.on_tool(turn, attempt, run),
            Delivery::Drafted => self.look_ahead(),
        }
    }

    /// Runs the engine on every event that is waiting.
    fn think(&mut self, watch: &mut impl FnMut(Update)) {
        let mut actions = std::mem::take(&mut self.actions);
        while let Some(event) = self.events.pop_front() {
            let now = self.clock.now();
            self.follow_the_breakers();
            self.time_event(now, &event);
            self.conversation.handle(now, event, &mut actions);
            for action in actions.drain(..) {
                self.time_action(now, &action);
                self.perform(now, action, watch);
            }
        }
        self.actions = actions;
    }

    fn perform(&mut self, now: Moment, action: Action, watch: &mut impl FnMut(Update)) {
        match action {
            Action::Finalize => {
                self.ears.finalize();
                self.journal.hand_offs.on_finalize();
            }
            Action::EndTurn => self.events.extend(self.ears.end_turn()),
            Action::Tighten(tight) => self.ears.tighten(tight),
            Action::RaceRecogniser(lane) => self.ears.race(lane),
            Action::Settle(position) => self.ears.settle(position),
            Action::ReadAhead(conversation) => self.writers.read_ahead(conversation),
            Action::Ask { turn, attempt, lane, conversation, input } => {
                self.foresight.stop_rehearsing();
                let traceparent = self.journal.trace.traceparent(turn);
                let stamps = self.writers.ask(attempt, lane, Question { turn, conversation, input, traceparent });
                self.journal.accounts.on_asked(attempt, lane, stamps);
            }
            Action::Weigh(input) => self.weigh(&input),
            Action::MayWrite(attempt, lane) => self.writers.let_write(attempt, lane),
            Action::Transfer(target) => self.line.transfer(&target),
            Action::SkipOptional(attempt) => self.writers.skip_optional(attempt),
            Action::StopWriter(attempt, lane) => self.writers.stop(attempt, lane),
            Action::Speak(attempt, lane, text) => {
                let job = self.writers.job(attempt);
                self.events.extend(self.voices.speak(attempt, lane, text, job.clone()));
                let voiced = (!self.is_prevoiced(attempt)).then_some(job);
                self.journal.hand_offs.on_phrase(attempt, self.clock.instant(now), voiced);
            }
            Action::EndSpeech(attempt, lane) => self.voices.end(attempt, lane),
            Action::StopVoice(attempt, lane) => self.voices.stop(attempt, lane),
            Action::Commit(attempt) => self.writers.commit(attempt),
            Action::Drop(attempt) => {
                self.writers.drop_attempt(attempt);
                self.voices.drop_attempt(attempt);
            }
            Action::Play(clip, sound) => self.mouth.play(clip, sound.samples),
            Action::EndClip(clip) => self.mouth.end(clip),
            Action::PlayStored(clip, line) => self.mouth.play_stored(clip, line),
            Action::Pause => self.line.playout.pause(),
            Action::Resume => self.line.playout.resume(),
            Action::Clear => {
                self.mouth.clear();
                self.writers.drafts.on_cleared();
            }
            Action::HangUp(cause) => {
                self.our_cause = Some(match cause {
                    HangUpCause::Idle => "idle",
                    HangUpCause::Failures => "provider_failed",
                    HangUpCause::TooLong => "too_long",
                    HangUpCause::Finished => "agent_hung_up",
                });
            }
            Action::Notify(notice) => self.notify(notice, watch),
        }
    }

    fn notify(&mut self, notice: Notice, watch: &mut impl FnMut(Update)) {
        let drafts = &mut self.writers.drafts;
        let played = match &notice {
            Notice::Answering(report) => drafts.on_answering(report),
            Notice::Finished(report) => drafts.on_finished(report),
            Notice::Discarded(turn) => {
                drafts.forget(*turn);
                None
            }
            _ => None,
        };
        if matches!(notice, Notice::Answering(_) | Notice::Finished(_)) {
            self.look_ahead();
            self.journal.finalize_sent = self.ears.finalize_sent();
            self.journal.accounts.on_rehearsed(self.voices.phrase_book().map_or(0, |it| it.take_prepared_characters()));
        }
        self.journal.note(notice, played.as_ref(), watch);
    }

    /// A caller may hang up while their booking is being written. It is finished, and goes on the record.
    async fn finish_writing(&mut self, mut inbox: mpsc::Receiver<Delivery>) {
        let mut written = std::pin::pin!(self.writers.drafts.written());
        loop {
            tokio::select! {
                biased;
                Some(delivery) = inbox.recv() => {
                    if let Delivery::Ran { turn, attempt, run } = delivery {
                        self.journal.on_tool(turn, attempt, run);
                    }
                }
                () = &mut written => return,
            }
        }
    }

    async fn close(mut self, ending: Option<Ending>, inbox: mpsc::Receiver<Delivery>) -> CallRecord {
        self.finish_writing(inbox).await;
        let cause = self.our_cause.unwrap_or(match ending.as_ref().map(|ending| ending.cause) {
            Some(EndCause::CallerHungUp) => "caller_hung_up",
            Some(EndCause::AgentHungUp) => "agent_hung_up",
            Some(EndCause::Transferred) => "transferred",
            Some(EndCause::MediaTimeout) => "media_timeout",
            Some(EndCause::TransportFailed) | None => "transport_failed",
        });
        if self.line.overflowed() > 0 {
            tracing::warn!("a call fell behind its line, and {} events were dropped", self.line.overflowed());
        }
        let recorded = self.mouth.close().await;
        self.journal.record.lock().recorded &= recorded;
        self.journal.close(cause, ending.map(|ending| ending.quality))
    }
}
