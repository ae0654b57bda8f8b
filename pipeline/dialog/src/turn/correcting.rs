//! Words that change an earlier answer: "no, make it Thursday".

use antiphon_agent::script::{Expect, Question};
use antiphon_understand::TimeRange;
use jiff::civil::{Date, Time, Weekday};
use serde_json::Value;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::wording;

/// A flow that has been corrected this often fails.
const MAX_CORRECTIONS: u32 = 12;
const END_OF_DAY: Time = Time::constant(23, 59, 0, 0);

impl<'a> Turn<'a> {
    /// Changes the earlier answers that the words give anew. `false` if there are none.
    pub(super) fn correct(&mut self, words: &str, open: &Listener) -> bool {
        if self.correct_name(words) {
            return true;
        }
        let (mut note, mut changes) = (Note::new(words), Vec::new());
        // The times that the caller has just been offered, or has had read back.
        let mut in_mind: Vec<_> = open.candidates.iter().filter_map(|candidate| candidate.choice.at).collect();
        for (at, question, old) in self.answered() {
            let listener = self.listener(at, question);
            let chosen = listener.candidates.iter().find(|one| one.value == old).and_then(|one| one.choice.at);
            let reading = match question.expect {
                Expect::TimeRange if changes.is_empty() => {
                    note.spend(&listener);
                    match Reading::of_range(open.hear(words).time_range(open.now)) {
                        Reading::Range(range) => {
                            let range = self.narrowed(range, &in_mind.iter().map(|at| at.date()).collect::<Vec<_>>());
                            let exact = range.near.filter(|_| range.last_day == Some(range.first_day));
                            // "No, not 3:30" names the time that it turns down.
                            let is_same = exact.is_some_and(|near| in_mind == [range.first_day.to_datetime(near)]);
                            if is_same { Reading::Nothing } else { Reading::Range(range) }
                        }
                        other => other,
                    }
                }
                Expect::Choice if chosen.is_some() && in_mind.is_empty() && open.expect == Expect::YesNo => {
                    in_mind.extend(chosen);
                    Some(listener.words(words)).filter(|_| listener.candidates.len() > 1).unwrap_or(Reading::Nothing)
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

    /// "No, it's for Leo", where Leo was among the rows that the given name was picked from.
    pub(super) fn correct_name(&mut self, words: &str) -> bool {
        let Some(task) = self.task().or(self.state.last_task) else { return false };
        let Some((giver, candidates)) =
            self.script.flows[task].needs.and_then(|giver| self.state.namesakes.get_key_value(&giver))
        else {
            return false;
        };
        let (giver, flow) = (*giver, &self.script.flows[*giver]);
        let step = &flow.steps[flow.gives[0]];
        let Some((id, question)) = step.id.as_ref().zip(step.question()) else { return false };
        let listener = Listener::new(question, candidates.clone(), String::new(), self.scene.now);
        let Reading::Value(other) = Note::new(words).take(&listener, self.state.given.get(id)) else { return false };
        self.state.given.insert(id.clone(), other);
        self.state.used.remove(&giver);
        self.note(Note::new(words));
        self.switch_to(task);
        true
    }

    /// The questions that can still be corrected, the latest first.
    fn answered(&self) -> Vec<(usize, &'a Question, Value)> {
        let frame = self.frame();
        let steps = self.script.flows[frame.flow].steps.iter().enumerate().take(frame.at).skip(frame.floor);
        steps.rev().filter_map(|(at, step)| Some((at, step.question()?, frame.steps[at].answer.clone()?))).collect()
    }

    /// "How about Thursday" keeps the times already asked for, and "make it four" keeps the day.
    fn narrowed(&self, mut new: TimeRange, days_in_mind: &[Date]) -> TimeRange {
        let (any, Some(old)) = (self.any_time(), self.frame().range.clone()) else { return new };
        let names_days = new.first_day != any.first_day
            || new.last_day.is_some()
            || new.weekdays.len() < 7
            || !new.except.is_empty();
        let names_times = (new.from, new.until) != (any.from, any.until);
        match (names_days, names_times, days_in_mind) {
            (true, false, _) => (new.from, new.until, new.near) = (old.from, old.until, old.near),
            (false, true, [day, others @ ..]) if others.iter().all(|other| other == day) => {
                (new.first_day, new.last_day) = (*day, Some(*day));
            }
            (false, true, _) => new = TimeRange { from: new.from, until: new.until, near: new.near, ..old },
            _ => {}
        }
        new
    }

    pub(super) fn any_time(&self) -> TimeRange {
        TimeRange {
            first_day: self.scene.now.date(),
            last_day: None,
            weekdays: Weekday::Sunday.cycle_forward().take(7).collect(),
            except: Vec::new(),
            from: Time::MIN,
            until: END_OF_DAY,
            near: None,
        }
    }
}
