//! Downloads from a hub on loopback that misbehaves.

use antiphon_providers::FailureKind;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

const FILE: &str = "0123456789";

#[derive(Clone, Copy)]
enum Fault {
    None,
    Status(u16),
    HangsUp,
    SendsHalf,
    Stalls,
    IsNotAHub,
}

async fn hub(cache: &Path, fault: Fault) -> Hub {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut stalled = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(socket.read_u8().await.unwrap());
            }
            let request = String::from_utf8_lossy(&request);
            let answer = |status: &str, length: usize, body: &str| {
                format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
            };
            let answer = match fault {
                Fault::Status(status) => answer(&format!("{status} No"), 0, ""),
                Fault::IsNotAHub => answer("200 OK", 0, ""),
                _ if request.starts_with("HEAD") => answer("200 OK\r\nx-repo-commit: c", 10, ""),
                Fault::None if request.contains("bytes=5-") => answer("206 Partial Content", 5, &FILE[5..]),
                Fault::None => answer("200 OK", 10, FILE),
                Fault::SendsHalf => answer("200 OK", 5, &FILE[..5]),
                Fault::HangsUp | Fault::Stalls => answer("200 OK", 10, &FILE[..5]),
            };
            socket.write_all(answer.as_bytes()).await.unwrap();
            stalled.extend(matches!(fault, Fault::Stalls).then_some(socket));
        }
    });
    let stall = if matches!(fault, Fault::Stalls) { Duration::from_millis(300) } else { STALL };
    Hub { cache: Cache::new(cache.join("hub")), endpoint, stall }
}

async fn fetch(cache: &Path, fault: Fault) -> Result<Vec<u8>, ProviderError> {
    hub(cache, fault).await.file("owner/model", "weights").await?.bytes()
}

#[tokio::test]
async fn a_failed_download_says_what_to_do_and_the_next_try_succeeds() {
    for (fault, kind, advice) in [
        (Fault::Status(404), FailureKind::Refused, "answered 404; check the name"),
        (Fault::Status(403), FailureKind::Refused, "answered 403; check the name"),
        (Fault::Status(503), FailureKind::Unavailable, "try again later"),
        (Fault::HangsUp, FailureKind::Unavailable, "check the network"),
        (Fault::SendsHalf, FailureKind::Unavailable, "only part"),
        (Fault::Stalls, FailureKind::Unavailable, "stopped sending"),
        (Fault::IsNotAHub, FailureKind::Garbled, "check HF_ENDPOINT"),
    ] {
        let cache = tempfile::tempdir().unwrap();
        let error = fetch(cache.path(), fault).await.unwrap_err();
        assert!(error.cause.starts_with("cannot download weights of owner/model: "), "{error}");
        assert!(error.cause.contains(advice) && !error.cause.contains('\n'), "{error}");
        assert_eq!(error.kind, kind);
        assert_eq!(fetch(cache.path(), Fault::None).await.unwrap(), FILE.as_bytes());
    }
}

#[tokio::test]
async fn a_cached_file_needs_no_hub_even_after_the_cache_moved_to_a_newer_revision() {
    let cache = tempfile::tempdir().unwrap();
    fetch(cache.path(), Fault::None).await.unwrap();
    assert_eq!(fetch(cache.path(), Fault::Status(503)).await.unwrap(), FILE.as_bytes());
    Cache::new(cache.path().join("hub")).model("owner/model".into()).create_ref("newer").unwrap();
    assert_eq!(fetch(cache.path(), Fault::Status(503)).await.unwrap(), FILE.as_bytes());
}

#[tokio::test]
async fn deleting_a_damaged_file_as_the_error_says_mends_it() {
    let cache = tempfile::tempdir().unwrap();
    let file = hub(cache.path(), Fault::None).await.file("owner/model", "weights").await.unwrap();
    std::fs::write(&file.path, "{").unwrap();
    let error = file.json::<serde_json::Value>().unwrap_err();
    assert!(error.cause.contains(file.path.to_str().unwrap()) && error.cause.contains("delete it"), "{error}");
    std::fs::remove_file(&file.path).unwrap();
    assert_eq!(fetch(cache.path(), Fault::None).await.unwrap(), FILE.as_bytes());
}
