//! Tasks that follow from the one in hand: "both", "and Leo's too", "move it instead".
//!
//! Each is run from its first step, so nothing is written without a read-back of its own.

use antiphon_agent::script::{Among, Expect, Flow, Question, Step};
use antiphon_understand::Heard;
use serde_json::Value;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::router::Target;
use crate::state::{Encore, Picked, Subject};
use crate::values::Values;
use crate::wording::{
    self, AS_WELL, BOTH, IT, KEEP, MAKE, PEOPLE, PLEASE, SIBLINGS, THE_OTHER, TOO, WHAT_ABOUT, has_any,
};

/// More than a `choice` can offer at once.
const MAX_ENCORES: usize = 10;

impl<'a> Turn<'a> {
    /// "Both", to a choice among the caller's own rows. The first is dealt with now, and the others after it.
    pub(super) fn first_of_several(&mut self, listener: &Listener, words: &str) -> Option<Reading> {
        self.at_own_choice().then_some(())?;
        let mut rows = listener.several(words).into_iter();
        let first = rows.next()?;
        // The days of "Monday and Thursday" name the rows, and are no wish.
        let mut note = Note::new(words);
        note.spend(listener);
        rows.for_each(|row| self.queue(self.frame().flow, Subject::Row(row), &note));
        Some(Reading::Value(first))
    }

    /// The row that was meant before this question came up, if it is a choice among the caller's own.
    pub(super) fn row_meant(&mut self, all: &Listener) -> Option<Reading> {
        if !self.at_own_choice() || self.progress().asked {
            return None;
        }
        if let Some(meant) = &self.frame().meant {
            // A write may have changed its other fields.
            let is_it = |row: &Value| row == meant || row.get("id").is_some_and(|id| Some(id) == meant.get("id"));
            return Some(all.only(|one| is_it(&one.value))).filter(Reading::answers);
        }
        let mut said = self.state.notes.iter().filter_map(Note::uncounted);
        let words = said.find(|words| has_any(words, &BOTH) && !has_any(words, &PEOPLE))?.to_owned();
        self.first_of_several(all, &words)
    }

    /// "Both", to the question of a name. The second person is identified when the first has been seen to.
    pub(super) fn expect_stranger(&mut self, words: &str) -> bool {
        let task = self.task().filter(|_| self.frame().serves && has_any(words, &BOTH));
        task.inspect(|&task| self.queue(task, Subject::Stranger, &Note::new(""))).is_some()
    }

    /// Once `giver` has named one person, looks for a second in what was said: "Mia and Leo", "both my kids".
    pub(super) fn count_people(&mut self, giver: usize) {
        let (Some(task), Some(given)) = (self.task(), self.given_by(giver).cloned()) else { return };
        let namesakes = self.state.namesakes.get(&giver).cloned().unwrap_or_default();
        let Some(name) = namesakes.iter().find(|one| one.value == given).map(|one| one.label().to_lowercase()) else {
            return;
        };
        let now = self.scene.now;
        let is_a_name = |word: &str| {
            word.len() > 1
                && word.starts_with(char::is_uppercase)
                && !word.contains('\'')
                && Heard::new(word).time_range(now).is_none()
        };
        for note in self.state.notes.clone() {
            let Some(words) = note.uncounted() else { continue };
            let has_second =
                note.pairs().iter().any(|[first, second]| first.to_lowercase() == name && is_a_name(second));
            match note.pair_among(&namesakes).and_then(|pair| pair.into_iter().find(|one| one.value != given)) {
                Some(other) => {
                    self.state.encores.retain(|encore| encore.subject != Subject::Stranger);
                    return self.queue(task, Subject::Namesake(other.value.clone()), &note);
                }
                None if has_second || (has_any(words, &BOTH) && has_any(words, &PEOPLE)) => {
                    self.queue(task, Subject::Stranger, &note);
                }
                None => {}
            }
        }
    }

