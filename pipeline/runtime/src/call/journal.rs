//! Keeps a call's record and trace in step with what the engine reports.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use antiphon_audio::MediaQuality;
use antiphon_core::{AttemptId, Moment, Notice, Stage, TurnId, TurnReport};
use antiphon_dialog::{Caller, State, ToolRun};
use antiphon_providers::{UpstreamTiming, Usage};
use parking_lot::Mutex;

use super::accounts::Accounts;
use super::hand_offs::HandOffStamps;
use super::{Call, CallInfo, Update};
use crate::clock::Clock;
use crate::record::{Allowance, FirstTokenSplit, MessageTaker, TransferRecord, milliseconds, timestamp};
use crate::trace::CallTrace;
use crate::{Agent, CallRecord, MessageSink, ToolRecord, TurnRecord};

pub(super) struct Journal {
    agent: Arc<Agent>,
    clock: Clock,
    pub(super) record: Arc<Mutex<CallRecord>>,
    pub(super) trace: CallTrace,
    pub(super) accounts: Accounts,
    pub(super) hand_offs: HandOffStamps,
    /// When the recogniser last wrote a request for a final transcript to its connection.
    pub(super) finalize_sent: Option<Instant>,
    answered: Moment,
    /// How each request of the open turn ended, and what it used.
    written: HashMap<AttemptId, (String, Option<Usage>)>,
    /// The vendor's timings of each attempt's first request.
    timed: HashMap<AttemptId, UpstreamTiming>,
    /// The tools that have run for turns that are not over.
    runs: Vec<(TurnId, AttemptId, ToolRun)>,
    /// The last turn that is over, and its last speech sample.
    finished: Option<(TurnId, Moment)>,
    /// The step that the last whole reply left open.
    open_step: Option<String>,
    allowance: Allowance,
    messages_to: Option<Arc<dyn MessageSink>>,
}

impl Call {
    /// Without this, the agent tells callers that it could not take their message.
    pub fn keep_messages_in(&mut self, sink: Arc<dyn MessageSink>) {
        self.journal.messages_to = Some(sink);
    }

    /// A typed call has no header or history by which this could be told.
    pub(crate) fn set_came_back(&mut self, came_back: bool) {
        self.came_back = came_back;
    }
}

impl Journal {
    pub(super) fn open(agent: Arc<Agent>, clock: Clock, trace_frames: bool, info: CallInfo) -> Self {
        let id = uuid::Uuid::now_v7().to_string();
        let trace = CallTrace::open(&id, info.traceparent.as_deref(), clock, trace_frames);
        let record = CallRecord {
            id,
            sip_call_id: info.sip_call_id,
            agent: agent.file.name.clone(),
            tenant: agent.file.tenant.clone(),
            node: None,
            agent_file: std::path::absolute(&agent.file.path).ok().map(|path| path.to_string_lossy().into_owned()),
            agent_hash: Some(agent.file.hash.clone()),
            transport: info.transport.to_owned(),
            direction: info.direction.name().to_owned(),
            from: info.from,
            to: info.to,
            started_at: timestamp(clock.wall(Moment::default())),
            local_time: agent.responder.now().round(jiff::Unit::Second).ok(),
            ended_at: None,
            end_cause: None,
            outcome: None,
            gave_up_at: None,
            values: BTreeMap::new(),
            variables: info.variables,
            answered_by: None,
            can_transfer: false,
            came_back: false,
            transfers: Vec::new(),
            messages: Vec::new(),
            redacted: false,
            trace_id: trace.trace_id(),
            recorded: false,
            media: None,
            turns: Vec::new(),
            providers: Vec::new(),
        };
        let record = Arc::new(Mutex::new(record));
        Self {
            accounts: Accounts::new(agent.clone()),
            hand_offs: HandOffStamps::default(),
            finalize_sent: None,
            answered: Moment::default(),
            written: HashMap::new(),
            timed: HashMap::new(),
            runs: Vec::new(),
            finished: None,
            open_step: None,
            allowance: Allowance::default(),
            messages_to: None,
            agent,
            clock,
            record,
            trace,
        }
    }

