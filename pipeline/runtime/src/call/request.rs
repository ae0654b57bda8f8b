//! Turns a conversation into the messages of a request.

use antiphon_core::{Said, Speaker};
use antiphon_providers::{Message, Role};

/// About 8,000 tokens: half an hour of talk.
const LONGEST_HISTORY: usize = 32_000;

pub(super) fn system(prompt: Option<String>) -> Option<Message> {
    prompt.map(|text| Message { role: Role::System, text })
}

pub(super) fn history(conversation: Vec<Said>) -> impl Iterator<Item = Message> {
    let role = |speaker| if speaker == Speaker::Caller { Role::User } else { Role::Assistant };
    conversation.into_iter().map(move |said| Message { role: role(said.speaker), text: said.text })
}

/// Drops the oldest exchanges of a history that is too long. The prompt and the caller's last words always stay.
pub(super) fn compact(messages: &mut Vec<Message>) {
    let first = usize::from(messages.first().is_some_and(|message| message.role == Role::System));
    let mut length: usize = messages[first..].iter().map(|message| message.text.len()).sum();
    while length > LONGEST_HISTORY && messages.len() > first + 2 {
        length -= messages.drain(first..first + 2).map(|message| message.text.len()).sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_loses_its_oldest_exchanges_and_keeps_the_prompt() {
        let said = |n: usize| Said { speaker: [Speaker::Caller, Speaker::Agent][n % 2], text: format!("{n:>1000}") };
        let mut request =
            system(Some("Be brief.".into())).into_iter().chain(history((0..41).map(said).collect())).collect();
        compact(&mut request);
        let kept: Vec<_> = request.iter().map(|message| (message.role, message.text.trim())).collect();
        assert_eq!((kept.len(), &kept[..2]), (32, &[(Role::System, "Be brief."), (Role::User, "10")][..]));
        assert_eq!(kept.last(), Some(&(Role::User, "40")));
    }
}
