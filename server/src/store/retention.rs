//! How long things are kept, and the deletion of what is older.

use std::time::Duration;

use antiphon_runtime::MessageRecord;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::Store;
use super::deletion::{BATCH, erase_message, erase_record};
use super::files::{RECORDING, REPLAY_LOG};
use super::sql::{Done, Sql, cells};

const MESSAGES_AT_ONCE: usize = 100;
const TIMINGS_AT_ONCE: usize = 2_000;

/// By default, all is kept for ever.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Retention {
    /// Delete calls' records at this age, such as 90d, 6mo or 7y, and all else that has no age of its own below.
    #[arg(long, value_name = "AGE", env = "ANTIPHON_RETENTION", value_parser = Age::parse)]
    pub(super) retention: Option<Age>,
    /// Delete recordings at this age.
    #[arg(long, value_name = "AGE", value_parser = Age::parse)]
    pub(super) retain_recordings: Option<Age>,
    /// Delete replay logs at this age.
    #[arg(long, value_name = "AGE", value_parser = Age::parse)]
    pub(super) retain_replays: Option<Age>,
    /// Delete messages for staff at this age, done or not.
    #[arg(long, value_name = "AGE", value_parser = Age::parse)]
    pub(super) retain_messages: Option<Age>,
    /// Delete stage timings at this age.
    #[arg(long, value_name = "AGE", value_parser = Age::parse)]
    pub(super) retain_timings: Option<Age>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Age(Span);

impl Age {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
            return Err("`m` could be minutes or months; write `min` or `mo`");
        }
        let span = text.trim().parse().ok().filter(|span: &Span| span.is_positive());
        span.map(Self).ok_or("write a length above zero with its unit, such as 12h, 90d, 6mo or 7y")
    }

    /// What is from before this time is too old.
    fn cutoff(self, now: Timestamp) -> Timestamp {
        let then = now.to_zoned(TimeZone::UTC).checked_sub(self.0);
        then.map_or(Timestamp::MIN, |then| then.timestamp()).max(Timestamp::UNIX_EPOCH)
    }
}

impl Retention {
    /// A call's files are found, and deleted on request, through its record.
    pub fn check(&self) -> Result<(), String> {
        let now = Timestamp::now();
        for (flag, age) in [("recordings", self.retain_recordings), ("replays", self.retain_replays)] {
            if age.zip(self.retention).is_some_and(|(files, records)| files.cutoff(now) < records.cutoff(now)) {
                return Err(format!("--retain-{flag} cannot be longer than --retention: files go with their record"));
            }
        }
        Ok(())
    }

    /// The least of the ages. `None` if all is kept.
    pub(super) fn shortest(&self, now: Timestamp) -> Option<Duration> {
        let ages =
            [self.retention, self.retain_recordings, self.retain_replays, self.retain_messages, self.retain_timings];
        ages.into_iter().flatten().map(|age| now.duration_since(age.cutoff(now)).unsigned_abs()).min()
    }
}

/// Deletes a few of the rows from before a time, and returns how many.
type Expire = fn(&dyn Sql, Timestamp) -> Done<usize>;

impl Store {
    /// Deletes a batch of each kind of row that is too old, and returns whether there was any.
    pub(super) fn expire_rows(&self, ages: &Retention, now: Timestamp) -> Result<bool, String> {
        let kinds: [(_, Expire); 3] =
            [(None, expire_records), (ages.retain_messages, expire_messages), (ages.retain_timings, expire_timings)];
        let mut deleted = 0;
        for (age, expire) in kinds {
            if let Some(age) = age.or(ages.retention) {
                deleted += self.write(|sql| expire(sql, age.cutoff(now)))?;
            }
        }
        Ok(deleted > 0)
    }

    /// Each node does this for its own disk, and needs no database for it.
    pub(super) fn expire_files(&self, ages: &Retention, now: Timestamp) -> Result<(), String> {
        let kinds = [(RECORDING, ages.retain_recordings), (REPLAY_LOG, ages.retain_replays)];
        let expire = |(kind, age): (_, Option<Age>)| {
            age.or(ages.retention).map_or(Ok(()), |age| self.remove_files_before(kind, age.cutoff(now).into()))
        };
        kinds.map(expire).into_iter().collect()
    }
}

fn expire_records(sql: &dyn Sql, cutoff: Timestamp) -> Done<usize> {
    let statement = "SELECT id FROM calls WHERE started_ms < $1 AND live = 0 ORDER BY started_ms LIMIT $2";
    let old = sql.all(statement, cells![cutoff, BATCH], |mut row| row.text())?;
    old.iter().try_for_each(|id| erase_record(sql, id).map(drop)).map(|()| old.len())
}

fn expire_messages(sql: &dyn Sql, cutoff: Timestamp) -> Done<usize> {
    let statement = "SELECT record FROM messages WHERE taken_ms < $1 ORDER BY taken_ms LIMIT $2";
    let old = sql.all(statement, cells![cutoff, MESSAGES_AT_ONCE], |mut row| row.json::<MessageRecord>())?;
    old.iter().try_for_each(|message| erase_message(sql, message)).map(|()| old.len())
}

fn expire_timings(sql: &dyn Sql, cutoff: Timestamp) -> Done<usize> {
    let oldest = "SELECT started_ms FROM stage_timings WHERE started_ms < $1 ORDER BY started_ms LIMIT $2";
    let last = format!("SELECT max(started_ms) FROM ({oldest}) AS oldest");
    sql.run(
        &format!("DELETE FROM stage_timings WHERE started_ms < $1 AND started_ms <= ({last})"),
        cells![cutoff, TIMINGS_AT_ONCE],
    )
}
