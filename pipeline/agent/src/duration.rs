//! Durations such as `500ms`, `1.5 s` and `1h30m`.

use std::time::Duration;

/// Reads a duration as an agent file has it.
pub fn parse(text: &str) -> Option<Duration> {
    let (mut rest, mut total) = (text.trim(), None::<Duration>);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let unit_micros = match unit.to_lowercase().as_str() {
            "ms" | "msec" | "millisecond" | "milliseconds" => 1e3,
            "s" | "sec" | "secs" | "second" | "seconds" => 1e6,
            "m" | "min" | "mins" | "minute" | "minutes" => 60e6,
            "h" | "hr" | "hour" | "hours" => 3_600e6,
            _ => return None,
        };
        // The cast saturates, and every key has a range far below that.
        let part = Duration::from_micros((number.parse::<f64>().ok()? * unit_micros).round() as u64);
        total = Some(total.unwrap_or_default().saturating_add(part));
        rest = after.trim_start();
    }
    total
}

/// Writes a duration as [`parse`] reads it, rounded up to a millisecond.
pub(crate) fn write(duration: Duration) -> String {
    let ms = duration.as_micros().div_ceil(1_000);
    let units = [(3_600_000, "h"), (60_000, "m"), (1_000, "s")];
    let (size, unit) = units.into_iter().find(|&(size, _)| ms > 0 && ms.is_multiple_of(size)).unwrap_or((1, "ms"));
    format!("{}{unit}", ms / size)
}
