//! One call: a task that feeds the turn engine and does what it asks.

mod accounts;
mod actions;
mod beep;
mod closing;
mod control;
mod drafts;
mod ears;
mod foresight;
mod hand_offs;
mod info;
mod journal;
mod keypad;
mod link;
mod mouth;
mod number;
mod phrase_book;
mod recorder;
mod rehearsal;
mod request;
mod speech_to_speech;
mod standings;
mod transfer;
mod voices;
mod writers;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Heard, Line, LineEvent, Sent};
use antiphon_core::{Action, AttemptId, Clip, Conversation, Event, Shedding, TurnId, WriterEvent};
use antiphon_dialog::{Caller, ToolRun};
use antiphon_providers::{SttEvent, UpstreamTiming, Usage};
use beep::BeepDetector;
use control::Order;
pub use control::{Control, ControlError, sendable_keys};
use ears::Ears;
use foresight::Foresight;
pub use info::{CallInfo, Direction};
use journal::Journal;
use mouth::Mouth;
use parking_lot::Mutex;
use recorder::Recorder;
use speech_to_speech::SpeechToSpeech;
use standings::Standings;
use tokio::sync::{mpsc, watch};
use transfer::Transfers;
use voices::Voices;
use writers::Writers;

use crate::clock::Clock;
use crate::{Agent, CallRecord, Node, TurnRecord};

/// Results that wait for the call's task. When it is full, providers wait.
const INBOX: usize = 256;
/// How long the task sleeps when nothing is due.
const NOTHING_DUE: Duration = Duration::from_secs(5);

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
    Recognised {
        lane: usize,
        stream: u32,
        event: SttEvent,
    },
    Written {
        attempt: AttemptId,
        lane: usize,
        reason: String,
        usage: Option<Usage>,
    },
    Timed {
        attempt: AttemptId,
        timing: UpstreamTiming,
    },
    Ran {
        turn: TurnId,
        attempt: AttemptId,
        run: ToolRun,
    },
    Drafted,
    /// The person whom we rang for a transfer is ready for the caller, or this is why not.
    Reached(Result<Box<Line>, &'static str>),
}

/// A call that is about to be answered.
pub struct Call {
    agent: Arc<Agent>,
    node: Arc<Node>,
    clock: Clock,
    journal: Journal,
    recording: Option<PathBuf>,
    foresight: Foresight,
    info: CallInfo,
    came_back: bool,
    control: Control,
    orders: mpsc::Receiver<Order>,
}

