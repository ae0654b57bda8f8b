//! What words are about: a rule, a flow, a stored answer, or nothing that the file knows.

use antiphon_agent::script::{Expect, Next, Rule};
use antiphon_understand::{Heard, Request};

use super::Turn;
use crate::Source;
use crate::frame::Frame;
use crate::note::Note;
use crate::router::{Meaning, Route, Target};
use crate::state::Pending;
use crate::wording::{self, FETCHING, HESITATIONS, KEEP, WAS_IT_DONE};

/// Within longer free text, a rule's keyword is part of the text.
const MOST_WORDS_OF_A_DEMAND: usize = 8;
/// A longer yes or no may go on to say what the caller wants.
const MOST_WORDS_OF_A_BARE_ANSWER: usize = 4;
const MOST_WORDS_OF_AN_ERRAND: usize = 11;
/// The call ends when this many turns have matched nothing. By then the keypad and a person have been offered.
const MAX_UNMATCHED: u32 = 6;

impl Turn<'_> {
    pub(super) async fn on_words(&mut self, words: &str, pending: Pending) {
        if !self.responder.is_scripted {
            return self.on_unmatched(None).await;
        }
        self.words = words.into();
        let heard = Heard::new(words);
        let open = self.current().and_then(|(_, step)| Some((step, step.question()?)));
        let by_keyword = |urgent: bool| {
            self.rule_that(|rule| rule.urgent == urgent && rule.keywords.iter().any(|word| heard.has_phrase(word)))
        };
        // A message that is left for a person may well ask for one.
        let is_message = self.state.tried_transfer || words.split_whitespace().count() > MOST_WORDS_OF_A_DEMAND;
        let in_text = is_message && open.is_some_and(|(_, question)| question.expect == Expect::Text);
        let (urgent, ordinary) = (by_keyword(true), by_keyword(false).filter(|_| !in_text));
        if let Some(rule) = urgent {
            return self.take_up(Target::Rule(rule), words);
        }
        if pending == Pending::Resume || self.begin_opening_flow() {
            return;
        }
        let (route, meaning) = self.route(words, open.is_some()).await;
        // In a typed call a key comes as its digit.
        let key = self.shortcut(words.trim()).filter(|topic| open.is_none() || matches!(topic, Target::Rule(_)));
        let (topic, guess) = match route {
            Route::Sure(topic) => (Some(topic), None),
            Route::Unsure(topic) => (None, Some(topic)),
            Route::Nothing => (None, None),
        };
        let alarm = topic.filter(|topic| matches!(topic, Target::Rule(rule) if self.script.rules[*rule].urgent));
        if let (Some(Target::Rule(rule)), Some((_, question))) = (guess, open)
            && let Some(text) = self.script.rules[rule].suggest.as_ref().filter(|_| self.script.rules[rule].urgent)
            && (may_say_more(question.expect, words)
                || !self.listener(self.frame().at, question).words(words).answers())
            && !std::mem::replace(&mut self.progress().queried, true)
        {
            self.state.queried_text = (question.expect == Expect::Text).then(|| words.into());
            self.state.question_cut = true;
            self.source = Source::Rule;
            self.understand("guess", self.name_of(Target::Rule(rule)));
            return self.prompt(text, Pending::Suggestion(Target::Rule(rule)));
        }
        match (alarm.or(key).or(ordinary.map(Target::Rule)), open) {
            (Some(topic), _) => self.take_up(topic, words),
            _ if is_fetching(words) => {
                self.state.pending = pending;
                self.wait();
            }
            _ if self.answer_several(words).await => {}
            (None, Some((step, _))) => self.on_answer(step, words, topic, pending).await,
            (None, None) => self.on_opening(words, topic, guess, meaning, pending).await,
        }
    }

    /// The first rule that applies now and passes the test.
    pub(super) fn rule_that(&self, test: impl Fn(&Rule) -> bool) -> Option<usize> {
        (0..self.script.rules.len()).find(|&rule| test(&self.script.rules[rule]) && self.rule_applies(rule))
    }

    pub(super) fn rule_applies(&self, rule: usize) -> bool {
        self.script.rules[rule].condition.as_ref().is_none_or(|test| self.scene.values(&self.state).holds(test))
    }

    /// No step is open.
    async fn on_opening(
        &mut self,
        words: &str,
        topic: Option<Target>,
        guess: Option<Target>,
        meaning: Option<Meaning>,
        pending: Pending,
    ) {
        let phrases = &self.script.phrases;
        let heard = Heard::new(words).after(if pending == Pending::AnythingElse { &phrases.anything_else } else { "" });
        let is_brief = words.split_whitespace().count() <= MOST_WORDS_OF_A_BARE_ANSWER;
        let may_ask_of_write = matches!(topic, None | Some(Target::Flow(_))) && !self.state.old_news.is_empty();
        if may_ask_of_write && !self.restated && wording::has_any(words, &WAS_IT_DONE) {
            return self.say(&self.state.old_news.clone());
        }
        let (topic, guess) = self.lean_on_cues(words, topic, guess);
        // The "book it" of "yes... book it" asks for what has just been done.
        let is_done =
            |topic: &Target| self.restated && is_brief && Some(*topic) == self.state.last_task.map(Target::Flow);
        let topic = self.task_for_other_row(words, topic).or(topic.filter(|topic| !is_done(topic)));
        if let Some(topic) = topic.filter(|_| pending == Pending::Nothing || heard.request() != Some(Request::Goodbye))
        {
            return self.take_up(topic, words);
        }
        if self.closing.is_none() {
            return self.on_unmatched(meaning).await;
        }
        let suggestion = match guess {
            Some(Target::Flow(flow)) => self.script.flows[flow].suggest.as_ref(),
            Some(Target::Rule(rule)) => self.script.rules[rule].suggest.as_ref(),
            _ => None,
        };
        let is_urgent = matches!(guess, Some(Target::Rule(rule)) if self.script.rules[rule].urgent);
        // A guess that was not answered is not made twice running, except once more for an emergency.
        let is_repeat = guess.is_some_and(|guess| pending == Pending::Suggestion(guess));
        let suggestion = guess.filter(|_| !is_repeat || (is_urgent && self.state.unmatched == 0)).zip(suggestion);
        match (heard.request(), heard.answer(), pending) {
            (_, Some(true), Pending::Suggestion(topic)) => self.take_up(topic, words),
            (Some(Request::Repeat), _, pending) if !self.state.last_said.is_empty() && !self.restated => {
                self.prompt(&self.state.last_said.clone(), pending);
            }
            (Some(Request::Repeat), ..) if self.state.turns == 0 && self.responder.file.greeting.is_some() => {
                (self.source, self.closing) = (Source::Fallback, self.responder.file.greeting.as_deref());
            }
            (Some(Request::Wait), _, pending) => {
                self.state.pending = pending;
                self.wait();
            }
            (Some(Request::Goodbye), ..) => self.say_goodbye(),
            _ if self.correct_name(words, false) => {}
            // It may be the no of "yes... no", which came too late for the write.
            _ if self.restated => {}
            (_, Some(false), Pending::AnythingElse) if suggestion.is_none() || is_brief => self.say_goodbye(),
            (Some(Request::GiveUp), _, Pending::AnythingElse) => self.say_goodbye(),
            (_, Some(true), Pending::AnythingElse) | (_, Some(false), Pending::Suggestion(_)) if is_brief => {
                self.prompt(&phrases.how_can_i_help, Pending::Nothing);
            }
            _ => match suggestion.filter(|_| is_urgent || (!self.has_hosted_llm() && self.state.unmatched < 2)) {
                Some((topic, text)) => {
                    self.state.unmatched += u32::from(!is_urgent || is_repeat);
                    self.understand("guess", self.name_of(topic));
                    self.state.notes = vec![Note::new(words)];
                    self.source = Source::Fallback;
                    self.prompt(text, Pending::Suggestion(topic));
                }
                None => self.on_unmatched(meaning).await,
            },
        }
    }

    /// A cue counts for more once the caller has done a task, or where it stands with a name: "shift Leo's".
    fn lean_on_cues(
        &self,
        words: &str,
        topic: Option<Target>,
        guess: Option<Target>,
    ) -> (Option<Target>, Option<Target>) {
        let is_urgent = matches!(guess, Some(Target::Rule(rule)) if self.script.rules[rule].urgent);
        let mut named = wording::clauses(words)
            .into_iter()
            .filter(|clause| self.name_in(clause).is_some_and(|name| name.starts_with(char::is_uppercase)));
        match (topic, named.find_map(|clause| self.task_cued_by(clause))) {
            _ if is_urgent => (topic, guess),
            (None, _) if self.state.last_task.is_some() => (self.task_cued_by(words).map(Target::Flow), guess),
            (None | Some(Target::Rule(_)), Some(task)) => (None, Some(Target::Flow(task))),
            _ => (topic, guess),
        }
    }

    fn say_goodbye(&mut self) {
        self.understand("request", "goodbye");
        self.say(self.goodbye());
        self.hang_up();
    }

    pub(super) fn take_up(&mut self, topic: Target, words: &str) {
        self.state.unmatched = 0;
        self.understand("topic", self.name_of(topic));
        match topic {
            Target::Rule(rule) => self.obey(rule),
            Target::Flow(_) if self.start_two_tasks(words) => {}
            Target::Flow(flow) => self.start(flow, words),
            Target::Answer(answer) => {
                self.source = Source::Cache;
                self.say_filled(Some(&self.script.answers[answer].say));
                self.close_unless_asked();
            }
        }
    }

    fn obey(&mut self, rule: usize) {
        let rule = &self.script.rules[rule];
        self.source = Source::Rule;
        // Nothing goes ahead of an emergency.
        let news = if rule.urgent { std::mem::take(&mut self.unsent) } else { Vec::new() };
        self.say_filled(rule.then.say.as_ref());
        self.unsent.extend(news);
        self.state.outcome = rule.then.outcome.clone().or(self.state.outcome.take());
        match rule.then.next {
            Next::Flow(flow) => self.interpose(flow),
            Next::End => self.end_task(),
            Next::Listen => self.listen(),
            Next::HangUp => self.hang_up(),
            Next::Step | Next::Skip(_) | Next::Again { .. } => {
                self.closing = self.closing.and(Some(&self.script.phrases.how_can_i_help));
                self.close_unless_asked();
            }
        }
    }

    fn close_unless_asked(&mut self) {
        self.closing = self.closing.filter(|_| !self.said.last().is_some_and(|said| said.ends_with('?')));
    }

    pub(super) fn start(&mut self, flow: usize, words: &str) {
        let is_needed = self.script.flows.iter().any(|other| other.needs == Some(flow));
        let serving = self.state.stack.last().filter(|frame| frame.serves).cloned();
        let is_under_way = serving.as_ref().is_some_and(|frame| frame.flow == flow && frame.at > 0);
        if is_needed && !is_under_way {
            // "Now for her brother": the same task, for someone else.
            self.state.notes.iter_mut().for_each(Note::keep_names_only);
            // "Leo is still coming" names somebody, and asks for nothing.
            let is_remark = self.namesake_in(words, flow).is_some() || wording::has_any(words, &KEEP);
            if !self.correct_name(words, false) && !is_remark {
                self.leave_read_back();
                self.note(Note::new(words));
                self.disown(flow);
            }
            if self.state.stack.is_empty() {
                self.closing = Some(&self.script.phrases.how_can_i_help);
            }
            return;
        }
        self.note(Note::new(words));
        if is_under_way || self.task() == Some(flow) {
            return;
        }
        self.leave_read_back();
        self.state.old_news.clear();
        self.state.stack.clear();
        self.state.encores.clear();
        self.interpose(flow);
        // A caller who is halfway through saying who they are does not begin again.
        if let Some(serving) = serving.filter(|frame| self.script.flows[flow].needs == Some(frame.flow)) {
            self.state.stack = vec![Frame { begun: true, ..self.frame().clone() }, serving];
        } else if self.script.flows[flow].needs.is_some() && !self.correct_name(words, true) {
            self.refer_back(words);
        }
    }

    pub(super) async fn on_unmatched(&mut self, meaning: Option<Meaning>) {
        let Some(unmatched) = self.script.unmatched.as_ref().filter(|_| !self.has_hosted_llm()) else {
            return self.ask_llm(meaning).await;
        };
        self.source = Source::Fallback;
        self.understand("missed", true);
        self.state.unmatched += 1;
        self.state.notes.clear();
        let person = unmatched.person.filter(|_| self.state.caller.can_transfer);
        let message = unmatched.message.and_then(|flow| Some((flow, self.script.flows[flow].suggest.as_ref()?)));
        match (self.state.unmatched, person, message, &unmatched.keypad) {
            (MAX_UNMATCHED.., ..) => {
                self.say(&self.script.phrases.stuck);
                self.say_goodbye();
            }
            (3, Some(flow), ..) => self.interpose(flow),
            (3, _, Some((flow, offer)), _) => self.prompt(offer, Pending::Suggestion(Target::Flow(flow))),
            (2.., .., Some(keypad)) => self.prompt(keypad, Pending::Nothing),
            _ => self.prompt(&unmatched.say, Pending::Nothing),
        }
    }
}

