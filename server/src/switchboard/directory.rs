//! Which agent a name or number reaches.

use std::sync::Arc;

use antiphon_agent::AgentFile;

use super::{Desk, Switchboard};

/// What is compared of a name or number: no case, and none of the punctuation that people put in numbers.
pub fn dial_key(dialled: &str) -> String {
    let user = dialled.split(';').next().unwrap_or_default();
    if user.chars().any(char::is_alphabetic) {
        user.to_lowercase()
    } else {
        user.chars().filter(|c| c.is_ascii_digit() || "*#".contains(*c)).collect()
    }
}

impl Switchboard {
    /// The agent with this name or number.
    pub fn named(&self, dialled: &str) -> Option<Arc<Desk>> {
        let key = dial_key(dialled);
        let answers_to = |file: &AgentFile| file.numbers.iter().chain([&file.name]).any(|own| dial_key(own) == key);
        self.desks().iter().find(|desk| answers_to(&desk.file)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::dial_key;

    #[test]
    fn a_number_is_the_same_however_it_is_written() {
        assert_eq!(dial_key("+1 (555) 010-0100"), dial_key("15550100100;phone-context=example.com"));
        assert_eq!(dial_key("Front-Desk"), dial_key("front-desk"));
        assert_ne!(dial_key("desk-1"), dial_key("1"));
        assert_ne!(dial_key("*1"), dial_key("1"));
    }
}