    pub(super) fn answered(&mut self, recorded: bool) {
        self.answered = self.clock.now();
        self.record.lock().recorded = recorded;
        self.trace.on_answered(self.answered);
    }

    /// Notes the line as the dialog is told of it, and returns what takes this caller's messages.
    pub(super) fn on_caller(&mut self, caller: &Caller) -> MessageTaker {
        let mut record = self.record.lock();
        (record.can_transfer, record.came_back) = (caller.can_transfer, caller.came_back);
        MessageTaker { sink: self.messages_to.clone(), from: caller.from.clone(), call: Some(self.record.clone()) }
    }

    pub(super) fn on_answered_by(&mut self, who: &str) {
        self.record.lock().answered_by = Some(who.to_owned());
    }

    pub(super) fn on_transfer(&mut self, target: &str, method: &str) {
        let mut record = self.record.lock();
        let asked = record.turns.last().filter(|turn| turn.target_uri.as_deref() == Some(target));
        let name = asked.and_then(|turn| turn.target.clone());
        record.transfers.push(TransferRecord {
            target: target.to_owned(),
            name,
            method: method.to_owned(),
            result: None,
            offset_ms: milliseconds(self.clock.now() - self.answered),
        });
    }

    /// The first result stands.
    pub(super) fn on_transfer_result(&mut self, result: &str) {
        if let Some(transfer) = self.record.lock().transfers.last_mut() {
            transfer.result.get_or_insert_with(|| result.to_owned());
        }
    }

    /// A write that the caller hung up on has still been made, so its outcome is the call's.
    pub(super) fn on_last_state(&mut self, state: &State) {
        self.record.lock().note_progress(state);
    }

    pub(super) fn on_written(&mut self, attempt: AttemptId, lane: usize, reason: String, usage: Option<Usage>) {
        usage.into_iter().for_each(|usage| self.accounts.on_usage(attempt, lane, usage));
        self.written.insert(attempt, (reason, usage));
    }

    pub(super) fn on_timed(&mut self, attempt: AttemptId, timing: UpstreamTiming) {
        self.timed.entry(attempt).or_insert(timing);
    }

    pub(super) fn on_tool(&mut self, turn: TurnId, attempt: AttemptId, run: ToolRun) {
        let Some((finished, zero)) = self.finished.filter(|&(finished, _)| turn <= finished) else {
            return self.runs.push((turn, attempt, run));
        };
        // A write may outlast its turn.
        let mut record = self.record.lock();
        if let Some(turn) = record.turns.iter_mut().rfind(|turn| turn.id == finished.0) {
            let began = self.clock.moment(run.began);
            turn.tools.extend(run.writes.then(|| ToolRecord::new(&run, began, zero, &mut self.allowance)));
        }
    }

    /// `played` is the state that the reply leads to.
    pub(super) fn note(&mut self, notice: Notice, played: Option<&State>, watch: &mut impl FnMut(Update)) {
        match notice {
            Notice::Opened(turn) => self.trace.open_turn(turn),
            Notice::Discarded(turn) => {
                self.trace.discard_turn(turn);
                watch(Update::Discarded(turn.0));
            }
            Notice::CallerWords(turn, text) => watch(Update::CallerWords(turn.0, &text)),
            Notice::AgentWords(turn, text) => {
                if let Some(record) = self.record.lock().turns.last_mut().filter(|record| record.id == turn.0) {
                    record.agent_text.clone_from(&text);
                }
                watch(Update::AgentWords(turn.0, &text));
            }
            Notice::Answering(report) => watch(Update::Answering(&self.keep(&report, played, false))),
            Notice::Finished(report) => {
                let turn = self.keep(&report, played, true);
                self.trace.close_turn(&report, &turn, &self.agent);
                self.written.clear();
                self.timed.clear();
                report.timing.iter().for_each(|timing| self.accounts.settle(timing));
                self.record.lock().providers = self.accounts.records();
                self.runs.retain(|(turn, ..)| *turn > report.id);
                self.finished = report.timing.as_ref().map(|timing| (report.id, timing.speech.end)).or(self.finished);
                watch(Update::Finished(&turn));
            }
        }
    }

