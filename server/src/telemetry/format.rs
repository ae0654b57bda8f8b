//! The two forms of the server's output: lines for people, or one JSON object a line.

use std::fmt;
use std::io::Write as _;
use std::sync::OnceLock;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::call_scope::CallScope;

static CHOSEN: OnceLock<LogFormat> = OnceLock::new();

/// A line's fields beside its time, level and message.
pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// For the whole process, from now on. Only the first choice counts.
    pub fn choose(self) {
        let _ = CHOSEN.set(self);
    }

    pub fn is_json() -> bool {
        CHOSEN.get() == Some(&Self::Json)
    }
}

/// With no line break in it, whatever the message holds.
pub fn json_line(level: Level, message: &str, fields: Fields) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let own = [("time", time), ("level", level.as_str().to_lowercase()), ("message", message.to_owned())];
    let mut line: Fields = own.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect();
    for (name, value) in fields {
        line.entry(name).or_insert(value);
    }
    Value::Object(line).to_string()
}

/// Writes an error or a warning straight to standard error, for when the log is not open. It blocks.
pub fn complain(level: Level, message: &str) {
    let line = match level {
        _ if LogFormat::is_json() => json_line(level, message, Fields::new()),
        Level::ERROR => format!("error: {message}"),
        _ => format!("warning: {message}"),
    };
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub(super) struct JsonEvents;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonEvents {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let call = context.event_scope().and_then(CallScope::among);
        let mut read = Read { message: String::new(), fields: call.map(|call| call.fields()).unwrap_or_default() };
        read.fields.insert("target".into(), event.metadata().target().into());
        event.record(&mut read);
        writeln!(writer, "{}", json_line(*event.metadata().level(), &read.message, read.fields))
    }
}

struct Read {
    message: String,
    fields: Fields,
}

impl Visit for Read {
    fn record_str(&mut self, field: &Field, text: &str) {
        match field.name() {
            "message" => text.clone_into(&mut self.message),
            name => _ = self.fields.entry(name).or_insert(text.into()),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_breaks_a_line_and_no_field_stands_in_for_the_level() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let message: String = (0..20).map(|_| random.char('\0'..'\u{90}')).collect();
            let line = json_line(Level::WARN, &message, Fields::from_iter([("level".into(), "info".into())]));
            let read: Value = serde_json::from_str(&line).unwrap();
            assert!(!line.contains(['\n', '\r']) && read["message"] == message && read["level"] == "warn", "{line}");
        }
    }
}
