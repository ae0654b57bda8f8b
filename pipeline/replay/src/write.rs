//! Turns a call into the lines of its file.

use antiphon_core::Moment;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::checksum::Checksum;
use crate::decisions::Decisions;
use crate::{Ending, FORMAT, Header, Input, Step};

/// Enough for the line that says why the file ends.
const ROOM_FOR_THE_END: usize = 128;

/// Every line but the first.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) at: Moment,
    pub(crate) input: Input,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) decisions: Vec<Value>,
}

#[derive(Serialize)]
struct FirstLine<'a> {
    antiphon_replay: u64,
    #[serde(flatten)]
    header: &'a Header,
}

/// Writes one call's file.
#[derive(Debug)]
pub struct Encoder {
    checksum: Checksum,
    decisions: Decisions,
    room: usize,
    has_ended: bool,
}

impl Encoder {
    /// Adds the first line to `out`. The file will have at most `most_bytes`, if that line fits them.
    pub fn begin(header: &Header, most_bytes: usize, out: &mut Vec<u8>) -> Self {
        let mut checksum = Checksum::default();
        let line = checksum.seal(json(&FirstLine { antiphon_replay: FORMAT, header }));
        out.extend(&line);
        let room = most_bytes.saturating_sub(line.len() + ROOM_FOR_THE_END);
        Self { checksum, decisions: Decisions::default(), room, has_ended: false }
    }

    /// Adds a step's line to `out`, or the last line if the file is full, or nothing if it has ended.
    pub fn add(&mut self, step: Step, out: &mut Vec<u8>) {
        let Step { at, input, actions, deadline } = step;
        if self.has_ended {
            return;
        }
        if let Input::End(ending) = input {
            return self.end(at, ending, out);
        }
        let mut checksum = self.checksum;
        let line = checksum.seal(json(&Entry { at, input, decisions: self.decisions.of(actions, deadline) }));
        let Some(room) = self.room.checked_sub(line.len()) else { return self.end(at, Ending::TooLarge, out) };
        (self.checksum, self.room) = (checksum, room);
        out.extend(line);
    }

    /// The last line has been written.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    fn end(&mut self, at: Moment, ending: Ending, out: &mut Vec<u8>) {
        self.has_ended = true;
        out.extend(self.checksum.seal(json(&Entry { at, input: Input::End(ending), decisions: Vec::new() })));
    }
}

fn json(line: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(line).expect("every key is text")
}
