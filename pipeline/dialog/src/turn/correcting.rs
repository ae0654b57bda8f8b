//! Words that change an earlier answer: "no, make it Thursday".

use antiphon_agent::script::{Expect, Question};
use antiphon_understand::TimeRange;
use jiff::civil::DateTime;
use serde_json::Value;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::relative;
use crate::wording::{self, THE_OTHER};

/// A flow that has been corrected this often fails.
const MAX_CORRECTIONS: u32 = 12;

impl<'a> Turn<'a> {
    /// Changes the earlier answers that the words give anew. `false` if there are none.
    pub(super) fn correct(&mut self, words: &str, open: &Listener) -> bool {
        if self.correct_name(words, false) {
            return true;
        }
        let (mut note, mut changes) = (Note::new(words), Vec::new());
        for (back, (at, question, old)) in self.answered().into_iter().enumerate() {
            let listener = self.listener(at, question);
            let is_dated = listener.candidates.iter().any(|one| one.choice.at.is_some());
            let reading = match question.expect {
                Expect::TimeRange if changes.is_empty() => {
                    note.spend(&listener);
                    self.corrected_range(words, open)
                }
                Expect::Choice if is_dated && back == 0 && open.expect == Expect::YesNo => {
                    match wording::has_any(words, &THE_OTHER) {
                        true => listener.only(|one| one.value != old),
                        false if listener.candidates.len() > 1 && self.relative_range(words, open).is_none() => {
                            listener.words(words)
                        }
                        false => Reading::Nothing,
                    }
                }
                Expect::Code if open.expect != Expect::YesNo => Reading::Nothing,
                Expect::TimeRange | Expect::YesNo | Expect::Text => Reading::Nothing,
                _ => note.take(&listener, Some(&old)),
            };
            match reading {
                Reading::Value(value) if value == old => {}
                Reading::Range(range) if self.frame().range.as_ref() == Some(&range) => {}
                Reading::Value(_) | Reading::Range(_) | Reading::Bad(_) => {
                    if question.expect == Expect::Choice {
                        note.spend(&listener);
                    }
                    changes.push((at, reading));
                }
                _ => {}
            }
        }
        if changes.is_empty() {
            return false;
        }
        self.frame_mut().corrections += 1;
        if self.frame().corrections > MAX_CORRECTIONS {
            self.fail();
            return true;
        }
        self.state.notes.iter_mut().for_each(Note::keep_names_only);
        let mut resume = usize::MAX;
        for (at, reading) in changes.into_iter().rev() {
            if let Reading::Bad(bad) = reading {
                self.remark(&wording::bad_date(bad));
            }
            self.replace(at, reading, None);
            resume = resume.min(at);
        }
        self.frame_mut().go_to(resume);
        true
    }

    /// Gives the step at `at` a new answer, or none, and clears what rests on it except the step `keep`.
    pub(super) fn replace(&mut self, at: usize, reading: Reading, keep: Option<usize>) {
        let flow = &self.script.flows[self.frame().flow];
        let value = self.value_of(reading);
        value.iter().for_each(|value| self.collect(at, value));
        let frame = self.frame_mut();
        let (page, kept) = (frame.steps[at].page, keep.map(|step| (step, frame.steps[step].clone())));
        frame.at = frame.at.min(flow.steps.len() - 1);
        frame.reopen(flow, &[at]);
        frame.steps[at].page = page;
        frame.steps[at].asked = true;
        if let Some((step, progress)) = kept {
            frame.steps[step] = progress;
        }
        // A choice's branch depends on its answer, so it is taken anew.
        match value {
            Some(Value::String(option)) if !flow.steps[at].on.is_empty() => {
                self.complete(&flow.steps[at], option.clone().into(), &[option]);
            }
            value => frame.steps[at].answer = value,
        }
    }

    /// "Actually, Wednesday at four", when only the time was asked for, changes the date too.
    pub(super) fn correct_other_half(&self, note: &mut Note, asked: Expect) -> Option<(usize, Reading)> {
        let other = match asked {
            Expect::Time => Expect::Date,
            Expect::Date => Expect::Time,
            _ => return None,
        };
        let (at, question, old) =
            self.answered().into_iter().next().filter(|(_, question, _)| question.expect == other)?;
        let reading = note.take(&self.listener(at, question), None);
        (reading.answers() && reading != Reading::Value(old)).then_some((at, reading))
    }

    /// Asks again for a time that has passed on the day beside it. `false` if there is none.
    pub(super) fn query_past_time(&mut self) -> bool {
        let answered = self.answered();
        let past = answered.windows(2).find_map(|pair| {
            let of_kind = |kind| pair.iter().find(|(_, question, _)| question.expect == kind);
            let ((_, _, day), (at, question, time)) = (of_kind(Expect::Date)?, of_kind(Expect::Time)?);
            let moment = wording::moment(&format!("{}T{}", day.as_str()?, time.as_str()?))?;
            (moment < self.scene.now).then_some((*at, *question))
        });
        let Some((at, question)) = past else { return false };
        let flow = &self.script.flows[self.frame().flow];
        self.frame_mut().reopen(flow, &[at]);
        self.progress().asked = true;
        self.miss(&flow.steps[at], question, wording::past_time());
        true
    }

    /// The questions that can still be corrected, the latest first.
    fn answered(&self) -> Vec<(usize, &'a Question, Value)> {
        let frame = self.frame();
        let steps = self.script.flows[frame.flow].steps.iter().enumerate().take(frame.at).skip(frame.floor);
        steps.rev().filter_map(|(at, step)| Some((at, step.question()?, frame.steps[at].answer.clone()?))).collect()
    }

    /// The days and times that are wanted in place of those just offered or read back.
    fn corrected_range(&self, words: &str, open: &Listener) -> Reading {
        let (heard, anchors, today) = (open.hear(words), self.anchors(open), self.scene.now.date());
        if let Some(range) = self.relative_range(words, open) {
            return Reading::Range(range);
        }
        // "Do you have 10?"
        let hour = || {
            let number = words.split_whitespace().rfind(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
            open.hear(number).expected_time().filter(|_| !anchors.is_empty())
        };
        let range =
            heard.time_range(open.now).or_else(|| Some(Ok(relative::around(relative::any_time(today), hour()?))));
        match (Reading::of_range(range), &self.frame().range) {
            (Reading::Range(new), Some(old)) => {
                let range = relative::narrowed(new, old, &anchors, today);
                // "No, not 3:30" names the time that it turns down.
                if relative::exact(&range).is_some_and(|at| anchors == [at]) {
                    Reading::Nothing
                } else {
                    Reading::Range(range)
                }
            }
            (reading, _) => reading,
        }
    }

    pub(super) fn relative_range(&self, words: &str, open: &Listener) -> Option<TimeRange> {
        let heard = open.hear(words);
        let plain = heard.time_range(open.now).and_then(Result::ok);
        relative::range(&heard, plain.as_ref(), &self.anchors(open), self.scene.now.date())
    }

    /// The times that are on offer, or else the last one that was chosen.
    pub(super) fn anchors(&self, open: &Listener) -> Vec<DateTime> {
        let offered: Vec<_> = open.candidates.iter().filter_map(|one| one.choice.at).collect();
        let mut chosen = self.answered().into_iter().filter_map(|(_, question, answer)| {
            self.values().candidates(question).into_iter().find(|one| one.value == answer)?.choice.at
        });
        if offered.is_empty() { chosen.next().into_iter().collect() } else { offered }
    }
}
