//! The flags that say where the store is.

use std::path::Path;

use antiphon_runtime::CallRecord;
use antiphon_tools::PostgresAddress;

use super::database::{Address, Database, Role};
use super::spool::Spool;
use super::{Query, Store, calls};
use crate::failure::Failure;

pub(super) const FILE: &str = "calls.sqlite";

/// For every command that uses the store.
#[derive(Clone, Default, clap::Args)]
#[group(skip)]
pub struct Location {
    /// The store's PostgreSQL database, as postgres://USER:PASSWORD@HOST/NAME [default: calls.sqlite in --data].
    // It is read later, since clap would print a wrong one with its password.
    #[arg(long, value_name = "URL", env = "ANTIPHON_DATABASE", hide_env_values = true)]
    pub(super) database: Option<String>,
}

/// For a server.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub(super) location: Location,
    /// The most disk, in megabytes, for records that wait while the database is down. More are dropped and counted.
    #[arg(long, value_name = "MB", env = "ANTIPHON_SPOOL_MB", default_value_t = 1024)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub(super) spool_mb: u64,
}

impl Args {
    /// A database server that cannot be reached is no error: what is written waits for it. It blocks.
    pub fn open(&self, folder: &Path, on_dropped: impl Fn() + Send + Sync + 'static) -> Result<Store, Failure> {
        let address = self.location.address(folder).map_err(Failure::Usage)?;
        let spool = create_private(&folder.join("recordings")).and_then(|()| Spool::open(folder, self.spool_mb << 20));
        let spool = spool.map_err(|cause| unusable(folder, &cause))?;
        Ok(Store::start(folder, &address, Some(spool), Box::new(on_dropped))?)
    }
}

impl Location {
    /// For a command, which may run beside servers. It blocks.
    pub fn open(&self, folder: &Path) -> Result<Store, String> {
        let address = self.address(folder)?;
        if let Address::File(_) = address {
            create_private(&folder.join("recordings")).map_err(|cause| unusable(folder, &cause))?;
        }
        Store::start(folder, &address, None, Box::new(|| ()))
    }

    /// Shows `each` every stored call that matches, newest first, and changes nothing. The query's limit is not heeded.
    pub fn read_all(&self, folder: &Path, query: &Query, each: impl FnMut(CallRecord)) -> Result<(), String> {
        let address = self.address(folder)?;
        if let Address::File(path) = &address
            && !path.try_exists().map_err(|cause| format!("cannot read {}: {cause}", path.display()))?
        {
            let advice = "name the server's folder with --data, or its database with --database";
            return Err(format!("{} holds no calls; {advice}", folder.display()));
        }
        Database::new(&address, Role::Visitor).read(|sql| calls::scan(sql, query, each))
    }

    fn address(&self, folder: &Path) -> Result<Address, String> {
        match self.database.as_deref().map(str::trim) {
            None | Some("") => Ok(Address::File(folder.join(FILE))),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                let address = PostgresAddress::parse(url).map_err(|cause| format!("--database: {cause}"))?;
                Ok(Address::Server(Box::new(address)))
            }
            Some(_) => Err("--database must begin with postgres://; without it, SQLite is used in --data".into()),
        }
    }
}

/// Transcripts are for the server's user alone.
pub(super) fn create_private(folder: &Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).recursive(true).create(folder)
}

fn unusable(folder: &Path, cause: &std::io::Error) -> String {
    format!("cannot use {} for data: {cause}; choose a folder with --data", folder.display())
}
