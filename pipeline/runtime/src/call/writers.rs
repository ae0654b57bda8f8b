//! The call's attempts at a reply, each a task that runs the dialog.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_core::{AttemptId, Input, Said, Sequel, Speaker, TurnId, WriterEvent};
use antiphon_dialog::{self as dialog, State};
use antiphon_gateway::{Session, Stamps};
use antiphon_providers::{Job, Llm, Urgency};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio_util::task::AbortOnDropHandle;

use super::drafts::{Drafts, Start};
use super::link::{AttemptLink, Cues, Reporter};
use super::{Delivery, request};
use crate::Agent;
use crate::clock::Clock;
use crate::record::MessageTaker;

struct Lane {
    cues: Cues,
    task: AbortHandle,
}

impl Drop for Lane {
    /// A write that has been allowed runs to its end, whatever becomes of its reply.
    fn drop(&mut self) {
        self.cues.dropped.cancel();
        if !self.cues.may_write.is_cancelled() {
            self.task.abort();
        }
    }
}

struct Attempt {
    job: Job,
    lanes: HashMap<usize, Lane>,
}

/// What the engine asks an attempt.
pub(super) struct Question {
    pub(super) turn: TurnId,
    pub(super) conversation: Vec<Said>,
    pub(super) input: Input,
    pub(super) traceparent: Option<String>,
}

pub(super) struct Writers {
    agent: Arc<Agent>,
    session: Arc<Session>,
    /// The embedding of the latest partial.
    foreseeing: Option<AbortOnDropHandle<()>>,
    attempts: HashMap<AttemptId, Attempt>,
    pub(super) drafts: Drafts,
    pub(super) messages: MessageTaker,
    injected_delay: Duration,
    clock: Clock,
    deliver: mpsc::Sender<Delivery>,
}

impl Writers {
    pub(super) fn new(
        agent: Arc<Agent>,
        llm: &[Arc<dyn Llm>],
        state: State,
        injected_delay: Duration,
        clock: Clock,
        deliver: mpsc::Sender<Delivery>,
    ) -> Self {
        let session = Arc::new(agent.gateway.session(llm, agent.gateway.redactor()));
        let (attempts, drafts) = (HashMap::new(), Drafts::new(state));
        let (foreseeing, messages) = Default::default();
        let mut writers =
            Self { agent, session, foreseeing, attempts, drafts, messages, injected_delay, clock, deliver };
        writers.read_ahead(Vec::new());
        writers
    }

    pub(super) fn read_ahead(&mut self, conversation: Vec<Said>) {
        let partial = conversation.last().filter(|said| said.speaker == Speaker::Caller);
        if let Some(partial) = partial.filter(|_| self.agent.responder.routes_by_meaning()) {
            let (agent, words) = (self.agent.clone(), partial.text.clone());
            let foreseeing = antiphon_providers::spawn_in_call(async move { agent.responder.foresee(&words).await });
            self.foreseeing = Some(AbortOnDropHandle::new(foreseeing));
        }
        self.session.read_ahead(request::history(conversation));
    }

    /// Returns the gateway's stamps, which fill as the lane runs.
    pub(super) fn ask(&mut self, id: AttemptId, lane: usize, question: Question) -> Stamps {
        self.foreseeing = None;
        let stamps = self.session.stamps();
        let Question { turn, conversation, input, traceparent } = question;
        let new = || Attempt { job: Job::new(Urgency::Attempt, traceparent), lanes: HashMap::new() };
        let (attempt, cues) = (self.attempts.entry(id).or_insert_with(new), Cues::default());
        let link = AttemptLink {
            agent: self.agent.clone(),
            session: self.session.clone(),
            stamps: stamps.clone(),
            messages: self.messages.clone(),
            history: request::history(conversation),
            job: attempt.job.clone(),
            cues: cues.clone(),
            reporter: Reporter { turn, attempt: id, lane, deliver: self.deliver.clone() },
            clock: self.clock,
            injected_delay: self.injected_delay,
            source: Mutex::default(),
            relay: Mutex::default(),
        };
        let (start, draft) = self.drafts.begin((id, lane), turn, input);
        let task = antiphon_providers::spawn_in_call(write(link, start, draft)).abort_handle();
        attempt.lanes.insert(lane, Lane { cues, task });
        stamps
    }

    /// The attempt's urgency and trace context, which its speech shares.
    pub(super) fn job(&self, attempt: AttemptId) -> Job {
        self.attempts.get(&attempt).map_or_else(|| Job::new(Urgency::Attempt, None), |attempt| attempt.job.clone())
    }

    pub(super) fn commit(&self, attempt: AttemptId) {
        self.job(attempt).raise(Urgency::Committed);
    }

    pub(super) fn skip_optional(&self, attempt: AttemptId) {
        let lanes = self.attempts.get(&attempt).into_iter().flat_map(|attempt| attempt.lanes.values());
        lanes.for_each(|lane| lane.cues.hurry.cancel());
    }

    pub(super) fn let_write(&mut self, attempt: AttemptId, lane: usize) {
        if let Some(running) = self.attempts.get(&attempt).and_then(|attempt| attempt.lanes.get(&lane)) {
            running.cues.may_write.cancel();
            self.drafts.on_leave_to_write((attempt, lane));
        }
    }

    pub(super) fn stop(&mut self, attempt: AttemptId, lane: usize) {
        self.attempts.get_mut(&attempt).and_then(|attempt| attempt.lanes.remove(&lane));
    }

    pub(super) fn drop_attempt(&mut self, attempt: AttemptId) {
        self.attempts.remove(&attempt);
    }
}

async fn write(link: AttemptLink, mut start: Start, draft: watch::Sender<Option<State>>) {
    if start.awaits_a_write() {
        link.report(WriterEvent::Working(link.agent.longest_tool())).await;
    }
    let reply = link.agent.responder.reply(start.state().await, start.input, &link).await;
    let keys = reply.state.keys_to_send().map(|keys| keys.replace('w', ","));
    draft.send_replace(Some(reply.state));
    let _ = link.reporter.deliver.send(Delivery::Drafted).await;
    if let Some(keys) = keys {
        link.report(WriterEvent::Keys(keys)).await;
    }
    if let Some(sequel) = reply.sequel {
        link.report(WriterEvent::Then(match sequel {
            dialog::Sequel::HangUp => Sequel::HangUp,
            dialog::Sequel::Transfer(target) => Sequel::Transfer(target),
        }))
        .await;
    }
    link.report(if reply.failed { WriterEvent::Failed } else { WriterEvent::Finished }).await;
}