    /// Takes "and Leo's too" off the end of an answer. Gives what is left, if there was such an end.
    pub(super) fn set_encore_aside(&mut self, words: &str, question: &Question) -> Option<String> {
        let task = self.task().filter(|_| !self.frame().serves && question.expect != Expect::Text)?;
        let giver = self.script.flows[task].needs?;
        let clauses = wording::clauses(words);
        let mut subjects = clauses.iter().map(|clause| self.subject_of(clause, giver)).enumerate();
        let (at, subject) = subjects.find_map(|(at, subject)| Some((at, subject?)))?;
        let (answer, wish) = (clauses[..at].join(" "), clauses[at..].join(" "));
        let cued = self.task_cued_by(&wish).filter(|&cued| self.script.flows[cued].needs == Some(giver));
        // With no "too", "no, cancel Leo's" is a correction.
        let follows_answer = !answer.is_empty() && Heard::new(&answer).answer() != Some(false);
        // With no "and", "yes, cancel Leo's" may come from a caller who took this read-back for Leo's.
        let is_added = cued.is_some_and(|cued| cued != task || wording::has_and(words));
        let is_second = asks_for_more(&wish) || (follows_answer && (is_added || has_any(&wish, &WHAT_ABOUT)));
        let is_a_wish = !has_any(&wish, &KEEP) && (cued.is_some() || self.is_only_a_name(&wish, task));
        (is_second && is_a_wish).then_some(())?;
        self.queue(cued.unwrap_or(task), subject, &Note::new(&wish));
        Some(answer.trim().trim_end_matches(',').into())
    }

    /// Whom or what a clause speaks of, if that is not what the task in hand is for.
    fn subject_of(&self, clause: &str, giver: usize) -> Option<Subject> {
        let (given, namesakes) = (self.given_by(giver)?, self.state.namesakes.get(&giver));
        let heard = Heard::new(&wording::without_kin(clause).replace("'s", ""));
        let named = namesakes.into_iter().flatten().find(|one| heard.has_phrase(one.label()));
        let other_row = self.state.picked.as_ref().and_then(|picked| picked.others.first());
        match (named, other_row) {
            (Some(one), _) => (one.value != *given).then(|| Subject::Namesake(one.value.clone())),
            (_, Some(row)) if has_any(clause, &THE_OTHER) => Some(Subject::Row(row.clone())),
            _ => (has_any(clause, &THE_OTHER) || has_any(clause, &SIBLINGS) || self.name_in(clause).is_some())
                .then_some(Subject::Stranger),
        }
    }

    /// "And the other one too", after a task on one of several rows, is that task again.
    pub(super) fn task_for_other_row(&self, words: &str, topic: Option<Target>) -> Option<Target> {
        let picked = self.state.picked.as_ref().filter(|picked| !picked.others.is_empty())?;
        let is_about_people = matches!(topic, Some(Target::Flow(flow)) if !self.script.flows[flow].gives.is_empty());
        let is_again = is_about_people || (topic.is_none() && asks_for_more(words));
        (is_again && has_any(words, &THE_OTHER)).then_some(Target::Flow(picked.task))
    }

    /// A task that has just begun with "move it" or "cancel the other one" is for the same person as the last.
    pub(super) fn refer_back(&mut self, words: &str) {
        let (flow, heard) = (&self.script.flows[self.frame().flow], Heard::new(words));
        let mut verbs = flow.cues.iter().map(String::as_str).chain([MAKE]);
        let picked = self.state.picked.as_ref().filter(|picked| self.script.flows[picked.task].needs == flow.needs);
        let row = match picked.map(|picked| &picked.others[..]) {
            Some([other]) if has_any(words, &THE_OTHER) => Some(other.clone()),
            Some([_, ..]) if has_any(words, &THE_OTHER) => None,
            _ if verbs.any(|verb| heard.has_phrase(&format!("{verb} {IT}"))) => picked.map(|picked| picked.row.clone()),
            _ => return,
        };
        self.state.used.retain(|giver| Some(*giver) != flow.needs);
        self.frame_mut().meant = row;
    }

