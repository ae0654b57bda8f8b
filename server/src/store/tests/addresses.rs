//! What `--database` accepts, and what it says of the rest.

use antiphon_postgres::{PASSWORD, PostgresServer};

use super::*;

fn refusal(url: &str) -> String {
    let error = Place::at(url).try_open().err().unwrap_or_else(|| panic!("{url} was accepted"));
    assert!(!error.contains(PASSWORD), "{error}");
    error
}

#[test]
fn a_wrong_address_is_explained_without_its_password() {
    for (url, cause) in [
        ("mysql://shop:hunter2@127.0.0.1:9/calls", "must begin with postgres://"),
        ("host=127.0.0.1 port=9 password=hunter2", "must begin with postgres://"),
        ("postgres://shop:p@hunter2@127.0.0.1:9/calls", "%40"),
        ("postgres://127.0.0.1:9/calls?password=hunter2@localhost", "%40"),
        ("postgres://shop:hunter2/calls", "`port`"),
        ("postgres://127.0.0.1:9/calls?password=a&hunter2=b", "not known"),
        ("postgres://shop:hunter2@127.0.0.1:9/calls?sslmode=sometimes", "`sslmode`"),
        ("postgres://shop:hunter2@/calls", "no host"),
        ("postgres://shop:hunter2@127.0.0.1:9/calls?sslrootcert=/no/such.pem", "/no/such.pem"),
    ] {
        assert!(refusal(url).contains(cause), "{url}: {}", refusal(url));
    }
    assert!(!Place::at(" ").open().is_shared(), "an empty variable is no database");
}

#[test]
fn a_server_that_refuses_us_stops_the_start() {
    let url = antiphon_postgres::new_database();
    assert!(refusal(&url.replace(PASSWORD, "hunter22")).contains("password authentication failed"));
    assert!(refusal(&format!("{url}x")).contains("does not exist"));
    assert!(refusal(&format!("{url}?sslmode=verify-full")).contains("does not support TLS"));

    let (server, name) = url.rsplit_once('/').unwrap();
    antiphon_postgres::query(&url, &format!("CREATE DATABASE {name}_old TEMPLATE template0 ENCODING 'LATIN1'"));
    assert!(refusal(&format!("{server}/{name}_old")).contains("LATIN1"));
    antiphon_postgres::query(
        &url,
        &format!("CREATE USER {name} PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"),
    );
    assert!(refusal(&url.replace("shop", name)).contains("permission denied"));
}

#[test]
fn tls_is_verified_against_the_named_certificate() {
    let (mut server, folder) = (PostgresServer::start(), tempfile::tempdir().unwrap());
    let trusting = |name: &str| {
        let (made, path) =
            (rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(), folder.path().join(name));
        std::fs::write(&path, made.cert.pem()).unwrap();
        (format!("{}?sslmode=verify-full&sslrootcert={}", server.url(), path.display()), made)
    };
    let ((right, made), (wrong, _)) = (trusting("right.pem"), trusting("wrong.pem"));
    server.use_certificate(&made.cert.pem(), &made.signing_key.serialize_pem());
    let _store = Place::at(&right).open();
    let encrypted =
        "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'antiphon'";
    assert_eq!(server.query(encrypted), "t");
    assert!(refusal(&wrong).contains("certificate"));
}
