//! Words that name somebody other than the person whom a task is for.
//!
//! "No, Leo's" asks for the task to be Leo's. "Leo is still coming" asks for nothing.

use antiphon_agent::script::Flow;
use antiphon_understand::Heard;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::note::Note;
use crate::spanish;
use crate::state::Subject;
use crate::wording::{self, AROUND_A_NAME, BUT, FOR, KEEP, NOT, PRONOUNS, SIBLINGS, YES, has_any};

impl Turn<'_> {
    /// "No, it's for Leo" begins the task again for him. `is_asked_for` says that the words have asked for the task.
    pub(super) fn correct_name(&mut self, words: &str, is_asked_for: bool) -> bool {
        let Some(task) = self.task().or(self.state.last_task) else { return false };
        let Some(giver) = self.script.flows[task].needs.filter(|giver| self.state.namesakes.contains_key(giver)) else {
            return false;
        };
        let clauses = wording::clauses(words);
        let is_wanted = |clause: &&str| !has_any(clause, &KEEP) && !spanish::turns_down(clause);
        let wanted = clauses.into_iter().filter(is_wanted).collect::<Vec<_>>().join(" ");
        let is_plain = self.is_only_a_name(words, task);
        let namesake = self.namesake_in(&wanted, giver);
        let is_stranger = self.stranger_in(&wanted, giver).is_some_and(|name| is_plain || is_capitalized(&name));
        if !(is_plain || is_asked_for) || !(namesake.is_some() || is_stranger) {
            return false;
        }
        self.leave_read_back();
        if !is_asked_for {
            self.note(Note::new(words));
        }
        match self.gift_of(giver).cloned().zip(namesake) {
            Some((id, other)) => {
                self.state.given.insert(id, other);
                self.state.used.remove(&giver);
                self.state.picked = None;
                self.switch_to(task);
            }
            None => self.disown(giver),
        }
        true
    }

    /// "Yes, just Mia, not Leo" less its last clause, if the task is Mia's: it turns down only a task for Leo.
    pub(super) fn without_those_left_out(&mut self, words: &str) -> Option<String> {
        let giver = self.script.flows[self.task()?].needs?;
        let (given, namesakes) = (self.given_by(giver)?, self.state.namesakes.get(&giver)?);
        let left_out = |clause: &str| {
            let clause = clause.to_lowercase().replace('’', "'").replace("'s", "");
            let said: Vec<_> = clause.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            let name = match said[..] {
                [NOT, name] | [NOT, FOR, name] | [BUT, NOT, name] | [BUT, NOT, FOR, name] => name,
                _ => return None,
            };
            namesakes.iter().find(|one| one.value != *given && one.label().to_lowercase() == name)
        };
        let clauses = wording::clauses(words);
        let (last, before) = clauses.split_last()?;
        let (other, before) = (Subject::Namesake(left_out(last)?.value.clone()), before.concat());
        Heard::new(&before).has_phrase(YES).then_some(())?;
        self.state.encores.retain(|encore| encore.subject != other);
        Some(before.trim_end_matches(',').into())
    }

    /// A caller who has said "yes" must not be left thinking that it was acted on.
    pub(super) fn leave_read_back(&mut self) {
        let is_read_back = self.current().and_then(|(_, step)| step.question()).is_some_and(|open| open.hear_all);
        if is_read_back && Heard::new(&self.words).has_phrase(YES) {
            self.remark(&self.script.phrases.declined);
        }
    }

    /// Another of the rows that the given name was picked from.
    pub(super) fn namesake_in(&self, words: &str, giver: usize) -> Option<serde_json::Value> {
        let flow = &self.script.flows[giver];
        let question = flow.steps[*flow.gives.first()?].question()?;
        let namesakes = self.state.namesakes.get(&giver)?.clone();
        let listener = Listener::new(question, namesakes, String::new(), self.scene.now);
        match Note::new(words).take(&listener, self.given_by(giver)) {
            Reading::Value(other) => Some(other),
            _ => None,
        }
    }

    /// A name that is none of those rows'.
    fn stranger_in(&self, words: &str, giver: usize) -> Option<String> {
        let mut namesakes =
            self.state.namesakes.get(&giver).into_iter().flatten().map(|one| one.label().to_lowercase());
        let name = self.name_in(words)?;
        (!namesakes.any(|label| label.split(' ').any(|part| part == name.to_lowercase()))).then_some(name)
    }

    /// What looks like a name: "Sofia" in "Sofia's" and in "for Sofia".
    pub(super) fn name_in(&self, words: &str) -> Option<String> {
        let words = wording::without_kin(words);
        let heard = Heard::new(&words.replace("'s", ""));
        let all: Vec<_> = words.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|w| !w.is_empty()).collect();
        let mut names = all.iter().enumerate().filter_map(|(at, word)| {
            word.strip_suffix("'s").or((at > 0 && all[at - 1] == FOR && is_capitalized(word)).then_some(word))
        });
        let is_ordinary = |word: &str| PRONOUNS.contains(&word) || self.is_padding(word);
        names.find(|name| !is_ordinary(&name.to_lowercase()) && heard.has_phrase(name)).map(String::from)
    }

    /// Whether the words hold nothing but whom a task is for, when, and that task's own cues.
    pub(super) fn is_only_a_name(&self, words: &str, task: usize) -> bool {
        let flow = &self.script.flows[task];
        let namesakes = flow.needs.and_then(|giver| self.state.namesakes.get(&giver)).into_iter().flatten();
        let known = namesakes.map(|one| one.label().to_owned()).chain(self.name_in(words)).chain(flow.cues.clone());
        let known = known.collect::<Vec<_>>().join(" ").to_lowercase();
        let words = words.to_lowercase();
        let mut said = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        said.all(|word| self.is_padding(word) || known.split(' ').any(|known| known == word))
    }

    fn is_padding(&self, word: &str) -> bool {
        AROUND_A_NAME.split_whitespace().any(|listed| listed == word)
            || spanish::is_around_a_name(word)
            || word.starts_with(|c: char| c.is_ascii_digit())
            || Heard::new(word).time_range(self.scene.now).is_some()
    }

    /// The first task that needs something given, and whose cue is in the words.
    pub(super) fn task_cued_by(&self, words: &str) -> Option<usize> {
        let heard = Heard::new(words);
        let is_cued = |flow: &Flow| flow.needs.is_some() && flow.cues.iter().any(|cue| heard.has_phrase(cue));
        self.script.flows.iter().position(is_cued)
    }

    /// "Cancel Leo's and move Sofia's" begins the first, and keeps the second for later. `false` for other words.
    pub(super) fn start_two_tasks(&mut self, words: &str) -> bool {
        let clauses = wording::clauses(words);
        let mut tasks = clauses.iter().enumerate().filter_map(|(at, clause)| {
            let whose = self.name_in(clause).or_else(|| has_any(clause, &SIBLINGS).then(String::new));
            Some((at, self.task_cued_by(clause)?, whose))
        });
        let Some((_, first, one)) = tasks.next() else { return false };
        let Some((at, second, _)) = tasks.find(|(_, _, other)| other.is_some() && *other != one) else { return false };
        self.start(first, &clauses[..at].join(" "));
        self.queue(second, Subject::Stranger, &Note::new(&clauses[at..].join(" ")));
        true
    }
}

fn is_capitalized(word: &str) -> bool {
    word.len() > 1 && word.starts_with(char::is_uppercase)
}
