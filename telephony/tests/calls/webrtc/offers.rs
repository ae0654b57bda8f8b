//! Offers, good and bad.

use std::time::Duration;

use antiphon_audio::EndCause;
use antiphon_phone::{eventually, soon};
use antiphon_telephony::{Media, OfferError, WebRtcListener};
use rtc::shared::TransportProtocol::UDP;

use super::Server;
use super::media::sound_goes_both_ways;
use crate::agent::ending;

fn without(offer: &str, start: &str) -> String {
    assert!(offer.contains(start), "{start}");
    offer.split_inclusive('\n').filter(|line| !line.starts_with(start)).collect()
}

#[tokio::test]
async fn the_answer_is_ice_lite_opus_with_fec_at_the_public_address() {
    let public = Some([127, 0, 0, 7].into());
    let listener = WebRtcListener::bind(([127, 0, 0, 1], 0).into(), public, &Media::start()).await.unwrap();
    let answer = listener.answer(&Server::start().await.offerer().await.offer).await.unwrap().sdp;
    for part in ["a=ice-lite", "a=rtpmap:109 opus/48000/2", "useinbandfec=1", " udp ", "tcptype passive"] {
        assert!(answer.contains(part), "{part}: {answer}");
    }
    let address = format!(" 127.0.0.7 {} typ host", listener.local_addr().port());
    assert!(answer.lines().filter(|line| line.starts_with("a=candidate")).all(|line| line.contains(&address)));
}

#[tokio::test]
async fn b3_an_offer_connects_with_only_mdns_candidates_or_none_and_with_any_line_ends() {
    let server = Server::start().await;
    let changes: [fn(&str) -> String; 3] = [
        |offer| offer.replace("2113937151 127.0.0.1", "2113937151 1f4712db-ea17-4bcf-a596-105139dfd8bf.local"),
        |offer| without(offer, "a=candidate"),
        |offer| format!("\u{feff}{}", offer.replace("\r\n", "\n").trim_end()),
    ];
    for change in changes {
        let mut offerer = server.offerer().await;
        let changed = change(&offerer.offer);
        assert_ne!(std::mem::replace(&mut offerer.offer, changed), offerer.offer);
        let (mut browser, mut line, _) = server.connect(offerer).await;
        sound_goes_both_ways(&mut browser, &mut line).await;
    }
}

#[tokio::test]
async fn a_bad_offer_is_refused_with_its_cause() {
    let server = Server::start().await;
    let good = server.offerer().await.offer;
    for (offer, cause) in [
        (String::new(), "v=0"),
        (format!(r#"{{"type":"offer","sdp":{good:?}}}"#), "v=0"),
        ("v=0\r\nrubbish".into(), "not a valid"),
        (without(&good, "a=fingerprint"), "fingerprint"),
        (without(&good, "a=ice-ufrag"), "ufrag"),
        (without(&good, "a=ice-pwd"), "pwd"),
        (good.replace("opus/48000/2", "PCMU/8000"), "no Opus"),
        (good.replace("a=sendrecv", "a=sendonly"), "no Opus"),
        (good.clone() + &"m=video 9 UDP/TLS/RTP/SAVPF 96\r\n".repeat(15), "over 16"),
        (good.clone() + &"a=padding\r\n".repeat(6000), "larger than 64 KiB"),
    ] {
        let error = server.listener.answer(&offer).await.err().expect(cause).to_string();
        assert!(error.contains(cause) && error.lines().count() == 1, "{cause}: {error}");
    }
}

#[tokio::test]
async fn a_damaged_offer_is_answered_or_refused_and_never_panics() {
    let (server, mut random) = (Server::start().await, fastrand::Rng::with_seed(5));
    let good = server.offerer().await.offer;
    let mut refused = 0;
    for _ in 0..400 {
        let mut lines: Vec<_> = good.lines().map(String::from).collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
            let cut = lines[at].floor_char_boundary(random.usize(..=lines[at].len()));
            match random.u8(..4) {
                0 => lines[at].truncate(cut),
                1 => lines[at] = lines[other].clone(),
                2 => lines[at].insert_str(cut, random.choice([" ", ":", "é", "/", "99999999999", "-"]).unwrap()),
                _ => lines.swap(at, other),
            }
        }
        let offer = lines.join("\r\n");
        if let Err(error) = server.listener.answer(&offer).await {
            assert_ne!(error, OfferError::Malformed("it could not be read".into()), "{offer}");
            refused += 1;
        }
    }
    assert!((50..390).contains(&refused), "{refused}");
}

#[tokio::test]
async fn an_offer_that_never_connects_is_freed_at_the_timeout_or_when_nobody_waits() {
    let server = Server::start().await;
    let offer = server.offerer().await.offer;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    server.media.set_timeout(Duration::from_millis(200));
    assert!(soon(server.listener.answer(&offer).await.unwrap().connected).await.is_none());

    server.media.set_timeout(Duration::from_secs(3600));
    let mut waiting = Vec::new();
    for _ in 0..256 {
        waiting.push(server.listener.answer(&offer).await.unwrap());
    }
    assert_eq!(server.listener.answer(&offer).await.err(), Some(OfferError::Busy));
    drop(waiting);
    eventually(|| tasks() == before).await;
    server.call(UDP).await;
}

#[tokio::test]
async fn closing_the_listener_ends_its_calls_and_refuses_offers() {
    let server = Server::start().await;
    let (_browser, mut line, _) = server.call(UDP).await;
    soon(server.listener.close(Duration::from_secs(3600))).await;
    assert_eq!(ending(&mut line).await.cause, EndCause::AgentHungUp);
    assert_eq!(server.listener.answer(&server.offerer().await.offer).await.err(), Some(OfferError::Busy));
}
