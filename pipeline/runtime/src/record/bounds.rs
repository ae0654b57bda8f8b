//! Keeps a record small, whatever its tools return. Sizes are in bytes of JSON.

use std::collections::BTreeMap;

use antiphon_tools::Row;
use serde::Serialize;
use serde_json::Value;

const LARGEST_VALUE: usize = 8 << 10;
const VALUES_OF_A_CALL: usize = 32 << 10;
const ROWS_OF_A_RUN: usize = 32 << 10;
const ROWS_OF_A_CALL: usize = 256 << 10;
const LARGEST_REQUEST: usize = 128 << 10;
const REQUESTS_OF_A_CALL: usize = 1 << 20;
/// What stands in place of something that was over its limit.
const TOO_LARGE: &str = "[TOO LARGE]";

/// The room that is left in a call's record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    rows: usize,
    requests: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { rows: ROWS_OF_A_CALL, requests: REQUESTS_OF_A_CALL }
    }
}

impl Allowance {
    /// The first rows, each of them whole.
    pub(super) fn rows(&mut self, rows: &[Row]) -> Vec<Value> {
        let granted = self.rows.min(ROWS_OF_A_RUN);
        let mut room = granted;
        let kept = rows.iter().take_while(|row| spend(&mut room, size(row), ROWS_OF_A_RUN));
        let kept = kept.map(|row| Value::Object(row.clone())).collect();
        self.rows -= granted - room;
        kept
    }

    pub(super) fn request(&mut self, request: Value) -> Value {
        if spend(&mut self.requests, size(&request), LARGEST_REQUEST) { request } else { TOO_LARGE.into() }
    }
}

/// Of an object that is too large, the fields that fit are kept.
pub(super) fn value(value: &Value) -> Value {
    match value {
        _ if size(value) <= LARGEST_VALUE => value.clone(),
        Value::Object(fields) => Value::Object(fitting(fields.iter(), LARGEST_VALUE).collect()),
        _ => TOO_LARGE.into(),
    }
}

pub(super) fn values(values: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    fitting(values.iter(), VALUES_OF_A_CALL).collect()
}

fn fitting<'a>(
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    mut room: usize,
) -> impl Iterator<Item = (String, Value)> {
    fields.filter_map(move |(name, value)| {
        let mut fits = |value: &Value| spend(&mut room, size(&(name, value)), LARGEST_VALUE);
        let kept = if fits(value) { value.clone() } else { Some(TOO_LARGE.into()).filter(fits)? };
        Some((name.clone(), kept))
    })
}

fn spend(room: &mut usize, size: usize, largest: usize) -> bool {
    let fits = size <= largest.min(*room);
    *room -= if fits { size } else { 0 };
    fits
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_kept_is_whole_and_within_the_limits() {
        let mut random = fastrand::Rng::with_seed(8);
        let (mut allowance, mut total) = (Allowance::default(), 0);
        for _ in 0..60 {
            let mut row = |id: usize| Row::from_iter([(id.to_string(), "é".repeat(random.usize(..900)).into())]);
            let rows: Vec<_> = (0..50).map(&mut row).collect();
            let kept = allowance.rows(&rows);
            assert!(kept.iter().zip(&rows).all(|(kept, row)| kept.as_object() == Some(row)));
            let bytes: usize = kept.iter().map(size).sum();
            assert!(bytes <= ROWS_OF_A_RUN);
            total += bytes;
            assert!(size(&value(&Value::Object(rows.into_iter().flatten().collect()))) <= LARGEST_VALUE);
        }
        assert!((ROWS_OF_A_CALL - 2_000..=ROWS_OF_A_CALL).contains(&total), "{total}");
        let long = "x".repeat(LARGEST_REQUEST);
        assert_eq!(value(&json!({"note": long, "slot": 7})), json!({"note": TOO_LARGE, "slot": 7}));
        assert_eq!(allowance.request(long.into()), TOO_LARGE);
    }
}