impl Call {
    /// Opens the call's record and its trace.
    pub fn new(agent: Arc<Agent>, node: Arc<Node>, info: CallInfo) -> Self {
        let clock = Clock::since(info.began);
        let journal = Journal::open(agent.clone(), clock, node.trace_frames, info.clone());
        let came_back = info.direction == Direction::In
            && node.returns.recognise(&agent.file, &info.their_number(), info.came_from.as_deref());
        let ((control, orders), foresight) = (Control::open(), Foresight::default());
        Self { agent, node, clock, journal, recording: None, foresight, info, came_back, control, orders }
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

    /// A handle by which the call can be steered.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Holds the conversation until the line closes, or `shutdown` resolves. `watch` must not block.
    pub async fn run(
        mut self,
        mut line: Line,
        mut watch: impl FnMut(Update),
        shutdown: impl Future<Output = ()>,
    ) -> CallRecord {
        let control = self.control();
        let mut stop = std::pin::pin!(async {
            tokio::select! {
                () = shutdown => "server_stopped",
                cause = control.cancelled() => cause,
            }
        });
        let keys = std::mem::take(&mut self.info.keys);
        tokio::select! {
            biased;
            () = keypad::reach_extension(&mut line, &keys) => control.on_answered(),
            cause = &mut stop => return self.abandon(cause),
        }
        let (deliver, mut inbox) = mpsc::channel(INBOX);
        let mut running = self.answer(line, deliver);
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let ending = loop {
            running.think(&mut watch);
            if running.our_cause.is_some() || running.person.is_some() {
                break None;
            }
            let wake = running.next_wake().into();
            if timer.deadline() != wake {
                timer.as_mut().reset(wake);
            }
            // The line comes first: speech that has already arrived must be able to take a commit back.
            tokio::select! {
                biased;
                Some(event) = running.line.events.recv() => running.on_line(event),
                // A server that stops also closes the line, and the stop is the cause.
                cause = &mut stop => (running.our_cause, running.keys_until) = (Some(cause), Instant::now()),
                ending = &mut running.line.ending => break ending.ok(),
                Some(delivery) = inbox.recv() => running.on_delivery(delivery),
                () = &mut timer => running.on_timer(),
                Some((command, reply)) = running.orders.recv() => drop(reply.send(running.obey(command))),
            }
        };
        running.events.push_back(Event::Ended);
        running.think(&mut watch);
        running.close(ending, inbox, stop).await
    }

    fn answer(self, line: Line, deliver: mpsc::Sender<Delivery>) -> Running {
        let Self { agent, node, info, came_back, clock, mut journal, recording, mut foresight, orders, .. } = self;
        let recorder =
            recording.map(|path| Recorder::start(path, line.heard_rate, line.playout.rate(), Instant::now()));
        journal.answered(recorder.is_some());
        let CallRecord { id, started_at: now, .. } = journal.record.lock().clone();
        let outbound = info.direction == Direction::Out;
        let transfers = Transfers::new(!came_back && transfer::is_possible(&agent, &node, &line));
        let caller = Caller {
            call_id: id.clone(),
            from: info.their_number(),
            now,
            can_transfer: transfers.is_possible,
            variables: info.variables.clone(),
            outbound,
            came_back,
        };
        let messages = journal.on_caller(&caller);
        let state = agent.responder.start(caller);
        let rescue = agent.responder.rescue(&state).filter(|_| transfers.is_possible);
        let mut conversation = Conversation::new(agent.settings())
            .rescued_by(rescue.map(|transfer| transfer.uri))
            .asking_for_its_opening(!agent.responder.opens_plainly(&state));
        if outbound {
            conversation = conversation.calling_out(agent.responder.has_voicemail());
        }
        let model = SpeechToSpeech::open(&agent, &line);
        let llm = SpeechToSpeech::writers(model.as_ref(), &agent);
        foresight.model.clone_from(&model);
        let mut running = Running {
            standings: Standings::new(&agent),
            ears: Ears::new(agent.clone(), line.heard_rate, clock, deliver.clone(), model.as_ref()),
            beeps: outbound.then(|| BeepDetector::new(line.heard_rate)),
            writers: Writers::new(agent.clone(), &llm, state, node.delays.dispatch, clock, deliver.clone()),
            voices: Voices::new(&agent, line.playout.rate(), deliver.clone(), model.clone()),
            mouth: Mouth::new(agent.clone(), line.playout.clone(), node.delays.rtp, recorder, model),
            events: VecDeque::from([Event::Answered]),
            actions: Vec::new(),
            may_speculate: true,
            on_hold: false,
            keys_until: Instant::now(),
            our_cause: None,
            person: None,
            conversation,
            transfers,
            foresight,
            agent,
            node,
            id,
            info,
            clock,
            journal,
            line,
            orders,
            deliver,
        };
        running.writers.messages = messages;
        running.follow_the_breakers();
        running.look_ahead();
        running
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
    on_hold: bool,
    our_cause: Option<&'static str>,
    id: String,
    info: CallInfo,
    /// On a call out, while a machine may yet beep.
    beeps: Option<BeepDetector>,
    /// When the keys that have been pressed will have gone.
    keys_until: Instant,
    transfers: Transfers,
    /// Whom the caller is to be bridged to, now that the agent's part is over.
    person: Option<Line>,
    orders: mpsc::Receiver<Order>,
    deliver: mpsc::Sender<Delivery>,
}

impl Running {
    fn next_wake(&self) -> Instant {
        let engine = self.conversation.next_deadline().map(|at| self.clock.instant(at));
        let wakes = [engine, self.ears.next_wake(), self.mouth.next_wake()];
        wakes.into_iter().flatten().min().unwrap_or_else(|| Instant::now() + NOTHING_DUE)
    }

    fn on_timer(&mut self) {
        self.ears.on_timer(&mut self.events);
        self.mouth.on_timer();
        self.events.push_back(Event::Deadline);
    }

    fn on_line(&mut self, event: LineEvent) {
        match event {
            // Music, or a recorded "please hold", is not the caller.
            LineEvent::Heard(_) if self.on_hold => {}
            LineEvent::Heard(heard) => self.on_heard(&heard),
            LineEvent::Key(key) => self.events.push_back(Event::Key(key)),
            LineEvent::Typed(text) => self.events.push_back(Event::Typed(text)),
            LineEvent::Sent(sent) => self.on_sent(sent),
            LineEvent::Hold(on_hold) => {
                self.on_hold = on_hold;
                self.events.push_back(Event::Hold(on_hold));
            }
            LineEvent::TransferFailed(error) => self.on_transfer_failed(error),
        }
    }

    fn on_heard(&mut self, heard: &Heard) {
        self.mouth.on_heard(heard);
        self.ears.hear(heard, &mut self.events);
        self.beeps.take_if(|_| !self.conversation.listens_for_a_beep());
        if self.beeps.as_mut().is_some_and(|beeps| beeps.hear(&heard.frame)) {
            self.events.push_back(Event::Beep);
        }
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
        self.keep_ringing(sent);
        if let Some(progress) = sent.progress {
            let (clip, at) = (Clip(progress.clip.0), self.clock.moment(sent.at));
            self.events.push_back(Event::Played { clip, at, played: progress.played, finished: progress.finished });
        }
    }

    fn on_delivery(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Engine(event) => {
                if let Event::Writer(attempt, _, WriterEvent::Diction(diction)) = &event {
                    self.voices.set_language_of(*attempt, diction.language);
                }
                self.events.push_back(event);
            }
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
            Delivery::Reached(person) => self.on_reached(person),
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
}
