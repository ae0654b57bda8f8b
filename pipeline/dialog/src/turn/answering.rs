//! What words mean while a question is open.

use antiphon_agent::script::{Expect, Question, Step};
use antiphon_understand::{Heard, Request};
use serde_json::Value;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::router::Target;
use crate::state::Pending;
use crate::{Source, assent, relative, wording};

/// A step that has been put aside this often, for side questions and repeats, fails.
const MAX_ASIDES: u32 = 10;
/// Within longer free text, "never mind" and "hold on" are part of the text.
const MOST_WORDS_OF_A_REQUEST: usize = 5;
const MAX_NOTES: usize = 8;

impl<'a> Turn<'a> {
    pub(super) async fn on_answer(&mut self, step: &'a Step, words: &str, topic: Option<Target>, pending: Pending) {
        let Some(question) = step.question() else { return };
        let listener = self.listener(self.frame().at, question);
        let answer = self.without_those_left_out(words).or_else(|| self.set_encore_aside(words, question));
        let mut topic = topic;
        if answer.is_some() {
            topic = None;
        }
        if answer.as_ref().is_some_and(String::is_empty) {
            self.put_aside(step);
            return;
        }
        let said = answer.as_deref().unwrap_or(words);
        let (heard, mut words) = (Heard::new(said), said.to_owned());
        let queried_text = self.state.queried_text.take();
        match pending {
            Pending::Suggestion(topic) if heard.answer() == Some(true) => return self.take_up(topic, &words),
            Pending::Suggestion(_) if heard.answer() == Some(false) => {
                return queried_text.into_iter().for_each(|text| self.accept(step, listener.words(&text)));
            }
            Pending::Restatement(restated) if heard.answer() == Some(true) => words = restated,
            Pending::Restatement(_) if heard.answer() == Some(false) && !listener.words(&words).answers() => {
                return self.miss(step, question, &self.script.phrases.missed);
            }
            Pending::Rest(begun) if heard.request() == Some(Request::Wait) => {
                self.state.pending = Pending::Rest(begun);
            }
            Pending::Rest(begun) if listener.may_go_on_with(&words) => words = format!("{begun} {words}"),
            _ => {}
        }
        if let Some(yes) = in_other_words(question, &heard) {
            return self.take_answer(step, &listener, &words, Reading::Value(yes.into()));
        }
        let mut reading = self.first_of_several(&listener, &words).unwrap_or_else(|| self.read(&listener, &words));
        let is_read_back = question.hear_all && question.expect == Expect::YesNo;
        match self.is_plain_yes(question, &listener, &words).filter(|_| is_read_back) {
            // After "hold on", "okay" or "right" may only mean "I'm back".
            Some(true) if self.was_waiting && !heard.has_phrase(wording::YES) => {
                self.put_aside(step);
                return;
            }
            Some(true) => reading = Reading::Value(true.into()),
            Some(false) => {
                // Beside a "yes", another task may be a second wish, so the question is asked again.
                topic = topic.filter(|topic| !matches!(topic, Target::Flow(_)) || !heard.has_phrase(wording::YES));
                reading = Reading::Nothing;
            }
            None => {}
        }
        let is_refusal = words.split_whitespace().count() <= 2 && heard.answer() == Some(false);
        if question.expect == Expect::Text && question.among.is_none() && is_refusal {
            return self.decline();
        }
        let is_free = matches!(question.expect, Expect::Text | Expect::Code | Expect::Name);
        let is_text = question.expect == Expect::Text && words.split_whitespace().count() > MOST_WORDS_OF_A_REQUEST;
        // "Hold on, it's 555 0142" is an answer, and "never mind" is no name.
        let is_firm = reading.answers() && !is_free && reading != Reading::Value(false.into());
        if let Some(request) = heard.request().filter(|_| !is_text && !is_firm)
            && !(request == Request::Wait && self.correct(said, &listener))
            && self.on_request(step, question, request)
        {
            return;
        }

        let comes_first = match topic {
            Some(Target::Answer(_)) => heard.is_question(),
            Some(Target::Rule(_)) if question.expect == Expect::Text => {
                heard.is_question() && !self.state.tried_transfer
            }
            _ if question.expect == Expect::Text => false,
            Some(_) => is_free && question.among.is_none() && !words.contains(|c: char| c.is_ascii_digit()),
            None => false,
        };
        if let Some(topic) = topic.filter(|_| comes_first) {
            return self.digress(step, topic, &words);
        }
        let is_no = matches!(reading, Reading::Neither | Reading::Value(Value::Bool(false)));
        if reading.answers() && !is_no {
            return self.take_answer(step, &listener, &words, reading);
        }
        if self.correct(said, &listener) {
            return;
        }
        // "No, book another time" turns down the time, whichever flow its words resemble.
        let asks_when = |flow: usize| {
            let mut questions = self.script.flows[flow].steps.iter().filter_map(Step::question);
            questions.any(|question| question.expect == Expect::TimeRange)
        };
        let is_other_task = |flow| Some(flow) != self.task() && !(asks_when(flow) && self.frame().range.is_some());
        let stays = |topic: &Target| is_no && !matches!(*topic, Target::Flow(flow) if is_other_task(flow));
        if let Some(topic) = topic.filter(|topic| !stays(topic)) {
            return self.digress(step, topic, &words);
        }
        self.on_no_answer(step, &listener, &words, reading).await;
    }

