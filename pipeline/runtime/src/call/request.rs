//! Turns a conversation into the messages of a request.

use antiphon_core::{Said, Speaker};
use antiphon_providers::{Message, Role};

pub(super) fn history(conversation: Vec<Said>) -> Vec<Message> {
    let role = |speaker| if speaker == Speaker::Caller { Role::User } else { Role::Assistant };
    conversation.into_iter().map(|said| Message { role: role(said.speaker), text: said.text }).collect()
}