    fn keep(&mut self, report: &TurnReport, played: Option<&State>, finished: bool) -> TurnRecord {
        let mut turn = TurnRecord::new(report, &self.agent, self.trace.turn_trace_id(report.id));
        let began = report.timing.as_ref().map(|timing| timing.speech.start).or(report.playout.map(|sent| sent.start));
        turn.finished = finished;
        turn.offset_ms = milliseconds(began.unwrap_or(self.clock.now()) - self.answered);
        let winner = report.timing.as_ref().and_then(|timing| timing.winner.as_ref());
        if let Some((reason, usage)) = winner.and_then(|winner| self.written.get(&winner.id)) {
            turn.note_usage(reason, *usage);
        }
        turn.asked = self.open_step.clone().filter(|_| report.timing.is_some());
        turn.note_decision(played, report.sequel.as_ref());
        let mut allowance = self.allowance;
        // What a lost attempt read came to nothing, but what it wrote stands.
        let stands = |attempt, run: &ToolRun| run.writes || report.author.is_some_and(|(author, _)| author == attempt);
        let runs = self.runs.iter().filter(|(turn, attempt, run)| *turn == report.id && stands(*attempt, run));
        // An opening follows no speech, so its tools count from its own start.
        let zero = report.timing.as_ref().map(|timing| timing.speech.end).or(began).unwrap_or(self.clock.now());
        let mut record = |run: &ToolRun| ToolRecord::new(run, self.clock.moment(run.began), zero, &mut allowance);
        turn.note_tools(runs.map(|(.., run)| record(run)).collect());
        if let Some(timing) = &report.timing {
            // A turn that ended in an apology has no winner, and its last attempt tells why.
            let attempt = winner.map(|winner| winner.id).or(timing.lost.last().map(|lost| lost.id));
            let stamps = attempt.and_then(|attempt| self.accounts.stamps(attempt, timing.stage(Stage::Ttft).lane));
            if let Some(stamps) = stamps {
                turn.note_gateway(stamps, timing, self.clock);
                turn.note_requests(&stamps.requests(), &mut allowance);
            }
            turn.ttft_split_ms = winner.and_then(|winner| self.timed.get(&winner.id)).and_then(FirstTokenSplit::of);
            turn.hand_offs_ms = Some(self.hand_offs.of(report.id, timing, self.finalize_sent));
            turn.note_z_scores(timing, &self.agent);
            turn.note_fault(timing, &self.agent, stamps);
        }
        let mut record = self.record.lock();
        // A turn is kept as it begins and as it ends, and counts once.
        if finished {
            self.allowance = allowance;
            if let Some(state) = played {
                self.open_step = state.step();
                record.note_progress(state);
            }
        }
        match record.turns.last_mut().filter(|last| last.id == turn.id) {
            Some(last) => last.clone_from(&turn),
            None => record.turns.push(turn.clone()),
        }
        turn
    }

    pub(super) fn close(mut self, cause: &str, quality: Option<MediaQuality>) -> CallRecord {
        let now = self.clock.now();
        self.accounts.close();
        if cause == "transferred" {
            self.on_transfer_result("answered");
        }
        let mut record = self.record.lock();
        record.providers = self.accounts.records();
        record.end(timestamp(self.clock.wall(now)), cause);
        record.media = quality.filter(|quality| !quality.codec.is_empty()).map(Into::into);
        self.trace.close(&record, now);
        record.clone()
    }
}
