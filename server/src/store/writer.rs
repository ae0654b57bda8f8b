//! The thread that writes to the database: from memory, and from the spool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::backlog::Source;
use super::database::{Database, Work};
use super::entry::{Entry, name_of_call};
use super::spool::Spool;
use super::sql::{Done, Fault, Sql};
use super::{Shared, ending};
use crate::heap;

/// Entries in one transaction.
const BATCH: usize = 50;
/// Writing a record with this many turns takes about a megabyte, for a moment.
const LONG_CALL: usize = 100;
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// How often it reads what other nodes may have changed, which also shows whether the database is there.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn run(shared: &Shared, database: &Database) {
    let mut next_look = Instant::now();
    loop {
        let mut backlog = shared.backlog.lock();
        let is_idle = |waiting: usize| waiting == 0 && shared.spooled() == 0;
        shared.moved.wait_while_until(&mut backlog, |backlog| !backlog.is_closed && is_idle(backlog.len()), next_look);
        if backlog.is_closed {
            return;
        }
        drop(backlog);

        let looks = next_look <= Instant::now();
        if looks {
            next_look = Instant::now() + LOOK_EVERY;
        }
        let result = if looks { look(shared, database) } else { Ok(()) };
        let result = result.and_then(|()| write_changes(shared, database)).and_then(|()| drain(shared, database));
        shared.note_health(database, &result);
        if result.is_err() {
            shared.moved.wait_while_for(&mut shared.backlog.lock(), |backlog| !backlog.is_closed, RETRY_AFTER);
            next_look = Instant::now();
        }
    }
}

fn look(shared: &Shared, database: &Database) -> Done<()> {
    let Some(spool) = &shared.spool else { return Ok(()) };
    if shared.debts.get().is_some() {
        // A folder that cannot be taken over was reported at the start.
        let _ = adopt(spool);
    }
    shared.switches.refresh(database)?;
    if shared.spooled() == 0 && std::mem::take(&mut shared.backlog.lock().has_dropped) {
        let is_gone = |id: &str| !shared.backlog.lock().calls.contains_key(id) && !spool.has(&name_of_call(id));
        let ended = database.transact(Work::Write, |sql| ending::end_lost(sql, &shared.node, is_gone, shared.owed()));
        ended.inspect_err(|_| shared.backlog.lock().has_dropped = true)?;
        shared.wake_webhooks();
    }
    Ok(())
}

pub(super) fn adopt(spool: &Spool) -> std::io::Result<()> {
    spool.adopt(|run| {
        let last = Entry::RunOver(run.to_owned());
        (last.name(), last.json())
    })
}

fn write_changes(shared: &Shared, database: &Database) -> Done<()> {
    let changes = shared.backlog.lock().waiting(Instant::now(), BATCH);
    let taken: Vec<_> = changes.iter().map(|change| change.take(&shared.node)).collect();
    write(shared, database, taken.iter().map(|taken| &taken.entry).collect())?;
    let mut backlog = shared.backlog.lock();
    for taken in &taken {
        backlog.settle(taken);
        backlog.release(&taken.entry);
    }
    drop(backlog);
    // The copies are dropped on the way, and so before the sweep.
    let longest = taken.into_iter().filter_map(|taken| Some(taken.entry.call()?.turns.len())).max();
    if longest >= Some(LONG_CALL) {
        heap::note_much_freed();
    }
    Ok(())
}

fn drain(shared: &Shared, database: &Database) -> Done<()> {
    let Some(spool) = &shared.spool else { return Ok(()) };
    let files = spool.first(BATCH);
    let read: Vec<_> = files.iter().map(|(name, _)| read(shared, spool, name)).collect::<Done<_>>()?;
    write(shared, database, read.iter().flatten().collect())?;
    for ((name, filed), entry) in files.iter().zip(&read) {
        match entry {
            Some(entry) => shared.backlog.lock().release(entry),
            None => shared.count_dropped(format_args!("{name} in the spool is damaged or gone")),
        }
        spool.remove(name, *filed);
    }
    Ok(())
}

/// `None` if it never will be readable.
fn read(shared: &Shared, spool: &Spool, name: &str) -> Done<Option<Entry>> {
    let entry: Option<Entry> = match spool.read(name) {
        Ok(json) => serde_json::from_slice(&json).ok(),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
        Err(cause) => return Err(format!("{name} in the spool cannot be read: {cause}").into()),
    };
    // What memory has is never older, and may be in the database already.
    let held = entry.as_ref().and_then(Entry::call).and_then(|call| shared.backlog.lock().calls.get(&call.id).cloned());
    Ok(held.map(|call| Source::Call(call).entry(&shared.node)).or(entry))
}

/// An entry that the database will never take is dropped, so that it holds up no other.
fn write(shared: &Shared, database: &Database, mut entries: Vec<&Entry>) -> Done<()> {
    if entries.is_empty() {
        return Ok(());
    }
    // Nodes that lock rows in one order do not deadlock.
    entries.sort_by_cached_key(|entry| entry.name());
    let write_all = |sql: &dyn Sql| entries.iter().try_for_each(|entry| entry.write(sql, shared.owed()));
    let written = catch_unwind(AssertUnwindSafe(|| database.transact(Work::Write, write_all)));
    match written.unwrap_or_else(|_| Err(Fault::Unfit("an internal error".into()).into())) {
        Ok(()) if entries.iter().any(|entry| entry.is_final()) => shared.wake_webhooks(),
        Err(cause) if matches!(cause.downcast_ref(), Some(Fault::Unfit(_))) => match entries[..] {
            [entry] if entry.is_final() => shared.count_dropped(format_args!("{} is refused: {cause}", entry.name())),
            [_] => {}
            _ => return entries.into_iter().try_for_each(|entry| write(shared, database, vec![entry])),
        },
        other => return other,
    }
    Ok(())
}
