//! A call from before it is answered until its conversation is over.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::Line;
use antiphon_core::Event;
use antiphon_dialog::Caller;
use antiphon_replay::{CallOut, Header, Start};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::beep::BeepDetector;
use super::control::Order;
use super::ears::Ears;
use super::engine::Engine;
use super::foresight::Foresight;
use super::journal::Journal;
use super::mouth::Mouth;
use super::recorder::Recorder;
use super::replay_file::ReplayFile;
use super::speech_to_speech::SpeechToSpeech;
use super::standings::Standings;
use super::transfer::{self, Transfers};
use super::voices::Voices;
use super::writers::Writers;
use super::{CallInfo, Control, Delivery, Direction, Running, Update, keypad};
use crate::clock::Clock;
use crate::{Agent, CallRecord, Node};

/// Results that wait for the call's task. When it is full, providers wait.
const INBOX: usize = 256;

/// A call that is about to be answered.
pub struct Call {
    agent: Arc<Agent>,
    node: Arc<Node>,
    clock: Clock,
    pub(super) journal: Journal,
    recording: Option<PathBuf>,
    replay: Option<PathBuf>,
    foresight: Foresight,
    info: CallInfo,
    pub(super) came_back: bool,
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
        Self { agent, node, clock, journal, recording: None, replay: None, foresight, info, came_back, control, orders }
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

    /// Writes what the turn engine sees and decides to a new file, for `antiphon replay`.
    pub fn keep_replay_in(&mut self, path: PathBuf) {
        self.replay = Some(path);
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
        let Self { agent, node, info, came_back, clock, mut journal, recording, replay, mut foresight, orders, .. } =
            self;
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
        let start = Start {
            settings: agent.settings(),
            rescue: rescue.map(|transfer| transfer.uri),
            asks_for_its_opening: !agent.responder.opens_plainly(&state),
            call_out: outbound.then(|| CallOut { has_voicemail: agent.responder.has_voicemail() }),
        };
        let replay = replay.map(|path| {
            let (antiphon, agent) = (env!("CARGO_PKG_VERSION").into(), agent.file.name.clone());
            ReplayFile::start(path, Header { antiphon, call: id.clone(), agent, start: start.clone() })
        });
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
            conversation: Engine::new(&start, replay),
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
