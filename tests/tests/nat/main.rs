//! Calls from baresip through the kernel's own NAT, in network namespaces.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the calls' tests use the rest")]
#[path = "../calls/desk.rs"]
mod desk;
mod network;

use antiphon_tests::harness::{Baresip, Softphone};
use serde_json::Value;

use self::desk::{ANSWER, PITCH, QUESTION, desk, ms, number, text, words};
use self::network::{CALLER, Network, RTP_PORTS, SERVER, SERVER_PUBLIC, SIP_PORT, is_inside};

/// Holds a call in which each side hears the other, and gives the record's figures of its media.
async fn converse(server_is_behind_nat: bool, caller_is_behind_nat: bool, codec: &str, encrypted: bool) -> Value {
    let network = Network::new(server_is_behind_nat, caller_is_behind_nat);
    let (_vendors, mut antiphon) = desk("").await;
    antiphon = antiphon.args(["--sip", &format!("{SERVER}:{SIP_PORT}")]);
    antiphon = antiphon.args(["--sip-allow", if caller_is_behind_nat { "203.0.113.2" } else { CALLER }]);
    if server_is_behind_nat {
        antiphon = antiphon.args(["--public-address", SERVER_PUBLIC, "--rtp-ports", RTP_PORTS]);
    }
    let server = antiphon.env("RUST_LOG", if encrypted { "trace" } else { "warn" }).serve().await;

    let uri = format!("sip:agent@{}:{SIP_PORT}", if server_is_behind_nat { SERVER_PUBLIC } else { SERVER });
    let softphone = Softphone { codec, encrypted, address: CALLER, launcher: &network.at_caller() };
    let phone = Baresip::dial_from(softphone, &uri, &words());
    let live = server.api.until("live=true", |record| record["turns"][0]["finished"] == true).await;
    // baresip reports every five seconds, and the figures reach the record only when the call ends.
    tokio::time::sleep(ms(8000)).await;
    let heard = phone.hang_up().await;
    let record = server.api.until(&format!("q={}", text(&live["id"])), |record| !record["ended_at"].is_null()).await;

    let (turn, media) = (&record["turns"][0], &record["media"]);
    assert_eq!((text(&turn["caller_text"]), text(&turn["agent_text"])), (QUESTION, ANSWER));
    assert!(heard.at_pitch(PITCH) > ms(700), "{:?}", heard.at_pitch(PITCH));
    assert_eq!((text(&record["end_cause"]), text(&media["codec"])), ("caller_hung_up", codec));
    assert_eq!(media["encryption"].is_string(), encrypted, "{media:#}");
    assert!(media["far_loss"].is_number() && media["far_jitter_ms"].is_number(), "{media:#}");
    let told = [server.stdout(), server.stderr(), record.to_string()].concat();
    assert!(!told.contains("inline:"), "a key was given away");
    media.clone()
}

#[tokio::test]
async fn s8_a_caller_behind_nat_hears_and_is_heard() {
    if is_inside() {
        converse(false, true, "PCMU", false).await;
    }
}

#[tokio::test]
async fn a_server_behind_nat_is_reached_by_its_public_address_and_range_of_ports() {
    if is_inside() {
        let media = converse(true, false, "opus", false).await;
        assert!(number(&media["round_trip_ms"]) >= 0.0);
    }
}

#[tokio::test]
async fn with_both_behind_nat_g722_goes_both_ways_over_srtp_and_no_key_is_logged() {
    if is_inside() {
        converse(true, true, "G722", true).await;
    }
}
