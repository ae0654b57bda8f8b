//! Runs steps until one has to wait for the caller.

use antiphon_agent::script::{Action, Given, Step};
use antiphon_tools::{Branch, Row};
use serde_json::Value;

use super::Turn;
use crate::state::Pending;
use crate::{Sequel, Transfer, llm};

/// Flows that lead to each other without a question would otherwise never stop.
const MAX_STEPS: usize = 1_000;
const MAX_TOOL_RUNS: usize = 50;
/// A flow that has failed this often in a call is not tried again, which also bounds guesses at an identity.
const MAX_FAILURES: u32 = 2;

impl<'a> Turn<'a> {
    pub(super) async fn advance(&mut self) {
        let mut runs = 0;
        for _ in 0..MAX_STEPS {
            if self.over {
                return;
            }
            let flow = self.state.stack.last().map(|frame| &self.script.flows[frame.flow]);
            self.state.insight.flow = self.state.insight.flow.take().or_else(|| Some(flow?.name.clone()));
            if !self.script.start.tools.is_empty()
                && !self.state.has_start
                && flow.is_some_and(|flow| flow.uses("start"))
            {
                self.await_start().await;
            }
            let Some(step) = self.next_step() else { continue };
            if self.query_past_time() {
                continue;
            }
            match &step.action {
                Action::Nothing => {
                    self.say_filled(step.say.as_ref());
                    self.complete(step, Value::Null, &[]);
                }
                Action::Ask(question) => self.arrive(step, question),
                Action::Call { .. } | Action::Message(_) if runs == MAX_TOOL_RUNS => break,
                Action::Call { tool, with } => {
                    runs += 1;
                    self.call(step, tool, with).await;
                }
                Action::Message(form) => {
                    runs += 1;
                    self.leave_message(step, form).await;
                }
                Action::Transfer(target) => self.transfer(step, target),
                Action::SendKeys(keys) => self.send_keys(step, keys),
                Action::StopRecording => self.stop_recording(step),
            }
        }
        if !self.over {
            tracing::warn!("the flows went round without asking anything, and were stopped");
            self.state.stack.clear();
            (self.unsent, self.said) = (Vec::new(), Vec::new());
            self.prompt(&self.script.phrases.stuck, Pending::Nothing);
        }
    }

    /// The step that is due. `None` after any other progress.
    fn next_step(&mut self) -> Option<&'a Step> {
        let Some(frame) = self.state.stack.last_mut() else {
            match self.closing {
                Some(text) if text == self.script.phrases.anything_else => self.prompt(text, Pending::AnythingElse),
                Some(text) => self.prompt(text, Pending::Nothing),
                None => self.over = true,
            }
            return None;
        };
        let (index, flow) = (frame.flow, &self.script.flows[frame.flow]);
        if !std::mem::replace(&mut frame.begun, true) {
            let gives_up = !flow.gives.is_empty() && self.state.failures.get(&index) >= Some(&MAX_FAILURES);
            match flow.needs {
                _ if gives_up => self.fail(),
                Some(giver) => self.obtain(giver),
                None => {}
            }
            return None;
        }
        let Some(step) = flow.steps.get(frame.at) else {
            self.end();
            return None;
        };
        let (next, progress) = (frame.at + 1, &frame.steps[frame.at]);
        let onward = progress.answer.as_ref().map(|_| progress.skipped_to.unwrap_or(next));
        let applies = step.condition.as_ref().is_none_or(|test| self.values().holds(test));
        match if applies { onward } else { Some(next) } {
            Some(later) => {
                self.frame_mut().go_to(later);
                None
            }
            None => Some(step),
        }
    }

    async fn call(&mut self, step: &'a Step, tool: &str, with: &[(String, Given)]) {
        self.reporting = false;
        self.say_filled(step.say.as_ref());
        self.flush().await;
        let argument = |given: &Given| match given {
            Given::Fixed(value) => value.clone(),
            Given::Filled(template) => self.values().argument(template),
        };
        let arguments: Row = with.iter().map(|(name, given)| (name.clone(), argument(given))).collect();
        let toolbox = &self.responder.toolbox;
        self.link.source(self.source);
        let outcome = llm::run_tool(toolbox, self.link, &self.scene, &mut self.state.exchanges, tool, arguments).await;
        let writes = toolbox.toolset().get(tool).is_some_and(|tool| tool.writes);
        self.reporting = writes;
        let keys = outcome.keys();
        if matches!(outcome.branch, Branch::Ok | Branch::Empty) {
            if writes {
                self.frame_mut().floor = self.frame().at + 1;
            }
            return self.complete(step, outcome.rows.into(), &keys);
        }
        let phrases = &self.script.phrases;
        if outcome.unsure {
            return self.be_unsure(step, &keys);
        }
        self.go_wrong(step, &keys, if writes { &phrases.not_written } else { &phrases.not_read });
    }

    /// A caller is never left to think that a write which may have happened did not, or did.
    fn be_unsure(&mut self, step: &'a Step, keys: &[String]) {
        let phrases = &self.script.phrases;
        let branch = keys.iter().find_map(|key| step.branch(key)).or(step.branch("fail"));
        // The words of any other branch were written for a write that has failed.
        let is_own =
            keys.iter().any(|key| ["unknown", "timeout"].contains(&key.as_str()) && step.branch(key).is_some());
        let has_words = is_own && branch.is_some_and(|branch| branch.say.is_some());
        if !has_words && !self.said.contains(&phrases.maybe_written) {
            self.say(&phrases.maybe_written);
            if self.state.exchanges.staff_know {
                self.say(&phrases.staff_told);
            }
        }
        match branch {
            Some(branch) if is_own => self.follow(branch),
            Some(branch) => self.follow_silently(branch),
            None => self.fail_quietly(),
        }
    }

    fn transfer(&mut self, step: &'a Step, target: &str) {
        self.state.tried_transfer = true;
        match self.transfer_to(target) {
            Some(transfer) => {
                self.say_filled(step.say.as_ref());
                self.state.outcome = step.then.outcome.clone().or(self.state.outcome.take());
                self.hand_over(transfer);
            }
            None => self.go_wrong(step, &["unavailable".into()], &self.script.phrases.not_transferred),
        }
    }

    /// `None` if the line cannot transfer, or nobody is there at this hour.
    pub(super) fn transfer_to(&self, target: &str) -> Option<Transfer> {
        let target = self.script.transfers.iter().find(|known| known.name == target)?;
        Transfer::to(target, self.scene.values(&self.state)).filter(|_| self.state.caller.can_transfer)
    }

    pub(super) fn hand_over(&mut self, transfer: Transfer) {
        (self.sequel, self.over) = (Some(Sequel::Transfer(transfer.uri.clone())), true);
        self.state.transfer = Some(transfer);
    }

    pub(super) fn on_transfer_failed(&mut self) {
        let apology = &self.script.phrases.not_transferred;
        match self.current() {
            Some((_, step)) if matches!(step.action, Action::Transfer(_)) => {
                self.go_wrong(step, &[], apology);
            }
            _ => self.say(apology),
        }
    }

    /// Takes the branch for a failure. The apology is left out only for a branch that has its own words for it.
    pub(super) fn go_wrong(&mut self, step: &'a Step, keys: &[String], apology: &str) {
        let named = keys.iter().find_map(|key| step.branch(key));
        let branch = named.or(step.branch("fail"));
        if named.is_none() && branch.is_none_or(|branch| branch.say.is_none()) {
            self.say(apology);
        }
        match branch {
            Some(branch) => self.follow(branch),
            None => self.fail_quietly(),
        }
    }
}
