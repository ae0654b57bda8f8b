//! Turns a JSON reply into rows.

use serde_json::Value;

use crate::outcome::{MAX_ROWS, Outcome, Row};

/// What is kept of a reply. A path is keys and list positions joined by dots, such as `data.items.0.name`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picking {
    /// The path to the list or object that holds the result. `None` is the whole reply.
    pub rows: Option<String>,
    /// Each field's name, and its path within a row. With none, a row is kept whole.
    pub fields: Vec<(String, String)>,
}

impl Picking {
    /// The outcome of a run that worked and gave this reply. A write stands even if its reply cannot be read.
    pub(crate) fn outcome(&self, reply: Result<Value, Outcome>, writes: bool) -> Outcome {
        match reply.and_then(|reply| self.pick(&reply)) {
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

    fn pick(&self, reply: &Value) -> Result<Vec<Row>, Outcome> {
        let found = match &self.rows {
            Some(path) if !reply.is_null() => {
                follow(reply, path).ok_or_else(|| Outcome::error(format_args!("the reply has no `{path}`")))?
            }
            _ => reply,
        };
        let items = match found {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        if items.len() > MAX_ROWS {
            return Err(Outcome::too_large());
        }
        items.iter().map(|item| self.row(item)).collect()
    }

    fn row(&self, item: &Value) -> Result<Row, Outcome> {
        if self.fields.is_empty() {
            return Ok(item.as_object().cloned().unwrap_or_else(|| Row::from_iter([("value".into(), item.clone())])));
        }
        if self.fields.iter().all(|(_, path)| follow(item, path).is_none()) {
            return Err(Outcome::error("the reply has none of the fields in `pick`"));
        }
        let picked = |path: &str| follow(item, path).cloned().unwrap_or_default();
        Ok(self.fields.iter().map(|(name, path)| (name.clone(), picked(path))).collect())
    }
}

fn follow<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    })
}
