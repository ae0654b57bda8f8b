//! How flows begin, branch, end and fail.

use antiphon_agent::script::{Branch, Expect, Next, Step};
use serde_json::Value;

use super::Turn;
use super::asking::MAX_MISSES;
use crate::Sequel;
use crate::frame::Frame;

impl<'a> Turn<'a> {
    /// Records a step's answer, and takes the branch of the first result that has one.
    pub(super) fn complete(&mut self, step: &'a Step, answer: Value, results: &[String]) {
        let named = results.iter().find_map(|result| step.branch(result));
        let branch = named.unwrap_or(&step.then);
        self.collect(self.frame().at, &answer);
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.skipped_to = if let Next::Skip(later) = branch.next { Some(later) } else { None };
        self.follow(branch);
    }

    pub(super) fn follow(&mut self, branch: &'a Branch) {
        self.say_filled(branch.say.as_ref());
        self.follow_silently(branch);
    }

    pub(super) fn follow_silently(&mut self, branch: &'a Branch) {
        if let Some(outcome) = &branch.outcome {
            (self.state.outcome, self.state.unmatched) = (Some(outcome.clone()), 0);
            if self.reporting {
                self.state.news_outcome = Some(outcome.clone());
            }
        }
        match &branch.next {
            Next::Step => {
                let next = self.frame().at + 1;
                self.frame_mut().go_to(next);
            }
            Next::Skip(later) => self.frame_mut().go_to(*later),
            Next::Again { steps, limit, wrong } => self.go_back(steps, *limit, *wrong),
            Next::Flow(flow) => self.go_on_with(*flow),
            Next::End => self.end(),
            Next::Listen => self.listen(),
            Next::HangUp => self.hang_up(),
        }
    }

    fn go_back(&mut self, steps: &[usize], limit: u32, wrong: bool) {
        let flow = &self.script.flows[self.frame().flow];
        if flow.rechecks && self.frame().at == 0 {
            return self.disown(self.frame().flow);
        }
        let progress = self.progress();
        progress.returns += 1;
        let is_spent = progress.returns > limit;
        // Answers that were hard to hear are still given a second try.
        let most_misses = MAX_MISSES - u32::from(progress.returns == 1);
        let frame = self.frame_mut();
        for &step in steps {
            frame.steps[step].doubted = frame.steps[step].answer.clone().filter(|_| wrong && steps.len() > 1);
        }
        frame.reopen(flow, steps);
        for &step in steps {
            let progress = &mut frame.steps[step];
            progress.misses = if wrong { (progress.misses + 1).min(most_misses) } else { 0 };
        }
        if is_spent || steps.iter().any(|&step| frame.steps[step].misses >= MAX_MISSES) {
            return self.fail();
        }
        self.state.notes.iter_mut().for_each(crate::note::Note::keep_names_only);
    }

    /// Begins the flow that a branch leads to. If it is for the same person, it is about the same row too.
    fn go_on_with(&mut self, flow: usize) {
        self.remember_row();
        let (task, flows) = (self.task(), &self.script.flows);
        let is_alike = |task: usize| task != flow && flows[task].needs == flows[flow].needs;
        let picked = self.state.picked.as_ref().filter(|picked| Some(picked.task) == task && is_alike(picked.task));
        let meant = picked.map(|picked| picked.row.clone());
        self.switch_to(flow);
        self.frame_mut().meant = meant;
    }

    /// Drops the task in hand, and begins this flow.
    pub(super) fn switch_to(&mut self, flow: usize) {
        self.drop_task();
        self.interpose(flow);
    }

    /// Begins a flow, after which the task in hand goes on.
    pub(super) fn interpose(&mut self, flow: usize) {
        let stack = &mut self.state.stack;
        stack.truncate(stack.iter().position(|frame| frame.flow == flow).unwrap_or(stack.len()));
        stack.push(Frame::new(flow, &self.script.flows[flow]));
    }

    /// Runs `giver` first, unless what it gives is there and needs no check.
    pub(super) fn obtain(&mut self, giver: usize) {
        let flow = &self.script.flows[giver];
        let mut frame = Frame { serves: true, ..Frame::new(giver, flow) };
        for &step in &flow.gives {
            frame.steps[step].answer = flow.steps[step].id.as_ref().and_then(|id| self.state.given.get(id)).cloned();
        }
        if flow.gives.first().is_some_and(|&step| frame.steps[step].answer.is_some()) {
            if !flow.rechecks || !self.state.used.contains(&giver) {
                return;
            }
            frame.at = 0;
        }
        self.state.stack.push(frame);
    }

