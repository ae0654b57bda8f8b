//! A pool of connections to either engine. A connection that breaks is replaced at the next use.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use antiphon_tools::PostgresAddress;
use parking_lot::{Condvar, Mutex};

use super::sql::{Done, Fault, Sql};
use super::{formats, postgres, sqlite};

/// How long to wait for a connection, for a lock, or for one statement of a write.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// A connection to a server that only a busy moment needed is closed after this.
const SPARE_FOR: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) enum Address {
    File(PathBuf),
    Server(Box<PostgresAddress>),
}

/// What a pool is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Searches.
    Reader,
    /// Promises, which must not wait behind a search, and which survive a power cut.
    Ledger,
    /// Calls' records.
    Writer,
    /// It reads a store in any known format, and changes nothing.
    Visitor,
}

/// What a connection is about to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Read,
    Write,
    /// A read with no time limit.
    Scan,
    /// A write with no time limit, and with no other of its kind at the same time.
    Migrate,
}

pub(super) trait Connection: Sql + Send {
    /// Begins a transaction.
    fn begin(&self, work: Work) -> Done<()>;

    /// It is 0 for a database that holds no store.
    fn format(&self) -> Done<u32>;

    fn set_format(&self, format: u32) -> Done<()>;
}

pub(super) struct Database {
    address: Address,
    role: Role,
    pool: Mutex<Pool>,
    freed: Condvar,
}

struct Pool {
    /// With when each was last used, the latest last.
    idle: Vec<(Box<dyn Connection>, Instant)>,
    places: usize,
}

/// The right to use a connection.
struct Place<'a>(&'a Database);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.pool.lock().places += 1;
        self.0.freed.notify_one();
    }
}

impl Database {
    pub(super) fn new(address: &Address, role: Role) -> Self {
        let places = match (role, address) {
            (Role::Reader, Address::Server(_)) => 4,
            (Role::Ledger, Address::Server(_)) => 3,
            (Role::Reader, Address::File(_)) => 2,
            _ => 1,
        };
        Self {
            address: address.clone(),
            role,
            pool: Mutex::new(Pool { idle: Vec::new(), places }),
            freed: Condvar::new(),
        }
    }

    /// Connects before any use, which creates the store or brings it to this release's format.
    pub(super) fn open(&self) -> Done<()> {
        // SQLite keeps a closed connection's descriptor, so all of its connections are opened now and for good.
        let count = if matches!(self.address, Address::File(_)) { self.pool.lock().places } else { 1 };
        (0..count).try_for_each(|_| self.connect().map(|connection| self.put_back(connection)))
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        let kind = if self.role == Role::Visitor { Work::Scan } else { Work::Read };
        self.transact(kind, work).map_err(|cause| format!("cannot read {self}: {cause}"))
    }

    /// All of the work is done, or none. After an error from a server, it may be either.
    pub(super) fn write<T>(&self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        self.transact(Work::Write, work).map_err(|cause| format!("cannot write to {self}: {cause}"))
    }

    pub(super) fn transact<T>(&self, kind: Work, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Done<T> {
        let _place = self.take_place()?;
        let connection = self.begin(kind)?;
        let result = work(&*connection).and_then(|value| connection.script("COMMIT").map(|()| value));
        if result.is_ok() || connection.script("ROLLBACK").is_ok() {
            self.put_back(connection);
        }
        result
    }

    fn take_place(&self) -> Done<Place<'_>> {
        let mut pool = self.pool.lock();
        // Whoever is ahead may be searching, which can take twice as long as a write.
        self.freed.wait_while_for(&mut pool, |pool| pool.places == 0, 2 * PATIENCE);
        pool.places = pool.places.checked_sub(1).ok_or_else(|| Fault::Away("all connections are busy".into()))?;
        Ok(Place(self))
    }

    fn begin(&self, kind: Work) -> Done<Box<dyn Connection>> {
        let (idle, began) = (self.pool.lock().idle.pop(), Instant::now());
        if let Some((connection, _)) = idle {
            match connection.begin(kind) {
                Ok(()) => return Ok(connection),
                Err(cause) if matches!(self.address, Address::File(_)) => {
                    self.put_back(connection);
                    return Err(cause);
                }
                Err(cause) => {
                    // The server has restarted or hung, so the others are no better.
                    self.pool.lock().idle.clear();
                    if began.elapsed() >= PATIENCE {
                        return Err(cause);
                    }
                }
            }
        }
        let connection = self.connect()?;
        connection.begin(kind).map(|()| connection)
    }

    fn connect(&self) -> Done<Box<dyn Connection>> {
        let connection: Box<dyn Connection> = match &self.address {
            Address::File(path) => Box::new(sqlite::connect(path, self.role)?),
            Address::Server(address) => Box::new(postgres::connect(address)?),
        };
        match self.role {
            Role::Visitor if formats::of(&*connection)? == 0 => return Err("it is no store of calls".into()),
            Role::Visitor => {}
            _ => formats::bring_up_to_date(&*connection)?,
        }
        Ok(connection)
    }

    fn put_back(&self, connection: Box<dyn Connection>) {
        let idle = &mut self.pool.lock().idle;
        idle.retain(|(_, used)| matches!(self.address, Address::File(_)) || used.elapsed() < SPARE_FOR);
        idle.push((connection, Instant::now()));
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::File(path) => path.display().fmt(formatter),
            Address::Server(address) => address.fmt(formatter),
        }
    }
}
