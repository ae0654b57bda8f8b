//! Turns that ask more than one thing: "when do you close, and where are you?"

use antiphon_agent::script::{Expect, Next};
use antiphon_understand::Heard;

use super::Turn;
use crate::router::{Route, Target};
use crate::routing::MAX_QUESTIONS;
use crate::state::Pending;
use crate::wording;

impl Turn<'_> {
    /// Gives each stored answer that a clause asks for, then acts on the other clauses. `false`, with nothing done,
    /// unless that comes to two things or more.
    pub(super) async fn answer_several(&mut self, words: &str) -> bool {
        let open = self.current().and_then(|(_, step)| Some((step, step.question()?)));
        let clauses = wording::clauses(words);
        let is_text = open.is_some_and(|(_, question)| question.expect == Expect::Text);
        if clauses.len() < 2 || is_text || self.script.answers.is_empty() {
            return false;
        }
        // In "what are your hours and address", only the first clause looks like a question.
        let Some(first) = clauses.iter().position(|clause| Heard::new(clause).is_question()) else { return false };
        let (mut answers, mut rest) = (Vec::new(), Vec::new());
        for (at, clause) in clauses.into_iter().enumerate() {
            let is_asked = (first..first + MAX_QUESTIONS).contains(&at);
            match if is_asked { self.topic_of(clause, open.is_some()).await } else { None } {
                Some(answer @ Target::Answer(_)) if answers.contains(&answer) => {}
                Some(answer @ Target::Answer(_)) => answers.push(answer),
                _ => rest.push(clause),
            }
        }
        if answers.is_empty() {
            return false;
        }
        let rest = rest.join(" ");
        // A yes to a read-back may depend on the answer, so it is asked for again.
        let answered = open.filter(|(_, question)| {
            !question.hear_all && self.listener(self.frame().at, question).words(&rest).answers()
        });
        let task = if open.is_none() && !rest.is_empty() { self.topic_of(&rest, false).await } else { None };
        let task = task.filter(|topic| match *topic {
            Target::Flow(flow) => self.script.flows[flow].gives.is_empty(),
            Target::Rule(rule) => matches!(self.script.rules[rule].then.next, Next::Flow(_)),
            Target::Answer(_) => false,
        });
        if answers.len() < 2 && answered.is_none() && task.is_none() {
            return false;
        }
        answers.into_iter().chain(task).for_each(|topic| self.take_up(topic, &rest));
        match (answered, open) {
            (Some((step, _)), _) => self.on_answer(step, &rest, None, Pending::Nothing).await,
            (None, Some((step, _))) => drop(self.put_aside(step)),
            (None, None) => {}
        }
        true
    }

    async fn topic_of(&mut self, words: &str, aside: bool) -> Option<Target> {
        match self.route(words, aside).await.0 {
            Route::Sure(topic) => Some(topic),
            Route::Unsure(_) | Route::Nothing => None,
        }
    }
}
