//! How a call begins.

use std::time::Instant;

use antiphon_agent::script::Script;

use crate::values::one_line;
use crate::{Caller, Responder, State};

impl Responder {
    /// The state of a call that has just been answered. The tools of `[start]` begin to run.
    pub(crate) fn begin(&self, mut caller: Caller) -> State {
        let script = &self.file.script;
        caller.variables.retain(|name, _| script.vars.contains_key(name));
        caller.variables.values_mut().for_each(|value| *value = one_line(value));
        // Another transfer would come back as this one did.
        caller.can_transfer &= !caller.came_back;
        let (began, tried_transfer) = (Some(Instant::now()), caller.came_back);
        let mut state = State { caller, began, tried_transfer, expectation: self.at_rest.clone(), ..State::default() };
        if !script.start.tools.is_empty() {
            let scene = self.scene(&state);
            for tool in &script.start.tools {
                let values = scene.values(&state);
                let arguments = tool.with.iter().map(|(name, given)| (name.clone(), values.argument(given))).collect();
                state.exchanges.early.begin(&self.toolbox, &tool.name, arguments, scene.for_tool(None, 0));
            }
        }
        state
    }

    /// Whether the file's usual greeting, which is voiced before any call, is all that opens this one. If not, the
    /// opening is the reply to [`Input::Opening`](crate::Input::Opening).
    pub fn opens_plainly(&self, state: &State) -> bool {
        let (script, scene) = (&self.file.script, self.scene(state));
        let greeting = script.start.greeting.as_ref();
        let said = greeting.map(|greeting| scene.values(state).spoken(greeting).trim().to_owned());
        opening_flow(script, &state.caller).is_none()
            && !greeting.is_some_and(|greeting| greeting.paths().any(|path| path[0] == "start"))
            && said.filter(|said| !said.is_empty()) == self.file.greeting
    }

    /// Whether there is anything to say to an answering machine.
    pub fn has_voicemail(&self) -> bool {
        self.file.script.start.voicemail.is_some()
    }
}

/// The flow that this call begins with.
pub(crate) fn opening_flow(script: &Script, caller: &Caller) -> Option<usize> {
    let start = &script.start;
    match (caller.came_back, caller.outbound) {
        (true, _) => start.came_back.or(script.unmatched.as_ref().and_then(|unmatched| unmatched.message)),
        (_, true) => start.outbound,
        _ => start.inbound,
    }
}
