//! What keys mean.

use super::Turn;
use crate::listener::Reading;
use crate::router::Target;
use crate::state::Pending;
use crate::wording;

const REPEAT: &str = "*";

impl Turn<'_> {
    pub(super) async fn on_keys(&mut self, pressed: &str, pending: Pending) {
        let keys = pressed.trim_end_matches('#');
        let open = self.current().and_then(|(_, step)| Some((step, step.question()?)));
        let shortcut = self.shortcut(keys);
        let yes = [("1", true), ("2", false)].into_iter().find_map(|(key, yes)| (key == keys).then_some(yes));
        if let (Some(yes), Pending::Suggestion(_) | Pending::Restatement(_)) = (yes, &pending) {
            return self.on_words(wording::YES_NO[usize::from(!yes)], pending).await;
        }
        let Some((step, question)) = open else {
            return match shortcut {
                Some(topic) => self.take_up(topic, ""),
                None if keys == REPEAT && !self.state.last_said.is_empty() => {
                    self.prompt(&self.state.last_said.clone(), pending);
                }
                None => self.on_unmatched(None).await,
            };
        };
        match (self.listener(self.frame().at, question).keys(keys), shortcut) {
            (_, Some(rule @ Target::Rule(_))) => self.take_up(rule, ""),
            (reading, _) if reading.answers() => self.accept_heard(step, reading),
            (Reading::Bad(bad), _) => self.miss(step, question, &wording::bad_date(bad)),
            _ if keys == REPEAT => self.repeat(step),
            // The `#` after a number that was already whole.
            _ if keys.is_empty() && self.excuse() => {}
            _ => self.miss(step, question, &self.script.phrases.missed),
        }
    }

    pub(super) fn shortcut(&self, keys: &str) -> Option<Target> {
        let rule = self.rule_that(|rule| rule.keys.as_deref() == Some(keys));
        let flow = || self.script.flows.iter().position(|flow| flow.keys.as_deref() == Some(keys));
        rule.map(Target::Rule).or_else(|| flow().map(Target::Flow))
    }
}