    /// Reads an answer, also when it shares its words with the next one, or is a key that was typed or said.
    fn read(&mut self, listener: &Listener, words: &str) -> Reading {
        let reading = listener.words(words);
        match listener.expect {
            Expect::TimeRange => self.relative_range(words, listener).map_or(reading, Reading::Range),
            _ if reading.answers() => reading,
            Expect::Digits | Expect::Phone => Note::new(words).take(listener, None),
            Expect::YesNo if listener.is_echoed(words) => Reading::Value(true.into()),
            Expect::YesNo | Expect::Choice if self.progress().misses >= 2 => {
                let key = Heard::new(words).digits(&[1]).map(|key| listener.keys(&key));
                key.filter(Reading::answers).unwrap_or(reading)
            }
            _ => reading,
        }
    }

    /// Reads the answer to a read-back, where only a plain yes is one. `None` if it is no yes at all.
    fn is_plain_yes(&self, question: &Question, listener: &Listener, words: &str) -> Option<bool> {
        let rest = assent::without(words, &question.allow);
        let is_yes = |words: &str| listener.is_echoed(words) || listener.words(words) == Reading::Value(true.into());
        let cues = self.script.flows[self.frame().flow].cues.join(" ");
        let is_outright = question.yes.is_empty() || assent::is_outright(words, &question.yes);
        let known = format!("{} {cues}", listener.asked);
        (is_yes(words) || is_yes(&rest)).then(|| is_outright && assent::is_plain(&rest, &known))
    }

    fn take_answer(&mut self, step: &'a Step, listener: &Listener, words: &str, reading: Reading) {
        let mut note = Note::new(words);
        note.spend(listener);
        if listener.expect == Expect::YesNo {
            note.keep_names_only();
        }
        let (flow, at) = (self.frame().flow, self.frame().at);
        let sibling = self.correct_other_half(&mut note, listener.expect);
        self.note(note);
        self.accept_heard(step, reading);
        if let Some((earlier, value)) = sibling.filter(|_| self.state.stack.last().is_some_and(|top| top.flow == flow))
        {
            self.replace(earlier, value, Some(at));
        }
    }

