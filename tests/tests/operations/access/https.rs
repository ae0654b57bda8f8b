//! HTTPS on `--http`, and clients that only hold a connection.

use antiphon_tests::harness::phone::{eventually, soon};
use antiphon_tests::harness::{Antiphon, Server};
use reqwest::{Certificate, Client};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Answer, OPERATOR, ask, until};
use crate::desk::desk;

const FLAGS: [&str; 6] = ["--http-cert", "cert.pem", "--http-key", "key.pem", "--token", OPERATOR];

/// Writes a new certificate and key, and gives a client that trusts nothing else and keeps no connection.
fn issue(antiphon: &Antiphon) -> Client {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let as_windows_saves_it = format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n"));
    std::fs::write(antiphon.folder().join("cert.pem"), as_windows_saves_it).unwrap();
    std::fs::write(antiphon.folder().join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    // It installs the provider of ciphers.
    antiphon_tests::harness::http_client();
    let trusted = [Certificate::from_der(made.cert.der()).unwrap()];
    Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only(trusted).build().unwrap()
}

fn url(server: &Server, path: &str) -> String {
    format!("https://{}{path}", server.api.address)
}

async fn is_served(client: &Client, server: &Server) -> bool {
    client.get(url(server, "/readyz")).send().await.is_ok_and(|response| response.status() == 200)
}

#[tokio::test]
async fn it_serves_by_tls_alone_and_sighup_takes_a_new_certificate_unless_it_is_wrong() {
    let (_vendors, antiphon) = desk("").await;
    let first = issue(&antiphon);
    let server = antiphon.clone().args(FLAGS).start().await;
    until(async || is_served(&first, &server).await).await;
    assert!(server.stdout().contains(&url(&server, "")) && !server.stdout().contains("http://"), "{}", server.stdout());
    let session = Answer::to(first.post(url(&server, "/api/session")).bearer_auth(OPERATOR)).await;
    assert!(session.headers["set-cookie"].to_str().unwrap().ends_with("; Secure"));
    assert!(ask(&server, OPERATOR, "GET /api/calls").await.of(400).to_string().contains("https://"));
    let huge = first.get(url(&server, "/healthz")).header("x-padding", "a".repeat(66_000)).send().await;
    assert!(huge.ok().is_none_or(|response| response.status() == 431));

    let mut stream = first.get(url(&server, "/api/events")).bearer_auth(OPERATOR).send().await.unwrap();
    let second = issue(&antiphon);
    server.signal("HUP").await;
    until(async || is_served(&second, &server).await).await;
    assert!(!is_served(&first, &server).await);

    std::fs::write(antiphon.folder().join("key.pem"), "half a key").unwrap();
    server.signal("HUP").await;
    eventually(|| server.stderr().contains("key.pem holds no")).await;
    assert!(is_served(&second, &server).await);
    for _ in 0..2 {
        assert!(soon(stream.chunk()).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn a_wrong_certificate_or_key_stops_the_start_and_is_named() {
    let (_vendors, antiphon) = desk("").await;
    issue(&antiphon);
    std::fs::rename(antiphon.folder().join("key.pem"), antiphon.folder().join("old.pem")).unwrap();
    issue(&antiphon);
    for (flags, cause) in [
        ("--http-cert none.pem", "cannot read none.pem"),
        ("--http-cert cert.pem", "cert.pem holds no unencrypted private key"),
        ("--http-cert key.pem --http-key cert.pem", "key.pem holds no certificate"),
        ("--http-cert cert.pem --http-key old.pem", "old.pem cannot be used with the certificate"),
        ("--http-key key.pem", "--http-cert"),
    ] {
        let exit = antiphon.clone().args(flags.split(' ')).run("serve", "").await;
        assert!(exit.code == Some(2) && exit.stderr.contains(cause), "{flags}: {exit:?}");
    }
}

async fn closed(mut stream: TcpStream) {
    let _ = soon(stream.read_to_end(&mut Vec::new())).await;
}

#[tokio::test]
async fn stalled_connections_keep_nobody_out_and_are_closed() {
    let (_vendors, antiphon) = desk("").await;
    let client = issue(&antiphon);
    let server = antiphon.args(FLAGS).args(["--http-connections", "4"]).start().await;
    until(async || is_served(&client, &server).await).await;
    let watch = async || client.get(url(&server, "/api/events")).bearer_auth(OPERATOR).send().await;
    let mut streams = vec![watch().await.unwrap()];

    let mut stalled = Vec::new();
    for start in [&b""[..], b"\x16\x03\x01\x02", b"GET / HTTP/1.1\r\nHost: a"].repeat(4) {
        let mut stream = TcpStream::connect(server.api.address).await.unwrap();
        let _ = stream.write_all(start).await;
        stalled.push(closed(stream));
    }
    assert!(is_served(&client, &server).await);
    futures_util::future::join_all(stalled).await;

    for _ in 0..3 {
        streams.push(watch().await.unwrap());
    }
    assert!(!is_served(&client, &server).await);
    streams.pop();
    until(async || is_served(&client, &server).await).await;
    assert!(soon(streams[0].chunk()).await.unwrap().is_some());
}
