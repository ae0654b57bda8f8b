//! What is wrong gets one clear line, or the right SIP error, and other calls do not notice.

use std::net::{TcpListener, UdpSocket};

use antiphon_tests::harness::phone::{PCMU, Rtp, socket, soon};
use antiphon_tests::harness::{Antiphon, repository};
use antiphon_tests::mocks::{Script, Vendors};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use tokio::net::TcpListener as AsyncListener;

use crate::desk::{ANSWER, PITCH, counted, desk, number, provider, words, words_in};

/// Runs a command that must fail with this status and one line, which holds each of `parts`.
pub async fn fails(antiphon: &Antiphon, command: &str, status: i32, parts: &[&str]) -> String {
    let exit = antiphon.run(command, "").await;
    assert_eq!((exit.code, exit.stderr.lines().count()), (Some(status), 1), "{exit:#?}");
    assert!(exit.stderr.starts_with("error: ") && parts.iter().all(|part| exit.stderr.contains(part)), "{exit:#?}");
    exit.stderr
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (_vendors, antiphon) = desk("").await;
    let (udp, tcp) = (UdpSocket::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let [udp, tcp] = [udp.local_addr(), tcp.local_addr()].map(|address| address.unwrap().to_string());
    for (flag, service, address) in
        [("--sip", "SIP", &udp), ("--sip", "SIP", &tcp), ("--http", "HTTP", &tcp), ("--webrtc", "WebRTC", &udp)]
    {
        fails(&antiphon.clone().args([flag, address]), "serve", 1, &[service, address, "in use"]).await;
    }
}

#[tokio::test]
async fn a_missing_key_is_named_and_a_wrong_one_is_never_repeated() {
    let vendors = Vendors::start(Script::default()).await;
    let without_one = vendors.environment().into_iter().filter(|(name, _)| *name != "OPENAI_API_KEY");
    let hosted = Antiphon::file(repository("examples/hosted/agent.toml")).envs(without_one);
    for command in ["serve", "check", "chat"] {
        fails(&hosted, command, 2, &["agent.toml:", "OPENAI_API_KEY"]).await;
    }
    for (variable, name) in
        [("DEEPGRAM_API_KEY", "deepgram"), ("OPENAI_API_KEY", "openai"), ("CARTESIA_API_KEY", "cartesia")]
    {
        let line = fails(&Antiphon::hosted(&vendors).env(variable, "stale-key-91c2"), "serve", 1, &[name, "key"]).await;
        assert!(!line.contains("stale-key"), "{line}");
    }
}

#[tokio::test]
async fn a_wrong_agent_file_is_named_with_its_line_and_a_suggestion() {
    let misspelt = Antiphon::agent("name = \"agent\"\n\n[budget]\nttf = \"100ms\"\n");
    let absent = Antiphon::file("absent.toml");
    for command in ["serve", "check", "chat"] {
        fails(&misspelt, command, 2, &["agent.toml:4:", "did you mean `budget.ttft`"]).await;
        fails(&absent, command, 2, &["absent.toml"]).await;
    }
}

#[tokio::test]
async fn a_data_folder_that_cannot_be_made_is_named() {
    let (_vendors, antiphon) = desk("").await;
    fails(&antiphon.args(["--data", "agent.toml/data"]), "serve", 1, &["agent.toml/data"]).await;
}

/// A hub on which `gone/*` is missing, and whose other files stop short of the length that they promise.
async fn broken_hub(uri: axum::http::Uri) -> axum::response::Response {
    if uri.path().contains("/gone/") {
        return StatusCode::NOT_FOUND.into_response();
    }
    let headers = [(header::CONTENT_LENGTH, "1000"), (header::ETAG, "\"1\""), ("x-repo-commit".parse().unwrap(), "1")];
    let start = futures_util::stream::iter([Ok::<_, std::io::Error>("{\"cut\":")]);
    (headers, axum::body::Body::from_stream(start)).into_response()
}

#[tokio::test]
async fn a_failed_or_half_finished_download_is_named_and_leaves_nothing_to_load() {
    let (vendors, hub) = (Vendors::start(Script::default()).await, AsyncListener::bind("127.0.0.1:0").await.unwrap());
    let endpoint = format!("http://{}", hub.local_addr().unwrap());
    tokio::spawn(axum::serve(hub, axum::Router::new().fallback(broken_hub)).into_future());
    let others = provider("llm", &vendors) + &provider("tts", &vendors);
    for model in ["gone/whisper", "cut/whisper"] {
        let antiphon = Antiphon::agent(&format!("name = \"agent\"\n[stt]\nmodel = \"{model}\"\n{others}"));
        let antiphon = antiphon.clone().env("HF_ENDPOINT", &endpoint).env("HF_HOME", antiphon.folder().join("hub"));
        // The second run would complain of a damaged file if the first had kept one.
        for _ in 0..2 {
            fails(&antiphon, "serve", 1, &["cannot download", model]).await;
        }
    }
}

#[tokio::test]
async fn malformed_sip_sdp_and_rtp_are_refused_or_counted_while_a_call_goes_on() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    let media = call.phone.media.unwrap();
    let nuisance = async {
        for (from, to, status) in [
            ("CSeq: 1 INVITE", "CSeq: one", 400),
            ("Content-Length: ", "Content-Length: 9", 400),
            ("m=audio ", "m=audio x", 400),
            ("RTP/AVP 0 101", "RTP/AVP 18 10", 488),
            ("application/sdp", "application/xml", 415),
            (" SIP/2.0\r\n", " SIP/3.0\r\n", 505),
        ] {
            let mut phone = server.phone("agent").await;
            let offer = phone.sdp(PCMU).replace(from, to);
            let invite = phone.compose("INVITE", &offer).replacen(from, to, usize::from(!from.starts_with("m=")));
            phone.send(invite).await;
            let response = phone.receive().await;
            assert!(response.contains(&format!(".0 {status} ")), "{to}: {response}");
        }
        let (stray, mut random) = (socket().await, fastrand::Rng::with_seed(2));
        for sequence in 0..20 {
            let noise: Vec<_> = [0].into_iter().chain((0..random.usize(..300)).map(|_| random.u8(..))).collect();
            let foreign = Rtp { sequence, payload: vec![0x10; 160], ..Rtp::default() }.bytes();
            for (datagram, address) in [(&noise, server.sip), (&noise, media), (&foreign, media)] {
                stray.send_to(datagram, address).await.unwrap();
            }
            tokio::time::sleep(crate::desk::ms(50)).await;
        }
    };
    let said = words();
    let (turn, ()) = tokio::join!(call.exchange(&said), nuisance);
    assert_eq!((&turn["agent_text"], words_in(&call.heard(), PITCH)), (&ANSWER.into(), 6));
    soon(async { while counted(&server, "rtp_packets_stranger").await < 20.0 {} }).await;
    assert_eq!(counted(&server, "rtp_packets_malformed").await, 20.0);
    assert_eq!(counted(&server, "sip_messages_malformed").await, 24.0);
    assert_eq!(number(&call.hang_up().await["media"]["packets_dropped"]), 40.0);
    assert_eq!((server.api.calls("").await.len(), server.stderr()), (1, String::new()));
}
