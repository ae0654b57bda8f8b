//! The clinic's database, as a test fills it and reads it.

use antiphon_tests::harness::Antiphon;
use rusqlite::{Connection, params};

use super::parent::Parent;

/// Patient, start and status.
pub type Visit = (i64, String, String);

/// What a call did to its family's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    NothingWritten,
    WrongRow,
}

pub struct Records(pub Connection);

impl Records {
    pub fn open(clinic: &Antiphon) -> Self {
        Self(Connection::open(clinic.data().join("clinic.db")).unwrap())
    }

    /// Replaces the sample data with these families. With no holidays, any weekday can be asked for.
    pub fn enrol(&self, parents: &[Parent]) {
        self.0.execute_batch("DELETE FROM appointments; DELETE FROM patients; DELETE FROM holidays").unwrap();
        let mut visits = 0;
        for parent in parents {
            for (twin, child) in parent.children.iter().enumerate() {
                let (id, member) =
                    (patient(parent) + twin as i64, format!("{}{}", parent.member_id(), "0".repeat(twin)));
                let sql = "INSERT INTO patients VALUES (?, ?, 'Sample', ?, ?, ?, NULL)";
                self.0.execute(sql, params![id, child, parent.born, parent.phone, member]).unwrap();
                if parent.task != "book" {
                    let sql = "INSERT INTO appointments (patient, start, reason)
                        SELECT ?, date('now', 'weekday 0', '+' || weekday || ' days') || 'T' || time, 'checkup'
                        FROM timetable WHERE weekday IN (3, 4) ORDER BY weekday, time LIMIT 1 OFFSET ?";
                    assert_eq!(self.0.execute(sql, params![id, visits]).unwrap(), 1);
                    visits += 1;
                }
            }
        }
    }

    pub fn visits(&self, parent: &Parent) -> Vec<Visit> {
        let sql = "SELECT patient, start, status FROM appointments WHERE patient IN (?1, ?1 + 1) ORDER BY id";
        let mut statement = self.0.prepare(sql).unwrap();
        statement.query_map([patient(parent)], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
    }

    /// Judges the family's rows against those from `before` the call.
    pub fn judge(&self, parent: &Parent, before: &[Visit]) -> Verdict {
        let after = self.visits(parent);
        let Some((child, start, status)) = after.first().filter(|_| after != before) else {
            return if after == before { Verdict::NothingWritten } else { Verdict::WrongRow };
        };
        let is_right = match (parent.task, parent.wanted) {
            (_, Some((weekday, from, until))) => {
                let sql = "SELECT strftime('%w', ?1) = ?2 AND date(?1) <= date('now', '+14 days')";
                let is_the_day: bool = self.0.query_row(sql, [start, &weekday.to_string()], |row| row.get(0)).unwrap();
                is_the_day && (from..=until).contains(&&start[11..]) && status == "booked"
            }
            ("cancel", _) => *start == before[0].1 && status == "cancelled",
            _ => *start == before[0].1 && status == "confirmed",
        };
        let others_stand = after[1..] == *before.get(1..).unwrap_or_default();
        if is_right && others_stand && *child == patient(parent) { Verdict::Done } else { Verdict::WrongRow }
    }
}

fn patient(parent: &Parent) -> i64 {
    100 + 2 * parent.index as i64
}
