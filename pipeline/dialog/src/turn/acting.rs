//! Steps that act on the call itself: its opening, a message, keys, and the recording.

use antiphon_agent::Template;
use antiphon_agent::script::{Expect, Given, MessageForm, Step};
use serde_json::Value;

use super::Turn;
use crate::link::STORING;
use crate::opening::opening_flow;
use crate::state::Pending;
use crate::transfer::{as_keys, as_number};
use crate::values::is_true;
use crate::{Message, Sequel};

impl<'a> Turn<'a> {
    pub(super) async fn open_call(&mut self) {
        let (start, caller) = (&self.script.start, &self.state.caller);
        let flow = opening_flow(self.script, caller);
        self.closing = None;
        if flow.is_none() || !(caller.came_back || caller.outbound) {
            self.say_when_known(start.greeting.as_ref()).await;
        } else if caller.came_back && start.came_back.is_none() {
            self.say(&self.script.phrases.not_transferred);
        }
        self.begin_opening_flow();
    }

    /// Begins the flow that opens this call, unless it has none or is past that. A caller may speak before we do.
    pub(super) fn begin_opening_flow(&mut self) -> bool {
        let flow = opening_flow(self.script, &self.state.caller).filter(|_| self.state.turns == 0);
        flow.inspect(|&flow| self.interpose(flow)).is_some()
    }

    pub(super) async fn leave_voicemail(&mut self) {
        // Nothing that was meant for a person goes on a machine.
        (self.unsent, self.said) = (Vec::new(), Vec::new());
        self.listen();
        self.say_when_known(self.script.start.voicemail.as_ref()).await;
        (self.state.outcome, self.sequel) = (Some("voicemail".into()), Some(Sequel::HangUp));
    }

    async fn say_when_known(&mut self, template: Option<&Template>) {
        if template.is_some_and(|template| template.paths().any(|path| path[0] == "start")) {
            self.await_start().await;
        }
        self.say_filled(template);
    }

    /// Waits for all the tools of `[start]`, so that templates can name what they found.
    pub(super) async fn await_start(&mut self) {
        if std::mem::replace(&mut self.state.has_start, true) {
            return;
        }
        self.flush().await;
        self.link.source(self.source);
        let early = &mut self.state.exchanges.early;
        early.finish(self.link, |_| true).await;
        self.scene.facts.extend(early.found().map(|found| ("start".to_owned(), found)));
    }

    /// What follows the step is said only once the message is safe.
    pub(super) async fn leave_message(&mut self, step: &'a Step, form: &MessageForm) {
        self.reporting = false;
        self.say_filled(step.say.as_ref());
        self.flush().await;
        let message = self.message(form);
        self.link.source(self.source);
        self.link.settle().await;
        self.link.working(STORING).await;
        let is_kept = self.link.keep_message(message).await;
        self.reporting = true;
        if is_kept {
            self.frame_mut().floor = self.frame().at + 1;
            self.complete(step, true.into(), &[]);
        } else {
            self.go_wrong(step, &[], &self.script.phrases.not_written);
        }
    }

    fn message(&self, form: &MessageForm) -> Message {
        let values = self.values();
        let call_back = form.call_back.as_ref().and_then(|number| as_number(&values.written(number)));
        Message {
            confirmed: call_back.is_some() && form.call_back.as_ref().is_some_and(|number| self.was_agreed(number)),
            call_back,
            name: form.name.as_ref().map(|name| values.spoken(name)).filter(|name| !name.is_empty()),
            text: values.written(&form.text),
            urgent: match &form.urgent {
                Given::Fixed(urgent) => is_true(urgent),
                Given::Filled(template) => template.paths().any(|path| values.is_set(path)),
            },
            kind: Message::FROM_CALLER,
        }
    }

    /// Whether the caller has said yes to a question that held these values.
    fn was_agreed(&self, template: &Template) -> bool {
        let (frame, flow) = (self.frame(), &self.script.flows[self.frame().flow]);
        let agreed = flow.steps.iter().zip(&frame.steps).filter(|(_, done)| done.answer == Some(Value::Bool(true)));
        let mut asked = agreed.filter_map(|(step, _)| step.question().filter(|it| it.expect == Expect::YesNo));
        let holds = |ask: &Template| template.paths().all(|path| ask.paths().any(|other| other == path));
        template.paths().next().is_some() && asked.any(|question| holds(question.ask.during(self.scene.period())))
    }

    /// Keys end the reply, since what hears them speaks next.
    pub(super) fn send_keys(&mut self, step: &'a Step, keys: &Template) {
        let Some(keys) = as_keys(&self.values().written(keys)) else {
            tracing::warn!("a step's `send_keys` came to something that is not up to 64 keys");
            return self.give_up_on(step);
        };
        self.say_filled(step.say.as_ref());
        self.state.keys = Some(keys);
        self.complete(step, Value::Null, &[]);
        if self.current().is_none() {
            self.end();
        }
        if !std::mem::replace(&mut self.over, true) && !self.state.stack.is_empty() {
            self.state.pending = Pending::Resume;
        }
    }

    pub(super) fn stop_recording(&mut self, step: &'a Step) {
        self.state.is_recording_stopped = true;
        self.say_filled(step.say.as_ref());
        self.complete(step, Value::Null, &[]);
    }
}
