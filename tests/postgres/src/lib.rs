//! A PostgreSQL server, and a faulty link to it, for tests.

mod relay;
mod server;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use relay::Relay;
pub use server::{PASSWORD, PostgresServer, query};

/// The URL of an empty database, on a server that all tests of this process share.
pub fn new_database() -> String {
    static SHARED: LazyLock<PostgresServer> = LazyLock::new(PostgresServer::start);
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let name = format!("test_{}", MADE.fetch_add(1, Ordering::Relaxed));
    SHARED.execute(&format!("CREATE DATABASE {name} TEMPLATE template0"));
    SHARED.url_of(&name)
}
