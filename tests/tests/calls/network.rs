//! Whole turns over lines that misbehave. `telephony/tests` looks at the same faults packet by packet.

use antiphon_tests::harness::phone::{PCMU, Rtp, header, mu_law, status};
use antiphon_tests::harness::{Call, speech};

use crate::desk::{ANSWER, PITCH, QUESTION, desk, ms, number, text, words, words_in};

/// Says something, which must make one turn that is answered in full.
async fn is_answered(call: &mut Call, said: &[i16]) {
    let earlier = call.record().await["turns"].as_array().unwrap().len();
    let turn = call.exchange(said).await;
    assert_eq!(call.record().await["turns"].as_array().unwrap().len(), earlier + 1);
    assert!(text(&turn["caller_text"]).starts_with(QUESTION) && turn["agent_text"] == ANSWER, "{turn:#}");
    assert_eq!(words_in(&call.heard(), PITCH), 6);
}

#[tokio::test]
async fn s6_a_cancel_hard_on_the_invite_ends_the_call_whichever_wins() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--max-calls", "1"]).serve().await;
    for wait in [0, 0, 1, 50] {
        let mut phone = server.phone("agent").await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        if wait > 0 {
            tokio::time::sleep(ms(wait)).await;
        }
        phone.request("CANCEL", "").await;
        let mut response = phone.response().await;
        while !header(&response, "CSeq").ends_with("INVITE") {
            response = phone.response().await;
        }
        match status(&response) {
            Some(487) => phone.request("ACK", "").await,
            Some(200) => {
                phone.ack("").await;
                phone.request("BYE", "").await;
                phone.expect(200).await;
            }
            _ => panic!("{response}"),
        }
        let query = format!("sip_call_id={}", phone.call_id);
        let record = server.api.until(&query, |record| !record["ended_at"].is_null()).await;
        assert_eq!(record["end_cause"], "caller_hung_up");
    }
    is_answered(&mut server.dial("agent").await, &words()).await;
    assert_eq!(server.api.calls("").await.len(), 5);
}

#[tokio::test]
async fn s8_a_caller_behind_nat_hears_the_reply() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    is_answered(&mut server.dial_behind_nat("agent").await, &words()).await;
}

#[tokio::test]
async fn s9_the_caller_is_heard_through_a_wrap_and_a_new_source() {
    let (vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    for (ssrc, sequence, timestamp) in [(1, u16::MAX - 20, u32::MAX - 5000), (2, 30_000, 7)] {
        let mut next = Rtp { ssrc, sequence, timestamp, ..Rtp::default() };
        call.send_through(move |packet| {
            (next.sequence, next.timestamp) = (next.sequence.wrapping_add(1), next.timestamp.wrapping_add(160));
            vec![Rtp { payload: packet.payload, ..next }]
        });
        let before = vendors.seen().stt_audio;
        is_answered(&mut call, &words()).await;
        assert!(vendors.seen().stt_audio - before > ms(1000));
    }
    assert!(call.is_unbroken());
    assert_eq!(call.hang_up().await["media"]["packets_lost"], 0);
}

#[tokio::test]
async fn s10_a_turn_ends_though_the_far_end_sends_nothing_in_silence_or_only_comfort_noise() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    for comfort_noise in [false, true] {
        let mut call = server.dial("agent").await;
        let (mut next, mut talking) = (None, false);
        call.send_through(move |packet| {
            let next = next.get_or_insert(packet.sequence);
            let was_talking = std::mem::replace(&mut talking, packet.payload.iter().any(|&code| mu_law(code) != 0));
            let packet = match talking {
                true => Rtp { marker: !was_talking, ..packet },
                false if was_talking && comfort_noise => Rtp { payload_type: 13, payload: vec![70], ..packet },
                false => return vec![],
            };
            vec![Rtp { sequence: std::mem::replace(next, *next + 1), ..packet }]
        });
        for _ in 0..2 {
            is_answered(&mut call, &words()).await;
        }
        assert_eq!(call.hang_up().await["media"]["packets_lost"], 0);
    }
}

#[tokio::test]
async fn s13_loss_reordering_and_jitter_leave_one_turn_and_an_unbroken_reply() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    let (mut random, mut in_flight, mut tick) = (fastrand::Rng::with_seed(13), Vec::new(), 0);
    call.send_through(move |packet| {
        tick += 1;
        if tick % 20 != 0 {
            in_flight.push((tick + random.u32(0..=3), packet));
        }
        in_flight.extract_if(.., |(due, _)| *due == tick).map(|(_, packet)| packet).collect()
    });
    is_answered(&mut call, &speech::recording("conf-onlyperson")).await;
    assert!(call.is_unbroken());
    let media = &call.hang_up().await["media"];
    assert!(number(&media["packets_lost"]) >= 10.0 && number(&media["jitter_ms"]) > 5.0, "{media:#}");
}

#[tokio::test]
async fn s14_a_caller_who_vanishes_is_timed_out_and_the_line_is_freed() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--max-calls", "1"]).serve().await;
    let call = server.dial("agent").await;
    call.send_through(|_| vec![]);
    assert_eq!(call.until(|record| !record["ended_at"].is_null()).await["end_cause"], "media_timeout");
    server.dial("agent").await;
}
