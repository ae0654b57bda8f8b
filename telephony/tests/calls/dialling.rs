//! Calls that are placed with no listener.

use std::time::Duration;

use antiphon_audio::EndCause;
use antiphon_phone::{header, sdp};
use antiphon_telephony::{Dial, DialError, Media, SipTarget};

use crate::agent::{Server, ending, hear_tone, play_tone};
use crate::carrier::Carrier;

fn dial(target: &str) -> Dial {
    let (user, password) = ("ann".into(), Some("secret".into()));
    Dial { target: target.parse().unwrap(), user, password, patience: Duration::from_secs(40) }
}

#[tokio::test]
async fn sound_goes_both_ways_and_either_end_may_hang_up() {
    for (parameters, we_hang_up) in [("", true), ("", false), (";transport=tcp", true), (";transport=tcp", false)] {
        let (mut server, media) = (Server::start().await, Media::start());
        let dial = dial(&format!("sip:desk@{}{parameters}", server.listener.local_addr()));
        let (placed, mut theirs) =
            tokio::join!(dial.call(&media), async { server.accept().await.answer().await.unwrap() });
        let (_, mut ours) = placed.unwrap();
        play_tone(&ours, 1, 500);
        play_tone(&theirs, 1, 500);
        assert_eq!((hear_tone(&mut ours).await, hear_tone(&mut theirs).await), (8_000, 8_000));
        let (first, other) = if we_hang_up { (&ours, &mut theirs) } else { (&theirs, &mut ours) };
        first.hang_up();
        assert_eq!(ending(other).await.cause, EndCause::CallerHungUp);
    }
}

#[tokio::test]
async fn a_challenge_is_answered_and_a_refusal_is_named() {
    let (mut far_end, media) = (Carrier::start().await, Media::start());
    let dial = dial(&format!("sip:{}", far_end.address));
    let (placed, signed) = tokio::join!(dial.call(&media), async {
        far_end.serve("INVITE", "401 Who\r\nWWW-Authenticate: Digest realm=\"pbx\", nonce=\"1\"").await;
        far_end.serve("INVITE", "486 Busy Here").await
    });
    assert!(header(&signed, "Authorization").contains("username=\"ann\"") && !signed.contains("secret"));
    assert!(matches!(placed, Err(DialError::Busy(486))));
}

#[tokio::test]
async fn an_answer_in_a_codec_that_was_not_offered_is_hung_up_on() {
    let (mut far_end, media) = (Carrier::start().await, Media::start());
    let dial = dial(&format!("sip:{}", far_end.address));
    let (placed, _) = tokio::join!(dial.call(&media), async {
        let invite = far_end.expect("INVITE").await;
        far_end.respond(&invite, "200 OK", &sdp(far_end.address.port(), "18")).await;
        far_end.serve("BYE", "200 OK").await
    });
    assert!(matches!(placed, Err(DialError::BadAnswer(_))));
}

#[test]
fn only_a_plain_sip_address_is_a_target() {
    for good in ["sip:127.0.0.1", "sips:a@localhost", "sip:a@localhost:5070", "sip:+15550100@[::1]:5060;transport=tcp"]
    {
        assert!(good.parse::<SipTarget>().is_ok(), "{good}");
    }
    for bad in
        ["", "sip:", "localhost", "tel:5550100", "sip:a:b@localhost", "sip:a@localhost:99999", "sip:a\r\nb@localhost"]
    {
        assert!(bad.parse::<SipTarget>().is_err(), "{bad}");
    }
}
