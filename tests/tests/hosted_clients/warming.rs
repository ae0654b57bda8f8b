//! Start-up proves each address and key.

use antiphon_providers::{Deepgram, Endpoint, FailureKind, HostedLlm, HostedTts, Provider, ProviderError, Secret};
use antiphon_tests::mocks::{Fault, Vendors};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{endpoint, vendors};

async fn warm_all([stt, llm, tts]: [String; 3], key: &str) -> [Result<(), ProviderError>; 3] {
    let at = |url| Endpoint { key: Some(Secret::new(key)), ..endpoint(url) };
    [
        Deepgram::new(at(stt)).unwrap().warm().await,
        HostedLlm::openai(at(llm)).unwrap().warm().await,
        HostedTts::cartesia(at(tts)).unwrap().warm().await,
    ]
}

fn urls(vendors: &Vendors) -> [String; 3] {
    [vendors.stt_url(), vendors.llm_url(), vendors.tts_url()]
}

#[tokio::test]
async fn the_right_key_passes_even_where_there_is_no_list_of_models() {
    let vendors = vendors(|script| script.llm.models_status = 404).await;
    warm_all(urls(&vendors), Vendors::KEY).await.into_iter().for_each(Result::unwrap);
    let seen = vendors.until(|seen| seen.tts_texts.len() == 1 && seen.open_sockets == 0).await;
    assert_eq!((seen.stt_streams.len(), seen.llm_trials, seen.complaints.len()), (1, 1, 0));
}

#[tokio::test]
async fn a_wrong_key_is_refused_by_name_and_not_repeated() {
    let vendors = vendors(|_| {}).await;
    for (result, name) in
        warm_all(urls(&vendors), "wrong-4f9Q").await.into_iter().zip(["deepgram", "openai", "cartesia"])
    {
        let error = result.unwrap_err();
        assert_eq!((error.provider, error.kind), (name, FailureKind::Refused));
        assert!(error.cause.ends_with("401 Unauthorized; check the key") && !error.cause.contains("4f9Q"), "{error}");
    }
}

#[tokio::test]
async fn a_busy_service_is_unavailable() {
    let vendors = vendors(|script| {
        (script.stt.faults, script.tts.faults) = (Fault::Refuse(429).always(), Fault::Refuse(503).always());
        script.llm.models_status = 500;
    })
    .await;
    let kinds = warm_all(urls(&vendors), Vendors::KEY).await.map(|result| result.unwrap_err().kind);
    assert_eq!(kinds, [FailureKind::Unavailable; 3]);
}

#[tokio::test]
async fn a_secure_address_speaks_tls_and_its_failure_shows_no_token() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(async move {
        let mut first_bytes = Vec::new();
        for _ in 0..3 {
            let (mut stream, _) = listener.accept().await.unwrap();
            first_bytes.push(stream.read_u8().await.unwrap());
            stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        }
        first_bytes
    });
    for result in warm_all(["wss", "https", "wss"].map(|scheme| format!("{scheme}://{address}/?t=4f9Q")), "k").await {
        let error = result.unwrap_err();
        assert_eq!(error.kind, FailureKind::Unavailable);
        assert!(
            error.cause.starts_with(&format!("cannot reach {address}: ")) && !error.cause.contains("4f9Q"),
            "{error}"
        );
    }
    // The type of a TLS handshake record.
    assert_eq!(server.await.unwrap(), [22; 3]);
}

#[test]
fn settings_that_cannot_be_sent_are_refused_at_once() {
    let error = Deepgram::new(endpoint("http://127.0.0.1/v1/listen".into())).err().unwrap();
    assert_eq!(error.to_string(), "deepgram: `url` must start with wss:// or ws://");
    let broken = Endpoint { key: Some(Secret::new("4f9Q\nX: y")), ..endpoint("http://127.0.0.1/v1".into()) };
    assert!(!HostedLlm::openai(broken).err().unwrap().cause.contains("4f9Q"));
}