/// Whether words that pass for an answer may be something else: "no me contesta ni abre los ojos" passes for a no.
fn may_say_more(expect: Expect, words: &str) -> bool {
    expect == Expect::Text
        || (expect == Expect::YesNo && words.split_whitespace().count() > MOST_WORDS_OF_A_BARE_ANSWER)
}

/// "Hold on, let me find the card": it is no answer, not even to a question that takes any words, and its card is no
/// topic.
fn is_fetching(words: &str) -> bool {
    let is_wait = |clause: &str| Heard::new(clause).request() == Some(Request::Wait);
    let is_brief = |clause: &str| clause.split_whitespace().count() <= MOST_WORDS_OF_A_BARE_ANSWER;
    let is_errand = |clause: &str| {
        clause.split_whitespace().count() <= MOST_WORDS_OF_AN_ERRAND && wording::has_any(clause, &FETCHING)
    };
    let is_padding = |clause: &str| clause.split_whitespace().count() == 1 && wording::has_any(clause, &HESITATIONS);
    let clauses = wording::clauses(words);
    clauses.iter().any(|clause| is_errand(clause))
        && clauses
            .iter()
            .all(|&clause| is_errand(clause) || is_padding(clause) || (is_wait(clause) && is_brief(clause)))
        && !words.contains(|c: char| c.is_ascii_digit())
}
