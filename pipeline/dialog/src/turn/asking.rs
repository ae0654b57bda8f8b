//! Puts a step's question, unless it has been answered already.

use std::sync::Arc;

use antiphon_agent::Template;
use antiphon_agent::script::{Among, Expect, Question, Step};
use jiff::civil::DateTime;
use serde_json::Value;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::state::Pending;
use crate::{Expectation, Source, relative, wording};

/// The second miss brings the keypad, and the third fails the step.
pub(super) const MAX_MISSES: u32 = 3;
/// A caller who has turned down this many sets of options wants something else.
const MAX_PAGES: usize = 3;
const MAX_EXCUSES: u32 = 2;

impl<'a> Turn<'a> {
    pub(super) fn arrive(&mut self, step: &'a Step, question: &'a Question) {
        self.reporting = false;
        if !std::mem::replace(&mut self.frame_mut().arrived, true) {
            if question.among.is_some() && self.values().candidates(question).is_empty() {
                return self.run_out(step);
            }
            match self.answer_unasked(question) {
                Reading::Bad(bad) => self.remark(&wording::bad_date(bad)),
                reading if reading.answers() => return self.accept(step, reading),
                _ => {}
            }
            if !self.progress().asked {
                self.say_filled(step.say.as_ref());
            }
        }
        self.ask(question);
    }

    fn answer_unasked(&mut self, question: &Question) -> Reading {
        if question.hear_all {
            return Reading::Nothing;
        }
        let all = Listener::new(question, self.values().candidates(question), String::new(), self.scene.now);
        if let Some(wish) = self.wish(question).filter(|_| all.candidates.iter().any(|one| one.choice.at.is_some())) {
            let reading = all.only(|candidate| candidate.choice.at == Some(wish));
            if reading.answers() {
                return reading;
            }
            // After a write that lost a race, the flow has said so itself.
            if self.state.news.is_empty() {
                self.remark(&self.script.phrases.not_that_time);
            }
        }
        if let Some(row) = self.row_meant(&all) {
            return row;
        }
        let (notes, disowned) = (self.state.notes.iter_mut(), self.state.disowned.as_ref());
        let mut noted = notes.rev().map(|note| note.take(&all, disowned));
        // A step that was asked and then reopened wants a new answer.
        let is_fresh = !self.state.stack.last().is_some_and(|frame| frame.steps[frame.at].asked);
        let is_number = matches!(question.expect, Expect::Digits | Expect::Phone | Expect::PastDate);
        if let Some(reading) = (is_fresh || is_number).then(|| noted.find(|found| *found != Reading::Nothing)).flatten()
        {
            self.progress().assumed = true;
            return match reading {
                // "Make it eleven" keeps the day.
                Reading::Range(range) if self.frame().meant.is_some() => {
                    let today = self.scene.now.date();
                    Reading::Range(relative::narrowed(range, &relative::any_time(today), &self.anchors(&all), today))
                }
                reading => reading,
            };
        }
        if let Some(template) = question.assume.as_ref().filter(|_| !self.progress().assumed) {
            self.progress().assumed = true;
            let reading = self.assumed(template, &all);
            if reading.answers() {
                return reading;
            }
        }
        if question.take_one { all.only(|_| true) } else { Reading::Nothing }
    }

    /// What a step's `assume` comes to. A row may be given by its `id` or its time. What the caller has just turned
    /// down is not assumed again.
    fn assumed(&self, template: &Template, all: &Listener) -> Reading {
        let text = self.values().written(template);
        let is_id = |id: &Value| id.as_str().map_or_else(|| id.to_string(), String::from) == text;
        let at = wording::moment(&text);
        let row = all.only(|one| one.value.get("id").is_some_and(is_id) || (at.is_some() && one.choice.at == at));
        let is_dated = all.candidates.iter().any(|one| one.choice.at.is_some());
        // A visit that has since been moved is not the nearest other one.
        let reading = if row.answers() || (is_dated && at.is_some()) { row } else { all.words(&text) };
        match reading {
            Reading::Value(value) if Some(&value) == self.state.disowned.as_ref() => Reading::Nothing,
            reading => reading,
        }
    }

    /// The exact day and time that the caller asked for, if this question's rows were looked up by it.
    fn wish(&self, question: &Question) -> Option<DateTime> {
        let Some(Among::Rows { from, .. }) = &question.among else { return None };
        let (flow, range) = (self.current()?.0, self.frame().range.as_ref()?);
        let lookup = flow.steps.iter().find(|step| step.id.as_ref() == Some(from))?;
        let mut ranges =
            flow.steps.iter().filter(|step| step.question().is_some_and(|q| q.expect == Expect::TimeRange));
        let is_by_range = ranges.any(|step| step.id.as_ref().is_some_and(|id| lookup.uses(id)));
        relative::exact(range).filter(|_| is_by_range)
    }

