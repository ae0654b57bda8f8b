//! Calls that we place.

use std::net::SocketAddr;
use std::time::Duration;

use antiphon_audio::EndCause;
use antiphon_phone::{header, sdp, socket, soon};
use antiphon_telephony::{Dial, DialError, Media, SipTarget};
use tokio::net::UdpSocket;

use crate::agent::{Server, ending, hear_tone, play_tone};

fn dial(target: &str) -> Dial {
    let (user, password) = ("ann".into(), Some("secret".into()));
    Dial { target: target.parse().unwrap(), user, password, patience: Duration::from_secs(40) }
}

/// The next request with this method that is no repeat of `earlier`.
async fn request(far_end: &UdpSocket, method: &str, earlier: &str) -> (String, SocketAddr) {
    let mut bytes = [0; 4096];
    loop {
        let (length, source) = soon(far_end.recv_from(&mut bytes)).await.unwrap();
        let message = String::from_utf8_lossy(&bytes[..length]).into_owned();
        if message.starts_with(method) && message != earlier {
            return (message, source);
        }
    }
}

async fn respond(far_end: &UdpSocket, (request, source): &(String, SocketAddr), status: &str, body: &str) {
    let echoed =
        ["Via", "From", "Call-ID", "CSeq"].map(|name| format!("{name}: {}\r\n", header(request, name))).concat();
    let (to, us, length) = (header(request, "To"), far_end.local_addr().unwrap(), body.len());
    let rest = format!("To: {to};tag=1\r\nContact: <sip:{us}>\r\nContent-Length: {length}\r\n\r\n{body}");
    far_end.send_to(format!("SIP/2.0 {status}\r\n{echoed}{rest}").as_bytes(), source).await.unwrap();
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
    let (far_end, media) = (socket().await, Media::start());
    let dial = dial(&format!("sip:{}", far_end.local_addr().unwrap()));
    let (placed, ()) = tokio::join!(dial.call(&media), async {
        let first = request(&far_end, "INVITE", "").await;
        respond(&far_end, &first, "401 Who\r\nWWW-Authenticate: Digest realm=\"pbx\", nonce=\"1\"", "").await;
        let second = request(&far_end, "INVITE", &first.0).await;
        assert!(header(&second.0, "Authorization").contains("username=\"ann\"") && !second.0.contains("secret"));
        respond(&far_end, &second, "486 Busy Here", "").await;
    });
    assert!(matches!(placed, Err(DialError::Refused(status)) if status.starts_with("486")));
}

#[tokio::test]
async fn an_answer_in_a_codec_that_was_not_offered_is_hung_up_on() {
    let (far_end, media) = (socket().await, Media::start());
    let dial = dial(&format!("sip:{}", far_end.local_addr().unwrap()));
    let (placed, _) = tokio::join!(dial.call(&media), async {
        let answer = sdp(far_end.local_addr().unwrap().port(), "18");
        respond(&far_end, &request(&far_end, "INVITE", "").await, "200 OK", &answer).await;
        request(&far_end, "BYE", "").await
    });
    assert!(matches!(placed, Err(DialError::BadAnswer(_))));
}

#[test]
fn only_a_plain_sip_address_is_a_target() {
    for good in ["sip:127.0.0.1", "sip:a@localhost:5070", "sip:+15550100@[::1]:5060;transport=tcp"] {
        assert!(good.parse::<SipTarget>().is_ok(), "{good}");
    }
    for bad in
        ["", "sip:", "localhost", "tel:5550100", "sips:a@localhost", "sip:a@localhost:99999", "sip:a\r\nb@localhost"]
    {
        assert!(bad.parse::<SipTarget>().is_err(), "{bad}");
    }
}
