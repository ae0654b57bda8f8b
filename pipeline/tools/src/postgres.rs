//! Connects to PostgreSQL, for tools and for the server's store. No message here holds a password.

use std::error::Error;
use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;

use bytes::BytesMut;
use percent_encoding::percent_decode_str;
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::outcome::with_causes;
use crate::tls;

const ADVICE: &str = "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for any other @";

/// Where a database is, and how to log in. It is shown without the user or the password.
#[derive(Clone)]
pub struct PostgresAddress {
    config: Config,
    /// The only certificates that are trusted, if not the system's.
    roots: Option<PathBuf>,
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct NoConnection {
    cause: String,
    /// The server or its certificate was there and would not do, so trying again is of no use.
    pub is_refusal: bool,
}

/// A connection, which is closed when this is dropped, even if the server has stopped answering.
pub struct PostgresClient {
    client: Client,
    task: AbortHandle,
}

impl PostgresAddress {
    /// Reads a URL as `psql` does. With no password in it, `PGPASSWORD` is used.
    pub fn parse(url: &str) -> Result<Self, String> {
        // Else a piece of the password would be taken for the host or the user, and be shown.
        if url.split_once('@').is_some_and(|(login, rest)| rest.contains('@') || login.contains("password=")) {
            return Err(format!("it has an @ too many; {ADVICE}"));
        }
        let (url, roots) = without_tls_options(url.trim());
        let mut config: Config = url.parse().map_err(|error| match with_causes(&error) {
            // This names one of the known options. An unknown one may be the rest of a password.
            cause if cause.contains(": invalid value for option") => format!("{cause}; {ADVICE}"),
            _ => format!("it is not a connection string, or has an option that is not known; {ADVICE}"),
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(format!("it names no host; {ADVICE}"));
        }
        let is_remote = |host: &Host| matches!(host, Host::Tcp(name) if !tls::is_loopback(name));
        // We always verify, and a local server's certificate is usually its own.
        if config.get_ssl_mode() == SslMode::Prefer && roots.is_none() && !config.get_hosts().iter().any(is_remote) {
            config.ssl_mode(SslMode::Disable);
        }
        if config.get_application_name().is_none() {
            config.application_name("antiphon");
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { config, roots })
    }

    /// The connection runs on the caller's runtime.
    pub async fn connect(&self) -> Result<PostgresClient, NoConnection> {
        let tls = match &self.roots {
            Some(roots) => tls::config_trusting(roots),
            None => tls::config(self.config.get_ssl_mode() != SslMode::Disable),
        };
        let tls = tls.map_err(|cause| NoConnection { cause, is_refusal: true })?;
        let (client, connection) = self.config.connect(MakeRustlsConnect::new(tls)).await?;
        Ok(PostgresClient { client, task: tokio::spawn(connection).abort_handle() })
    }
}

/// Takes out what libpq knows and our driver does not. Gives the file of `sslrootcert`.
fn without_tls_options(url: &str) -> (String, Option<PathBuf>) {
    let host = url.find('@').unwrap_or(0);
    let Some((place, options)) = url[host..].split_once('?') else { return (url.to_owned(), None) };
    let (mut kept, mut roots) = (Vec::new(), None);
    for option in options.split('&') {
        match option.split_once('=') {
            Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
            Some(("sslrootcert", "system")) => {}
            Some(("sslrootcert", path)) => roots = Some(percent_decode_str(path).decode_utf8_lossy().as_ref().into()),
            _ => kept.push(option),
        }
    }
    (format!("{}{place}?{}", &url[..host], kept.join("&")), roots)
}

impl fmt::Display for PostgresAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        let (port, name) = (self.config.get_ports().first().unwrap_or(&5432), self.config.get_dbname());
        write!(formatter, "PostgreSQL at {host}:{port}/{}", name.unwrap_or_default())
    }
}

impl From<tokio_postgres::Error> for NoConnection {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            // PostgreSQL's manual, appendix A: a failed login, no such database, no right to it.
            let is_refusal = ["28", "3D", "42"].iter().any(|class| refusal.code().code().starts_with(class));
            return Self { cause: refusal.message().to_owned(), is_refusal };
        }
        // The driver tells these apart only in words.
        let cause = with_causes(&error);
        let signs = ["certificate", "does not support TLS", "invalid configuration", "authentication error"];
        Self { is_refusal: signs.iter().any(|sign| cause.contains(sign)), cause }
    }
}

impl Deref for PostgresClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for PostgresClient {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A parameter sent as text, which the server reads as whatever type its place needs.
#[derive(Debug)]
pub struct PostgresText(pub Option<String>);

impl ToSql for PostgresText {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