    /// Forgets the first thing that `giver` gave, and begins again the task that needs it.
    pub(super) fn disown(&mut self, giver: usize) {
        self.state.disowned = self.gift_of(giver).and_then(|id| self.state.given.remove(id));
        self.state.namesakes.remove(&giver);
        self.state.picked = None;
        if let Some(task) = self.task().or(self.state.last_task) {
            self.switch_to(task);
        }
    }

    /// The flow that the caller asked for, which the flows above it serve.
    pub(super) fn task(&self) -> Option<usize> {
        self.state.stack.iter().rev().find(|frame| !frame.serves).map(|frame| frame.flow)
    }

    pub(super) fn drop_task(&mut self) {
        while self.state.stack.pop().is_some_and(|frame| frame.serves) {}
    }

    pub(super) fn end(&mut self) {
        let Some(frame) = self.state.stack.last() else { return };
        let (index, flow) = (frame.flow, &self.script.flows[frame.flow]);
        let gave = flow.gives.first().is_some_and(|&step| frame.steps[step].answer.is_some());
        if gave {
            let named = flow.steps[flow.gives[0]].question().filter(|question| question.expect == Expect::Name);
            let namesakes = named.map(|question| self.values().candidates(question)).filter(|rows| !rows.is_empty());
            let gifts =
                flow.gives.iter().map(|&step| flow.steps[step].id.clone().zip(frame.steps[step].answer.clone()));
            self.state.given.extend(gifts.flatten());
            self.state.namesakes.extend(namesakes.map(|rows| (index, rows)));
            self.state.used.remove(&index);
            self.state.disowned = None;
            if frame.serves {
                self.state.stack.pop();
                return self.count_people(index);
            }
        }
        self.end_task();
        if self.state.stack.is_empty() {
            self.begin_encore();
        }
    }

    /// Ends the task in hand, done or not.
    pub(super) fn end_task(&mut self) {
        self.remember_row();
        if let Some((task, giver)) = self.task().and_then(|task| Some((task, self.script.flows[task].needs?))) {
            self.state.used.insert(giver);
            self.state.last_task = Some(task);
        }
        self.drop_task();
        if self.state.stack.is_empty() {
            self.state.notes.clear();
        }
    }

    /// Says that the flow cannot go on, unless it has an `on.fail`.
    pub(super) fn fail(&mut self) {
        if !self.follow_on_fail() {
            self.say(&self.script.phrases.stuck);
        }
    }

    /// The same, when the caller has been told why.
    pub(super) fn fail_quietly(&mut self) {
        self.follow_on_fail();
    }

    /// A flow with no `on.fail` fails the flow that it serves.
    fn follow_on_fail(&mut self) -> bool {
        self.state.encores.clear();
        while let Some(frame) = self.state.stack.last() {
            let failures = self.state.failures.entry(frame.flow).or_default();
            *failures += 1;
            // An `on.fail` that goes back into its own flow is taken as often as its `limit`.
            let is_spent = |branch: &Branch| matches!(branch.next, Next::Again { limit, .. } if *failures > limit);
            if let Some(branch) = self.script.flows[frame.flow].on_fail.as_ref().filter(|branch| !is_spent(branch)) {
                let frame = self.frame_mut();
                frame.steps.iter_mut().for_each(|step| (step.misses, step.returns, step.asides) = (0, 0, 0));
                self.state.notes.clear();
                self.follow(branch);
                return true;
            }
            if !frame.serves {
                break;
            }
            self.state.stack.pop();
        }
        self.end_task();
        false
    }

    pub(super) fn listen(&mut self) {
        self.state.stack.clear();
        self.state.notes.clear();
        self.state.encores.clear();
        self.over = true;
    }

    pub(super) fn hang_up(&mut self) {
        if self.said.is_empty() && self.state.keys.is_none() && self.source != crate::Source::Llm {
            self.say(self.goodbye());
        }
        self.listen();
        self.sequel = Some(Sequel::HangUp);
    }
}
