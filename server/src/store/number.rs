//! Finds a call by a phone number, however either was written.
//!
//! Numbers are compared from their last digit, since a country code or a trunk prefix may be there or not.

use antiphon_runtime::CallRecord;
use serde_json::Value;

use super::sql::{Conditions, Done, Sql, cells};

/// A subscriber's number without its area code. Anything shorter is an extension, or the end of a number.
pub(super) const SHORTEST_WHOLE: usize = 7;
/// E.164's 15 digits, and an exit code.
const LONGEST: usize = 19;

/// A number's digits, last first.
#[derive(Debug, PartialEq)]
pub(super) struct Number(String);

impl Number {
    /// From a SIP or `tel:` URI, or as people type one. An extension is left out.
    pub(super) fn read(written: &str) -> Option<Self> {
        let user = after_scheme(written);
        let main = user.split(|c: char| c.is_alphabetic() || "@;,#".contains(c)).next()?;
        let digits: String = main.chars().filter(char::is_ascii_digit).collect();
        let digits = if digits.len() > SHORTEST_WHOLE { digits.trim_start_matches('0') } else { &digits };
        (1..=LONGEST).contains(&digits.len()).then(|| Self(digits.chars().rev().collect()))
    }

    /// Whether a search for this number finds `stored`.
    pub(super) fn finds(&self, stored: &Self) -> bool {
        stored.0.starts_with(&self.0) || self.without_prefixes().any(|shorter| shorter == stored.0)
    }

    /// The same in SQL, for the table of calls.
    pub(super) fn restrict(&self, conditions: &mut Conditions) {
        // ':' follows '9'.
        let (from, to) = (conditions.parameter(&self.0), conditions.parameter(format!("{}:", self.0)));
        let shorter =
            self.without_prefixes().map(|shorter| format!(" OR backwards = {}", conditions.parameter(shorter)));
        let alike = format!("(backwards >= {from} AND backwards < {to}){}", shorter.collect::<String>());
        conditions.require(&format!("id IN (SELECT call_id FROM call_numbers WHERE {alike})"));
    }

    pub(super) fn index(&self, sql: &dyn Sql, tenant: &str, call_id: &str) -> Done<()> {
        let statement =
            "INSERT INTO call_numbers (backwards, call_id, tenant) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        sql.run(statement, cells![&self.0, call_id, tenant]).map(drop)
    }

    fn without_prefixes(&self) -> impl Iterator<Item = &str> {
        (SHORTEST_WHOLE..self.0.len()).map(|length| &self.0[..length])
    }
}

/// All from a URI's user on, or all that was typed.
pub(super) fn after_scheme(written: &str) -> String {
    let written = written.to_lowercase().replace("%2b", "+").replace("(0)", "");
    let user = ["sips:", "sip:", "tel:"].iter().find_map(|scheme| Some(written.split_once(scheme)?.1));
    user.unwrap_or(&written).to_owned()
}

pub(super) fn other_party(call: &CallRecord) -> &str {
    if call.direction == "out" { &call.to } else { &call.from }
}

/// The other party's number, and any that they gave: people call from one phone about the number on their file.
pub(super) fn of_call(call: &CallRecord) -> impl Iterator<Item = Number> {
    let is_number = |text: &&str| {
        let digits = text.strip_prefix('+').unwrap_or(text);
        digits.len() >= SHORTEST_WHOLE && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let given = call.values.values().filter_map(Value::as_str).filter(is_number);
    given.chain([other_party(call)]).filter_map(Number::read)
}

#[cfg(test)]
mod tests {
    use super::Number;

    fn finds(typed: &str, stored: &str) -> bool {
        Number::read(typed).zip(Number::read(stored)).is_some_and(|(typed, stored)| typed.finds(&stored))
    }

    #[test]
    fn a_number_is_found_however_it_is_typed_and_however_it_came() {
        for stored in
            ["sip:%2B16175550142@10.0.0.7:5060;user=phone", "\"Ana\" <tel:+1-617-555-0142;ext=9>", "6175550142"]
        {
            for typed in
                ["(617) 555-0142", "+1 617 555 0142", "1.617.555.0142 ext. 12", "555‑0142", "0142", "0016175550142"]
            {
                assert!(finds(typed, stored), "{typed} {stored}");
            }
            for typed in ["917 555 0142", "617 555 0143", "617", "5060", "Ana", ""] {
                assert!(!finds(typed, stored), "{typed} {stored}");
            }
        }
        for (typed, stored) in [("020 7946 0958", "+442079460958"), ("+44 (0)20 7946 0958", "02079460958")] {
            assert!(finds(typed, stored), "{typed} {stored}");
        }
        assert!(!finds("617 555 0142", "sip:142@pbx.example"));
    }
}
