//! A step's decisions as they are written and compared: its actions, and its timer if that has moved.

use antiphon_core::{Action, Moment};
use serde_json::{Value, json};

#[derive(Debug, Default)]
pub(crate) struct Decisions {
    deadline: Option<Moment>,
}

impl Decisions {
    pub(crate) fn of(&mut self, actions: Vec<Action>, deadline: Option<Moment>) -> Vec<Value> {
        let moved = std::mem::replace(&mut self.deadline, deadline) != deadline;
        actions.into_iter().map(written).chain(moved.then(|| json!({"wake_at": deadline}))).collect()
    }
}

/// The history stands as its length and checksum: in full, it would make a file grow with the square of the turns.
fn written(action: Action) -> Value {
    let mut value = json!(action);
    let history = match action {
        Action::ReadAhead(_) => value.get_mut("read_ahead"),
        Action::Ask { .. } => value.pointer_mut("/ask/conversation"),
        _ => None,
    };
    if let Some(history) = history {
        let crc = crc32c::crc32c(history.to_string().as_bytes());
        *history = json!({"entries": history.as_array().map(Vec::len), "crc": format!("{crc:08x}")});
    }
    value
}