    /// Whether the request has been seen to.
    fn on_request(&mut self, step: &'a Step, question: &Question, request: Request) -> bool {
        let phrases = &self.script.phrases;
        let name = match request {
            Request::Repeat => "repeat",
            Request::Wait => "wait",
            Request::GiveUp => "give_up",
            Request::Goodbye => "goodbye",
            Request::DontKnow => "dont_know",
        };
        self.understand("request", name);
        match (request, question.expect) {
            (Request::Repeat, _) => self.repeat(step),
            (Request::Wait, _) => self.wait(),
            (Request::GiveUp, _) => self.decline(),
            (Request::Goodbye, _) => {
                self.say(&phrases.declined);
                self.say(self.goodbye());
                self.hang_up();
            }
            (Request::DontKnow, Expect::TimeRange) => {
                self.accept(step, Reading::Range(relative::any_time(self.scene.now.date())))
            }
            (Request::DontKnow, Expect::Digits | Expect::Phone | Expect::Code | Expect::PastDate) => {
                self.give_up_on(step)
            }
            (Request::DontKnow, _) => return false,
        }
        true
    }

    pub(super) fn repeat(&mut self, step: &'a Step) {
        if self.put_aside(step) && !self.restated && !self.state.last_said.is_empty() {
            let said = self.state.last_said.clone();
            self.prompt(&said, Pending::Nothing);
            self.state.question_cut &=
                step.question().is_some_and(|question| !said.contains(&self.listener(self.frame().at, question).asked));
        }
    }

    pub(super) fn wait(&mut self) {
        self.understand("request", "wait");
        self.remark(&self.script.phrases.take_your_time);
        (self.state.waiting, self.over) = (true, true);
    }

    fn decline(&mut self) {
        self.say(&self.script.phrases.declined);
        self.state.encores.clear();
        self.end_task();
    }

    fn digress(&mut self, step: &'a Step, topic: Target, words: &str) {
        if self.put_aside(step) {
            self.take_up(topic, words);
        }
    }

    /// Counts a turn that did not answer the question. `false` if that was one too many, and the step has failed.
    pub(super) fn put_aside(&mut self, step: &'a Step) -> bool {
        self.progress().asides += 1;
        let goes_on = self.progress().asides <= MAX_ASIDES;
        if !goes_on {
            self.give_up_on(step);
        }
        goes_on
    }

    /// Accepts an answer, unless it came before the end of a question that must be heard whole.
    pub(super) fn accept_heard(&mut self, step: &'a Step, reading: Reading) {
        let must_hear = step.question().is_some_and(|question| question.hear_all);
        if !must_hear || !self.state.question_cut || reading == Reading::Value(false.into()) {
            self.accept(step, reading);
        } else if self.put_aside(step) {
            self.source = Source::Fallback;
            self.remark(&self.script.phrases.hear_all);
        }
    }

    pub(super) fn accept(&mut self, step: &'a Step, reading: Reading) {
        let Some(value) = self.value_of(reading) else { return };
        let result = match (&value, step.question().map(|question| question.expect)) {
            (Value::Bool(yes), _) => Some(if *yes { "yes" } else { "no" }.to_owned()),
            (Value::String(option), Some(Expect::Choice)) => Some(option.clone()),
            _ => None,
        };
        if value == false && step.branch("no").is_none() {
            return self.decline();
        }
        self.complete(step, value, result.as_slice());
    }

    pub(super) fn value_of(&mut self, reading: Reading) -> Option<Value> {
        match reading {
            Reading::Value(value) => Some(value),
            Reading::Range(range) => serde_json::to_value(self.frame_mut().range.insert(range)).ok(),
            _ => None,
        }
    }

    pub(super) fn note(&mut self, note: Note) {
        // The first says what the caller wants, so it stays.
        if self.state.notes.len() == MAX_NOTES {
            self.state.notes.remove(1);
        }
        self.state.notes.push(note);
    }
}

/// The answer by the question's own `yes` and `no` phrases. They never stand for the plain yes that a read-back needs.
fn in_other_words(question: &Question, heard: &Heard) -> Option<bool> {
    let has = |phrases: &[String]| phrases.iter().any(|phrase| heard.has_phrase(phrase));
    match (has(&question.yes), has(&question.no)) {
        _ if heard.is_question() => None,
        (true, false) if !question.hear_all => Some(true),
        (yes, true) if !yes || question.hear_all => Some(false),
        _ => None,
    }
}
