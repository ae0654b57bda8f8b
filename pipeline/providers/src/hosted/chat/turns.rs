//! A conversation as Gemini and Anthropic take it: the prompt apart, then turns that alternate, from the caller's to
//! the caller's. Ours may begin with a greeting, and end in a reply that was cut short.

use crate::{ChatRequest, Role};

const OPENING: &str = "(The call begins.)";
const SILENCE: &str = "(The caller says nothing.)";

pub(super) struct Turns<'a> {
    pub system: Vec<&'a str>,
    /// The caller's at even places. No text is blank.
    pub spoken: Vec<Vec<&'a str>>,
}

impl<'a> Turns<'a> {
    pub fn of(request: &'a ChatRequest) -> Self {
        let (mut system, mut spoken) = (Vec::new(), vec![Vec::new()]);
        for message in request.messages.iter().filter(|message| !message.text.trim().is_empty()) {
            let callers_turn = spoken.len() % 2 == 1;
            match (message.role, callers_turn, spoken.last_mut()) {
                (Role::System, ..) => system.push(&*message.text),
                (Role::User, true, Some(turn)) | (Role::Assistant, false, Some(turn)) => turn.push(&*message.text),
                _ => spoken.push(vec![&*message.text]),
            }
        }
        if spoken[0].is_empty() {
            spoken[0].push(OPENING);
        }
        if spoken.len() % 2 == 0 {
            spoken.push(vec![SILENCE]);
        }
        Self { system, spoken }
    }
}
