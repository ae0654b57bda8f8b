//! Turns a JSON reply into rows.

use jiff::tz::TimeZone;
use serde_json::Value;

use crate::Path;
use crate::outcome::{MAX_ROWS, Outcome, Row};
use crate::path::items;

/// What is kept of a reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picking {
    /// The path to the list or object that holds the result. `None` is the whole reply.
    pub rows: Option<Path>,
    /// Each field's name, and its path within a row. With none, a row is kept whole.
    pub fields: Vec<(String, Path)>,
}

impl Picking {
    /// The fields of its rows, unless they are kept whole.
    pub fn columns(&self) -> Option<Vec<String>> {
        (!self.fields.is_empty()).then(|| self.fields.iter().map(|(name, _)| name.clone()).collect())
    }

    /// The outcome of a run that worked and gave this reply. A write stands even if its reply cannot be read.
    pub(crate) fn outcome(&self, reply: Result<Value, Outcome>, writes: bool, zone: &TimeZone) -> Outcome {
        match reply.and_then(|reply| self.pick(&reply, zone)) {
            Ok(rows) => Outcome::found(rows, writes),
            Err(unread) if writes => Outcome { detail: unread.detail, ..Outcome::found(Vec::new(), true) },
            Err(unread) => unread,
        }
    }

    /// JSON, or else a row with the one field `text`, where nothing is to be picked from it.
    pub(crate) fn parse(&self, text: &str) -> Result<Value, Outcome> {
        let text = text.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str(text) {
            Ok(reply) => Ok(reply),
            Err(_) if text.is_empty() => Ok(Value::Null),
            Err(_) if *self == Self::default() => Ok(serde_json::json!({"text": text})),
            Err(cause) => Err(Outcome::error(format_args!("the reply is not JSON: {cause}"))),
        }
    }

    fn pick(&self, reply: &Value, zone: &TimeZone) -> Result<Vec<Row>, Outcome> {
        let found = match &self.rows {
            Some(path) if !reply.is_null() => Some(path.all(reply))
                .filter(|found| !found.is_empty() || path.searches())
                .ok_or_else(|| Outcome::error(format_args!("the reply has no `{path}`")))?,
            _ => vec![reply],
        };
        let found: Vec<_> = found.into_iter().flat_map(items).collect();
        if found.len() > MAX_ROWS {
            return Err(Outcome::too_large());
        }
        found.into_iter().map(|item| self.row(item, zone).map_err(Outcome::error)).collect()
    }

    fn row(&self, item: &Value, zone: &TimeZone) -> Result<Row, String> {
        if self.fields.is_empty() {
            return Ok(item.as_object().cloned().unwrap_or_else(|| Row::from_iter([("value".into(), item.clone())])));
        }
        if self.fields.iter().all(|(_, path)| path.all(item).is_empty()) {
            return Err("the reply has none of the fields in `pick`".into());
        }
        self.fields.iter().map(|(name, path)| Ok((name.clone(), path.first(item, zone)?.unwrap_or_default()))).collect()
    }
}
