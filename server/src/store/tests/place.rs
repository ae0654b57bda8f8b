//! Where a test keeps a store.

use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::*;

/// A data folder and its database. Every store that is opened here is another run of a server.
pub(super) struct Place {
    folder: TempDir,
    url: Option<String>,
    pub(super) spool_mb: u64,
    dropped: Arc<AtomicUsize>,
}

impl Place {
    pub(super) fn sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), url: None, spool_mb: 100, dropped: Arc::default() }
    }

    pub(super) fn postgres() -> Self {
        Self::at(&antiphon_postgres::new_database())
    }

    /// Another machine, with the database at this URL.
    pub(super) fn at(url: &str) -> Self {
        Self { url: Some(url.into()), ..Self::sqlite() }
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    pub(super) fn location(&self) -> Location {
        Location { database: self.url.clone() }
    }

    pub(super) fn try_open(&self) -> Result<Store, String> {
        let (args, dropped) = (Args { location: self.location(), spool_mb: self.spool_mb }, self.dropped.clone());
        let count = move || _ = dropped.fetch_add(1, Ordering::Relaxed);
        args.open(self.folder(), count).map_err(|failure| failure.to_string())
    }

    pub(super) fn open(&self) -> Store {
        self.try_open().unwrap()
    }

    /// As a server opens it. A call's end owes one webhook, with the call's id and its end cause.
    pub(super) fn serve(&self) -> Store {
        let owed =
            |call: &CallRecord| vec![Delivery { body: call.end_cause.clone().unwrap(), ..delivery(&call.id, 0) }];
        let store = self.open();
        store.owe_for_ended_calls(owed, || ()).unwrap();
        store
    }

    /// By all of its stores.
    pub(super) fn dropped(&self) -> usize {
        self.dropped.load(Ordering::Relaxed)
    }

    /// A connection of the test's own to the SQLite file.
    pub(super) fn file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder().join(location::FILE)).unwrap()
    }

    pub(super) fn execute(&self, statements: &str) {
        match &self.url {
            Some(url) => _ = antiphon_postgres::query(url, statements),
            None => self.file().execute_batch(statements).unwrap(),
        }
    }

    /// The first column, which is text, with a line for each row.
    pub(super) fn query(&self, statement: &str) -> String {
        match &self.url {
            Some(url) => antiphon_postgres::query(url, statement),
            None => (&self.file() as &dyn Sql).all(statement, &[], |mut row| row.text()).unwrap().join("\n"),
        }
    }
}
