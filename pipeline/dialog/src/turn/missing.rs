//! Words that do not answer the open question, or only in part.

use antiphon_agent::script::{Expect, Question, Step};
use antiphon_understand::{BadDate, Heard};

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::state::Pending;
use crate::{Source, wording};

const MOST_WORDS_OF_A_FRAGMENT: usize = 2;

impl<'a> Turn<'a> {
    pub(super) async fn on_no_answer(&mut self, step: &'a Step, listener: &Listener, words: &str, reading: Reading) {
        let Some(question) = step.question() else { return };
        let phrases = &self.script.phrases;
        match reading {
            Reading::Value(_) | Reading::Range(_) => {
                self.note(Note::new(words));
                self.accept(step, reading);
            }
            Reading::Neither => self.turn_page(step, question),
            Reading::Several => {
                self.miss(step, question, &phrases.which_one);
                if self.is_open(step) && self.progress().misses == 1 {
                    self.prompt(&format!("{}?", wording::options(&listener.labels())), Pending::Nothing);
                }
            }
            Reading::Bad(BadDate::NoYear) => self.ask_for_year(step, question, words),
            Reading::Bad(bad) => self.miss(step, question, &wording::bad_date(bad)),
            Reading::Nothing
                if listener.is_begun(words)
                    && Heard::new(words).past_date(listener.now).is_none_or(|date| date.is_err()) =>
            {
                if self.put_aside(step) {
                    self.prompt(&phrases.go_on, Pending::Rest(words.trim_end_matches('.').into()));
                }
            }
            Reading::Nothing if self.restated => {}
            // The "please" of "the second one... please" has cut this question off, and is no answer to it.
            Reading::Nothing if self.state.question_cut && is_fragment(words) && self.excuse() => {}
            Reading::Nothing if listener.expect == Expect::Name && self.expect_stranger(words) && self.excuse() => {}
            Reading::Nothing => {
                // They may have answered a question that is still to come.
                if !matches!(listener.expect, Expect::PastDate | Expect::Code) {
                    self.note(Note::new(words));
                }
                if self.answers_later(words, listener) && (self.progress().doubted.is_some() || self.excuse()) {
                    self.pass_over(step);
                } else if !self.consult(step, listener).await {
                    self.miss(step, question, &phrases.missed);
                }
            }
        }
    }

    fn ask_for_year(&mut self, step: &'a Step, question: &Question, words: &str) {
        let rest = Pending::Rest(words.trim_end_matches('.').into());
        if self.progress().misses == 0 {
            (self.progress().misses, self.source) = (1, Source::Fallback);
            return self.prompt(&self.script.phrases.which_year, rest);
        }
        self.miss(step, question, &wording::bad_date(BadDate::NoYear));
        if self.is_open(step) {
            self.state.pending = rest;
        }
    }

    fn is_open(&self, step: &Step) -> bool {
        self.current().is_some_and(|(_, open)| std::ptr::eq(open, step))
    }

    /// The caller has answered a later question in place of this one.
    fn pass_over(&mut self, step: &'a Step) {
        let is_recheck = self.frame().at == 0 && self.script.flows[self.frame().flow].rechecks;
        // Of two answers that were found wrong together, the one that they leave alone stands.
        match self.progress().doubted.take() {
            Some(answer) => self.accept(step, Reading::Value(answer)),
            None if is_recheck => self.accept(step, Reading::Value(false.into())),
            None => {}
        }
    }

    fn answers_later(&self, words: &str, open: &Listener) -> bool {
        let steps = self.current().map_or(&[][..], |(flow, _)| &flow.steps[self.frame().at + 1..]);
        let mut later = steps.iter().filter_map(Step::question).filter(|question| question.expect != open.expect);
        open.expect != Expect::PastDate
            && later.any(|question| {
                Note::new(words).take(&Listener::new(question, Vec::new(), String::new(), open.now), None).answers()
            })
    }
}

fn is_fragment(words: &str) -> bool {
    words.split_whitespace().count() <= MOST_WORDS_OF_A_FRAGMENT && !words.contains(|c: char| c.is_ascii_digit())
}
