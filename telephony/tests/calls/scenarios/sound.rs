//! Offers, and the media that follows from them.

use std::time::Duration;

use antiphon_audio::{EndCause, LineEvent};
use antiphon_phone::{PCMU, to_mu_law, tone};

use super::script::{ECHO, Script, dead_port, sdp};
use super::{answer, hang_up, hear_echo};
use crate::agent::{Server, ending, hear, hear_tone, next, next_key};
use crate::renegotiation::next_hold;

#[tokio::test]
async fn s1_an_invite_with_no_sdp_gets_our_offer_and_the_ack_answers_it() {
    let script = Script::new().offer("INVITE", "", "", &["m=audio [0-9]+ RTP/AVP 111 9 0 8"]);
    let script = script.send("ACK", "", &sdp(ECHO, "8")).until_bye();
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    hear_echo(&mut line).await;
    assert_eq!(hang_up(run, line).await.codec, "PCMA");
}

#[tokio::test]
async fn s2_each_kind_of_hold_outlasts_the_media_timeout_and_is_resumed() {
    let mut server = Server::start().await;
    server.media.set_timeout(Duration::from_secs(2));
    let offer = sdp(ECHO, PCMU);
    let mut script = Script::new().invite("", &offer, &[]);
    for (hold, answered) in [
        (format!("{offer}a=sendonly\n"), "a=recvonly"),
        (format!("{offer}a=inactive\n"), "a=inactive"),
        (offer.replace("c=IN IP4 127.0.0.1", "c=IN IP4 0.0.0.0"), "a=recvonly"),
    ] {
        script = script.invite("", &hold, &[answered]).pause(2200).invite("", &offer, &["a=sendrecv"]);
    }
    let (run, mut line) = answer(&mut server, script.until_bye()).await;
    for held in [true, false].repeat(3) {
        assert_eq!(next_hold(&mut line).await, held);
    }
    hear_echo(&mut line).await;
    hang_up(run, line).await;
}

#[tokio::test]
async fn s3_media_follows_a_re_invite_or_an_update_to_another_port_and_codec() {
    let (mut server, (port, _dead)) = (Server::start().await, dead_port().await);
    let (first, moved, agreed) = (|| Script::new().invite("", &sdp(&port, PCMU), &[]), sdp(ECHO, "9"), ["G722/8000"]);
    for script in [first().invite("", &moved, &agreed), first().offer("UPDATE", "", &moved, &agreed)] {
        let (run, mut line) = answer(&mut server, script.until_bye()).await;
        hear_echo(&mut line).await;
        assert_eq!(hang_up(run, line).await.codec, "G722");
    }
}

#[tokio::test]
async fn s8_sound_from_a_port_that_the_sdp_does_not_name_is_heard_and_takes_ours_there() {
    let (port, (announced, _rtcp)) = dead_port().await;
    let script = Script::new().invite("", &sdp(&port, PCMU), &[]).play(&to_mu_law(&tone(8000, 100))).until_bye();
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    hear_tone(&mut line).await;
    let mut sent = async || next(&mut line, |event| matches!(event, LineEvent::Sent(_)).then_some(())).await;
    sent().await;
    let announced = announced.into_std().unwrap();
    while announced.recv(&mut [0; 200]).is_ok() {}
    for _ in 0..25 {
        sent().await;
    }
    assert!(announced.recv(&mut [0; 200]).is_err());
    hang_up(run, line).await;
}

#[tokio::test]
async fn s10_when_packets_stop_silence_is_heard() {
    let (port, _dead) = dead_port().await;
    let script = Script::new().invite("", &sdp(&port, PCMU), &[]).play(&to_mu_law(&tone(8000, 25))).until_bye();
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    hear(&mut line).await;
    let mut silence = Duration::ZERO;
    next(&mut line, |event| {
        let LineEvent::Heard(heard) = event else { return None };
        let is_silent = heard.sequence.is_none() && !heard.concealed && heard.frame.samples().iter().all(|&s| s == 0);
        silence = if is_silent { silence + heard.frame.duration() } else { Duration::ZERO };
        (silence >= Duration::from_secs(1)).then_some(())
    })
    .await;
    hang_up(run, line).await;
}

#[tokio::test]
async fn s11_keys_come_by_info_and_as_events_with_repeated_ends() {
    let mut script = Script::new().invite("", &sdp(ECHO, PCMU), &[]);
    for key in "1123#".chars() {
        let body = format!("Signal={key}\nDuration=160\n");
        script = script.send("INFO", "Content-Type: application/dtmf-relay\n", &body).expect("200", &[]);
    }
    let (run, mut line) = answer(&mut Server::start().await, script.until_bye()).await;
    for key in "1123#".chars() {
        assert_eq!(next_key(&mut line).await, key);
    }
    line.send_keys("1123#D");
    for key in "1123#D".chars() {
        assert_eq!(next_key(&mut line).await, key);
    }
    hang_up(run, line).await;
}

#[tokio::test]
async fn s12_opus_g722_and_keys_work_on_unusual_payload_types() {
    let mut server = Server::start().await;
    for (formats, codec) in [
        ("123 99\na=rtpmap:123 opus/48000/2\na=rtpmap:99 telephone-event/48000\na=ptime:60", "opus"),
        ("9 127\na=rtpmap:127 telephone-event/8000\na=ptime:10", "G722"),
        ("100 96\na=rtpmap:100 g722/8000/1\na=rtpmap:96 telephone-event/8000", "G722"),
    ] {
        let agreed = format!("RTP/AVP {}", formats.lines().next().unwrap());
        let (run, mut line) =
            answer(&mut server, Script::new().invite("", &sdp(ECHO, formats), &[&agreed]).until_bye()).await;
        assert_eq!(hear_echo(&mut line).await, 16_000);
        line.send_keys("5");
        assert_eq!(next_key(&mut line).await, '5');
        assert_eq!(hang_up(run, line).await.codec, codec);
    }
}

#[tokio::test]
async fn s14_a_far_end_that_goes_without_bye_is_timed_out() {
    let mut server = Server::start().await;
    server.media.set_timeout(Duration::from_secs(2));
    let (run, mut line) = answer(&mut server, Script::new().invite("", &sdp(ECHO, PCMU), &[]).pause(500)).await;
    run.passes().await;
    assert_eq!(ending(&mut line).await.cause, EndCause::MediaTimeout);
}
