//! An agent on the mocks, which is what most of these tests call.

use std::time::Duration;

use antiphon_tests::collector::total;
use antiphon_tests::harness::{Antiphon, Server, Sound, speech};
use antiphon_tests::mocks::{Interims, Script, Vendors};
use serde_json::Value;

/// What the mocks hear and answer, unless a test changes their script.
pub const QUESTION: &str = "What time do you open?";
pub const ANSWER: &str = "We open at eight on weekdays.";
/// The TTS mock makes 200 ms of this for each word.
pub const PITCH: f32 = 440.0;

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A second of real speech.
pub fn words() -> Vec<i16> {
    speech::recording("hello-world")
}

/// How many of the TTS mock's words a sound holds.
pub fn words_in(sound: &Sound, pitch: f32) -> u32 {
    sound.at_pitch(pitch).div_duration_f64(ms(200)).round() as u32
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The table that puts a stage, or its standby, on these mocks.
pub fn provider(table: &str, vendors: &Vendors) -> String {
    let (name, url) = match &table[..3] {
        "stt" => ("deepgram", vendors.stt_url()),
        "llm" => ("openai", vendors.llm_url()),
        _ => ("cartesia", vendors.tts_url()),
    };
    let header =
        if table.ends_with("standby") { format!("[[{table}]]") } else { format!("[{table}]\ntimeout = \"2m\"") };
    format!("{header}\nprovider = \"{name}\"\nurl = \"{url}\"\nkey = \"{}\"\n", Vendors::KEY)
}

/// An agent's file. It says nothing unasked and waits for ever, so a slow machine changes nothing that it says.
pub fn agent(name: &str, vendors: &Vendors, more: &str) -> String {
    let stages = ["stt", "llm", "tts"].map(|stage| provider(stage, vendors)).concat();
    let acknowledgements = if more.contains("acknowledgements") { "" } else { "acknowledgements = []" };
    let idle = if more.contains("[idle]") { "" } else { "[idle]\nafter = \"1h\"" };
    format!("name = \"{name}\"\n{acknowledgements}\n{more}\n{stages}{idle}\n")
}

/// Mocks that hear the same words however slow the machine is: a partial is no different from the final, and a
/// stall in the caller's audio does not make a second sentence.
pub async fn vendors() -> Vendors {
    let mut script = Script::default();
    (script.stt.interims, script.stt.gap) = (Interims::Whole, ms(700));
    Vendors::start(script).await
}

/// Mocks, and how to serve an agent named `agent` on them.
pub async fn desk(more: &str) -> (Vendors, Antiphon) {
    let vendors = vendors().await;
    let antiphon = Antiphon::agent(&agent("agent", &vendors, more));
    (vendors, antiphon)
}

/// The sum of a counter's series in `/metrics`.
pub async fn counted(server: &Server, name: &str) -> f64 {
    let metrics = server.api.text("/metrics").await;
    let series = metrics.lines().filter(|line| line.starts_with(&format!("antiphon_{name}_total")));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// Waits until the sum of a gauge's series that have this label is `wanted`.
pub async fn gauge_reaches(server: &Server, name: &str, label: &str, wanted: f64) {
    let began = std::time::Instant::now();
    loop {
        let metrics = server.api.text("/metrics").await;
        if total(&metrics, &format!("antiphon_{name}"), &[label]) == wanted {
            return;
        }
        assert!(began.elapsed() < ms(60_000), "{name} never reached {wanted}:\n{metrics}");
        tokio::time::sleep(ms(100)).await;
    }
}
