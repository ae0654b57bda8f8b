//! Agents on the mocks, for whole calls.

use antiphon_tests::harness::{Sound, speech};
use antiphon_tests::mocks::{Interims, Seen, Vendors};
use serde_json::Value;

use crate::ms;

pub const QUESTION: &str = "What time do you open?";
pub const ANSWER: &str = "We open at eight on weekdays.";
/// The mocks make 200 ms of this for each word.
pub const PITCH: f32 = 440.0;

/// Mocks that hear the same words however slow the machine is.
pub async fn steady_vendors() -> Vendors {
    crate::vendors(|script| (script.stt.interims, script.stt.gap) = (Interims::Whole, ms(700))).await
}

/// The table, such as `stt` or `llm.standby`, that names a provider on these mocks. It may be followed by more keys.
pub fn table(name: &str, provider: &str, vendors: &Vendors) -> String {
    let header = if name.ends_with("standby") { format!("[[{name}]]") } else { format!("[{name}]") };
    let url = vendors.url_of(&name[..3], provider);
    format!("{header}\nprovider = \"{provider}\"\nurl = \"{url}\"\nkey = \"{}\"\n", Vendors::KEY)
}

/// An agent that says nothing unasked, so a slow machine changes nothing that it says.
pub fn agent(keys: &str, tables: &str) -> String {
    format!("name = \"agent\"\nacknowledgements = []\n{keys}\n{tables}\n[idle]\nafter = \"1h\"\n")
}

/// A second of real speech.
pub fn words() -> Vec<i16> {
    speech::recording("hello-world")
}

pub fn words_in(sound: &Sound, pitch: f32) -> u32 {
    sound.at_pitch(pitch).div_duration_f64(ms(200)).round() as u32
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// The Realtime events of one type.
pub fn events<'a>(seen: &'a Seen, kind: &str) -> Vec<&'a Value> {
    seen.realtime.iter().filter(|event| event["type"] == kind).collect()
}

/// What the Realtime mock had in its conversation at each response.
pub fn conversations(seen: &Seen) -> Vec<Vec<String>> {
    let read = |event: &&Value| serde_json::from_value(event["conversation"].clone()).unwrap();
    events(seen, "mock.response").iter().map(read).collect()
}