    /// Notes which of the caller's rows the task in hand is about.
    pub(super) fn remember_row(&mut self) {
        let Some(frame) = self.state.stack.iter().rfind(|frame| !frame.serves) else { return };
        let flow = &self.script.flows[frame.flow];
        if flow.needs.is_some() {
            let values = Values { frame: Some((flow, frame)), ..self.values() };
            self.state.picked = own_choice(flow).and_then(|(at, question)| {
                let row = frame.steps[at].answer.clone()?;
                let others = values.candidates(question).into_iter().map(|one| one.value).filter(|one| *one != row);
                Some(Picked { task: frame.flow, others: others.collect(), row: row.clone() })
            });
        }
    }

    /// Begins the next task that was asked for, if there is one.
    pub(super) fn begin_encore(&mut self) {
        if self.state.encores.is_empty() {
            return;
        }
        let Encore { task, subject, note } = self.state.encores.remove(0);
        let giver = self.script.flows[task].needs;
        let namesake =
            giver.filter(|_| subject == Subject::Stranger).and_then(|giver| self.namesake_in(note.words(), giver));
        let subject = namesake.map_or(subject, Subject::Namesake);
        // "No, Leo first" may have brought it forward.
        if matches!(&subject, Subject::Namesake(one) if giver.and_then(|giver| self.given_by(giver)) == Some(one)) {
            return self.begin_encore();
        }
        self.reporting = false;
        self.say(&self.script.phrases.next_one);
        self.state.notes = vec![note];
        self.state.used.retain(|used| Some(*used) != giver);
        self.interpose(task);
        match subject {
            Subject::Row(row) => self.frame_mut().meant = Some(row),
            Subject::Namesake(one) => {
                self.state.given.extend(giver.and_then(|giver| self.gift_of(giver)).cloned().zip(Some(one)))
            }
            Subject::Stranger => giver.into_iter().for_each(|giver| self.disown(giver)),
        }
    }

    pub(super) fn queue(&mut self, task: usize, subject: Subject, note: &Note) {
        let encores = &mut self.state.encores;
        if encores.len() < MAX_ENCORES && !encores.iter().any(|encore| encore.task == task && encore.subject == subject)
        {
            // Rows are the given person's, so they go ahead of anybody else.
            let at = if matches!(subject, Subject::Row(_)) {
                encores.iter().take_while(|encore| matches!(encore.subject, Subject::Row(_))).count()
            } else {
                encores.len()
            };
            encores.insert(at, Encore { task, subject, note: note.counted() });
        }
    }

    fn at_own_choice(&self) -> bool {
        self.current().and_then(|(flow, _)| own_choice(flow)).is_some_and(|(at, _)| at == self.frame().at)
    }

    pub(super) fn given_by(&self, giver: usize) -> Option<&Value> {
        self.state.given.get(self.gift_of(giver)?)
    }

    /// The name of the first thing that `giver` gives.
    pub(super) fn gift_of(&self, giver: usize) -> Option<&'a String> {
        let flow = &self.script.flows[giver];
        flow.steps[*flow.gives.first()?].id.as_ref()
    }
}

/// The flow's first choice among rows that no answer of its own has narrowed: the caller's visits, and not free times.
fn own_choice(flow: &Flow) -> Option<(usize, &Question)> {
    let answers = || flow.steps.iter().filter(|step| step.question().is_some()).filter_map(|step| step.id.as_ref());
    let is_plain = |from: &String| {
        let lookup = flow.steps.iter().find(|step| step.id.as_ref() == Some(from));
        lookup.is_none_or(|lookup| !answers().any(|id| lookup.uses(id)))
    };
    flow.steps.iter().map(Step::question).enumerate().find_map(|(at, question)| {
        let question = question.filter(|question| question.expect == Expect::Choice)?;
        matches!(&question.among, Some(Among::Rows { from, .. }) if is_plain(from)).then_some((at, question))
    })
}

fn asks_for_more(words: &str) -> bool {
    let ends_in_too = |clause: &&str| {
        let last = clause.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty() && *word != PLEASE);
        last.is_some_and(|last| last.eq_ignore_ascii_case(TOO))
    };
    has_any(words, &AS_WELL) || wording::clauses(words).iter().any(ends_in_too)
}
