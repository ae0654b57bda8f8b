//! Offers that make no call, and sites that may not make one. `web-demo/tests` calls from a real browser.

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::Server;
use reqwest::{Method, RequestBuilder};

use crate::desk::{desk, text};

/// A sound offer with no candidates, from a peer that does not exist.
fn offer() -> String {
    let fingerprint = ["5A"; 32].join(":");
    format!(
        "v=0\r\no=- 1 2 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\na=group:BUNDLE 0\r\n\
         m=audio 9 UDP/TLS/RTP/SAVPF 111\r\nc=IN IP4 0.0.0.0\r\na=mid:0\r\n\
         a=ice-ufrag:abcd\r\na=ice-pwd:abcdefghijklmnopqrstuvwx\r\na=fingerprint:sha-256 {fingerprint}\r\n\
         a=setup:actpass\r\na=sendrecv\r\na=rtcp-mux\r\na=rtpmap:111 opus/48000/2\r\n"
    )
}

fn post(server: &Server, agent: &str, offer: impl Into<reqwest::Body>) -> RequestBuilder {
    let url = server.api.url(&format!("/whip/{agent}"));
    server.api.client.post(url).header("content-type", "application/sdp").body(offer)
}

async fn is_refused(request: RequestBuilder, status: u16, cause: &str) {
    let response = request.send().await.unwrap();
    let (found, problem) = (response.status(), response.text().await.unwrap());
    assert!(found == status && problem.contains(cause), "{found} {problem}, not {status} {cause}");
}

#[tokio::test]
async fn a_bad_offer_is_refused_with_its_cause() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let as_json = server.api.client.post(server.api.url("/whip/agent")).json(&offer());
    for (request, status, cause) in [
        (post(&server, "agent", ""), 400, "v=0"),
        (post(&server, "agent", "rubbish"), 400, "v=0"),
        (post(&server, "agent", vec![0xFF, 0xFE]), 400, "UTF-8"),
        (post(&server, "agent", offer().replace("a=fingerprint", "a=other")), 400, "fingerprint"),
        (post(&server, "agent", offer().replace("opus/48000/2", "PCMU/8000")), 400, "no Opus"),
        (post(&server, "agent", "a".repeat(70_000)), 413, "64 KiB"),
        (post(&server, "nobody", offer()), 404, "no agent"),
        (as_json, 415, "application/sdp"),
    ] {
        is_refused(request, status, cause).await;
    }
    assert!(server.api.calls("").await.is_empty());
}

#[tokio::test]
async fn a_browser_that_is_turned_away_is_told_the_fallback_number() {
    let (_vendors, antiphon) = desk("max_calls = 1\nfallback.number = '+1 555 555 0100'").await;
    let server = antiphon.serve().await;
    let _call = server.dial("agent").await;
    is_refused(post(&server, "agent", offer()), 503, "all lines are busy; please call +15555550100").await;
}

#[tokio::test]
async fn an_offer_that_never_connects_is_freed_when_it_is_deleted_and_else_in_time() {
    let ((_vendors, antiphon), collector) = (desk("").await, Collector::start().await);
    let server = antiphon.envs(collector.environment(Protocol::Http)).args(["--max-calls", "1"]).serve().await;
    let upstream = "4bf92f3577b34da6a3ce929d0e0e4736";
    for deleted in [true, false] {
        let request =
            post(&server, "agent", offer()).header("traceparent", format!("00-{upstream}-00f067aa0ba902b7-01"));
        let answer = request.send().await.unwrap();
        assert_eq!(answer.status(), 201);
        let location = answer.headers()["location"].to_str().unwrap();
        if deleted {
            assert_eq!(server.api.client.delete(server.api.url(location)).send().await.unwrap().status(), 200);
        } else {
            is_refused(post(&server, "agent", offer()), 503, "busy").await;
        }
        let query = format!("q={}", location.rsplit('/').next().unwrap());
        let record = server.api.until(&query, |record| !record["ended_at"].is_null()).await;
        assert_eq!([&record["transport"], &record["end_cause"]], ["webrtc", "never_connected"]);
        assert_eq!(collector.call(text(&record["id"])).await.one("call").trace_id(), upstream);
    }
    server.dial("agent").await;
}

#[tokio::test]
async fn another_site_can_neither_call_nor_read_unless_it_is_allowed() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--allow-origin", "https://shop.test"]).serve().await;
    let api = &server.api;
    let preflight = || api.client.request(Method::OPTIONS, api.url("/whip/agent"));
    for origin in ["https://other.test", "http://shop.test", "https://shop.test.other.test", "null"] {
        let reads = ["/api/calls", "/api/events", "/api/stats", "/metrics"].map(|path| api.request(path));
        for request in reads.into_iter().chain([preflight(), post(&server, "agent", offer())]) {
            is_refused(request.header("origin", origin), 403, "--allow-origin").await;
        }
    }
    // A site whose own name has been pointed at this server.
    is_refused(api.request("/api/calls").header("host", "other.test"), 403, "other.test").await;
    assert!(api.calls("").await.is_empty());

    for origin in ["https://shop.test".to_owned(), api.url("")] {
        for (request, status) in [(preflight(), 204), (post(&server, "agent", offer()), 201)] {
            let response = request.header("origin", &origin).send().await.unwrap();
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()["access-control-allow-origin"], origin);
        }
    }
}
