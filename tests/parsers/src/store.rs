//! The search of stored calls by number.

use self::number::Number;
use crate::CallRecord;

#[allow(dead_code, reason = "the store uses the rest")]
#[path = "../../../server/src/store/number.rs"]
mod number;

#[allow(dead_code, reason = "the store uses the rest")]
#[path = "../../../server/src/store/sql.rs"]
mod sql;

/// Looks for `wanted` among the numbers of a call `from` somebody.
pub(crate) fn search(from: &str, wanted: &str) {
    let values = [("phone".into(), from.into())].into_iter().collect();
    let call = CallRecord { direction: "in".into(), from: from.into(), to: String::new(), values };
    let stored: Vec<_> = number::of_call(&call).collect();
    assert!(Number::read(from).is_none_or(|own| stored.iter().any(|stored| own.finds(stored))));
    if let Some(wanted) = Number::read(wanted) {
        let _ = stored.iter().any(|stored| wanted.finds(stored));
        wanted.restrict(&mut sql::Conditions::default());
    }
}