    fn ask(&mut self, question: &'a Question) {
        let phrases = &self.script.phrases;
        let (listener, progress) = (self.listener(self.frame().at, question), self.progress().clone());
        let options = Value::from(wording::options(&listener.labels()));
        let fill = |template| self.values().with("options", &options).spoken(template);
        let again = question.retry.as_ref().filter(|_| (progress.asked || progress.misses > 0) && !question.hear_all);
        let asked = again.map_or(listener.asked.clone(), fill);
        let lines = match (progress.misses, question.keypad.as_ref().map(fill), self.keypad_phrase(question)) {
            (2.., Some(keypad), _) if !question.hear_all => vec![keypad],
            (2.., Some(keypad), _) => vec![asked, keypad],
            (2.., _, Some(keypad)) => vec![asked, keypad.into()],
            (1, ..) if question.expect == Expect::Name && again.is_none() => vec![phrases.spell.clone()],
            (1, ..) if question.expect == Expect::YesNo => vec![asked, phrases.yes_or_no.clone()],
            _ => vec![asked],
        };
        lines.iter().for_each(|line| self.say(line));
        self.progress().asked = true;
        (self.state.question_cut, self.over) = (false, true);
    }

    fn keypad_phrase(&self, question: &Question) -> Option<&'a str> {
        let phrases = &self.script.phrases;
        Some(match question.expect {
            Expect::YesNo => &phrases.keypad_yes_no,
            Expect::Date | Expect::TimeRange => &phrases.keypad_date,
            Expect::PastDate => &phrases.keypad_past_date,
            Expect::Time => &phrases.keypad_time,
            Expect::Digits | Expect::Phone => &phrases.keypad_digits,
            Expect::Choice => &phrases.keypad_choice,
            Expect::Name if question.among.is_some() => &phrases.keypad_name,
            Expect::Name | Expect::Code | Expect::Text => return None,
        })
    }

    /// The question of the step at `at`, as it is put now.
    pub(super) fn listener(&self, at: usize, question: &Question) -> Listener {
        let mut candidates = self.values().candidates(question);
        if question.expect == Expect::Choice {
            let passed = self.frame().steps[at].page * question.offer;
            candidates = candidates.into_iter().skip(passed).take(question.offer).collect();
            candidates.sort_by_key(|candidate| candidate.choice.at);
        }
        let mut listener = Listener::new(question, candidates, String::new(), self.scene.now);
        let options = Value::from(wording::options(&listener.labels()));
        listener.asked = self.values().with("options", &options).spoken(&question.ask);
        listener
    }

    /// Offers the next options, if there are any.
    pub(super) fn turn_page(&mut self, step: &'a Step, question: &Question) {
        let count = self.values().candidates(question).len();
        let progress = self.progress();
        progress.page += 1;
        if progress.page * question.offer >= count || progress.page >= MAX_PAGES {
            self.run_out(step);
        }
    }

    fn run_out(&mut self, step: &'a Step) {
        match step.branch("none") {
            Some(branch) => self.follow(branch),
            None => {
                self.say(&self.script.phrases.no_more);
                self.give_up_on(step);
            }
        }
    }

    /// Counts an answer that was not understood. The question follows, unless that was one too many.
    pub(super) fn miss(&mut self, step: &'a Step, question: &Question, remark: &str) {
        let has_keypad = question.keypad.is_some() || self.keypad_phrase(question).is_some();
        self.source = Source::Fallback;
        self.understand("missed", true);
        self.progress().misses += 1;
        if self.progress().misses < MAX_MISSES - u32::from(!has_keypad) {
            self.remark(remark);
        } else {
            self.give_up_on(step);
        }
    }

    /// Lets a turn that was no attempt at an answer go uncounted. `false` once there have been too many.
    pub(super) fn excuse(&mut self) -> bool {
        self.progress().excuses += 1;
        self.progress().excuses <= MAX_EXCUSES
    }

    pub(super) fn give_up_on(&mut self, step: &'a Step) {
        match step.branch("fail") {
            Some(branch) => self.follow(branch),
            None => self.fail(),
        }
    }

    pub(super) fn expectation(&self) -> Expectation {
        let open = self.current().and_then(|(_, step)| step.question());
        let mut listener = open.map(|question| self.listener(self.frame().at, question));
        let mut begun = String::new();
        match &self.state.pending {
            Pending::Rest(words) => begun.clone_from(words),
            Pending::Suggestion(_) | Pending::Restatement(_) => {
                let (lengths, candidates, asked) = Default::default();
                listener = Some(Listener { expect: Expect::YesNo, lengths, candidates, asked, now: self.scene.now });
            }
            Pending::Nothing | Pending::AnythingElse | Pending::Resume => {}
        }
        Expectation { listener: listener.map(Arc::new), begun, ..self.responder.at_rest.clone() }
    }
}
