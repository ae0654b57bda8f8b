//! The reply to a caller who has asked for a language, and what the LLM is told of it.

use antiphon_understand::Language;

use super::Turn;
use crate::state::Pending;
use crate::{Input, Reply, Source};

impl Turn<'_> {
    /// The open question is put again, as if for the first time. With none, the caller is greeted or offered help.
    pub async fn go_on_in_its_language(mut self) -> Reply {
        let (script, speaking) = (self.script, &self.responder.file.speaking);
        let is_the_start = self.state.turns == 0 && !self.state.caller.outbound && !self.state.caller.came_back;
        let greeting = script.start.greeting.as_ref().filter(|_| is_the_start && self.state.stack.is_empty());
        self.source = Source::Rule;
        if greeting.is_some() {
            self.say_filled(greeting);
            self.closing = None;
        } else {
            self.remark(&speaking.switched);
            self.closing = Some(&script.phrases.how_can_i_help);
        }
        if self.current().is_some() {
            let progress = self.progress();
            (progress.asked, progress.misses) = (false, 0);
        }
        self.begin_opening_flow();
        self.state.pending = Pending::Resume;
        let mut reply = self.reply(Input::Keys(String::new())).await;
        reply.state.insight.understood.insert("language".into(), speaking.diction.language.tag().into());
        reply
    }

    /// The first language's prompt always leads, so that a provider's cache of it still serves.
    pub(super) fn about_the_language(&self) -> Option<String> {
        let language = self.responder.file.language();
        let is_plain = language == Language::English && !self.responder.is_translation;
        let order = format!("The caller speaks {0}. Reply only in {0}.", language.name());
        (!is_plain).then(|| self.responder.own_prompt.iter().cloned().chain([order]).collect::<Vec<_>>().join("\n"))
    }
}
