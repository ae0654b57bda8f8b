//! Malformed SIP, SDP and RTP get the right error or are counted, and other calls do not notice.

use antiphon_phone::{Link, OPUS, PCMU, Phone, Rtp, eventually, header, soon, status};
use antiphon_telephony::Refusal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::agent::{Server, hear_tone, play_tone};

pub fn mutate(random: &mut fastrand::Rng, original: &[u8]) -> Vec<u8> {
    let splinters =
        ["\r\n", "\r\n\r\n", " ", ";", ":", "<", ">", "\"", "%", "[", ",", "=", "é", "-1", "99999999999999999999"];
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = (at + random.usize(..12)).min(bytes.len());
        match random.u8(..9) {
            0..=2 => drop(bytes.splice(at..end, random.choice(splinters).unwrap().bytes())),
            3 | 4 => drop(bytes.drain(at..end)),
            5..=7 => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
            _ => bytes.truncate(at),
        }
    }
    bytes
}

#[tokio::test]
async fn each_fault_gets_its_own_status() {
    let server = Server::start().await;
    let mut phone = server.phone().await;
    let padding = format!("Subject: {}\r\nMax-F", "x".repeat(17_000));
    let faults = [
        ("SIP/2.0\r\n", "SIP/3.0\r\n", 505),
        (" SIP/2.0\r\n", "\r\n", 400),
        ("INVITE sip:", "INVITE http:", 416),
        ("From: ", "From: \"", 400),
        ("Call-ID", "Call-ID: again\r\nCall-ID", 400),
        ("Contact: <", "Contact: <>", 400),
        (" INVITE\r\n", " BYE\r\n", 400),
        ("Content-Length: ", "Content-Length: 1", 400),
        ("Content-Length: ", "Content-Length: -", 400),
        ("Max-F", &padding, 513),
        ("Max-F", "Require: 100rel\r\nMax-F", 420),
        ("application/sdp", "text/plain", 415),
        ("v=0", "x=0", 400),
        ("c=IN", "b=IN", 400),
        ("m=audio ", "m=audio x", 400),
    ];
    for (from, to, code) in faults {
        phone.request_but("INVITE", &phone.sdp(PCMU), from, to).await;
        phone.expect(code).await;
    }
    let malformed = faults.iter().filter(|(_, _, code)| matches!(code, 400 | 505 | 513)).count();
    assert_eq!(server.media.counters().malformed_sip, malformed as u64);
}

#[tokio::test]
async fn tcp_messages_may_be_split_or_joined_and_a_ping_gets_its_pong() {
    let server = Server::start().await;
    let mut phone = Phone::tcp(server.listener.local_addr()).await;
    let two = phone.compose("OPTIONS", "body") + &phone.compose("OPTIONS", "");
    for piece in two.as_bytes().chunks(37) {
        phone.send(piece).await;
        tokio::task::yield_now().await;
    }
    for cseq in ["1 OPTIONS", "2 OPTIONS"] {
        assert_eq!(header(&phone.receive().await, "CSeq"), cseq);
    }
    phone.send("\r\n\r\n").await;
    let Link::Tcp(stream) = &mut phone.link else { unreachable!() };
    assert_eq!(soon(stream.read_u16()).await.unwrap(), 0x0D0A);

    phone.request_but("INVITE", "", "Length: 0", "Length: 18446744073709551615").await;
    phone.expect(513).await;
    let Link::Tcp(stream) = &mut phone.link else { unreachable!() };
    assert!(soon(stream.read_u8()).await.is_err());
}

#[tokio::test]
async fn mutated_sip_and_sdp_leave_a_live_call_and_the_listener_unharmed() {
    let mut server = Server::start().await;
    let (mut live, mut line) = server.call().await;
    let (mut faulty, mut sound) = (server.phone().await, server.phone().await);
    let (address, mut random) = (server.listener.local_addr(), fastrand::Rng::with_seed(1));
    let sending = async {
        for round in 0..1500 {
            let (method, sdp) = (["INVITE", "INVITE", "BYE", "CANCEL", "ACK"][round % 5], faulty.sdp(OPUS));
            let message = match round % 10 {
                0 => {
                    faulty.compose(method, &String::from_utf8_lossy(&mutate(&mut random, sdp.as_bytes()))).into_bytes()
                }
                _ => mutate(&mut random, faulty.compose(method, &sdp).as_bytes()),
            };
            if round % 7 == 0 {
                TcpStream::connect(address).await.unwrap().write_all(&message).await.unwrap();
            }
            faulty.send(message).await;
            if round % 20 == 0 {
                sound.request("OPTIONS", "").await;
                assert_eq!(status(&sound.receive().await), Some(200));
            }
        }
    };
    // Nothing is answered, so no RTP goes to an address that a mutation made up.
    let refusing = async {
        while let Some(call) = server.listener.accept().await {
            call.reject(Refusal::NotFound).await;
        }
    };
    let draining = async { while line.events.recv().await.is_some() {} };
    tokio::select! {
        () = sending => {}
        () = refusing => panic!("the listener stopped"),
        () = draining => panic!("the live call ended"),
    }
    assert!(server.media.counters().malformed_sip > 500);
    live.speak_tone(0).await;
    hear_tone(&mut line).await;
    live.request("BYE", "").await;
    live.expect(200).await;
}

#[tokio::test]
async fn mutated_rtp_is_counted_and_the_call_carries_on() {
    let mut server = Server::start().await;
    let mut random = fastrand::Rng::with_seed(2);
    for (formats, payload_type) in [(PCMU, 0), (OPUS, 97)] {
        let mut phone = server.phone().await;
        let offer = phone.sdp(formats);
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        let before = server.media.counters().malformed_rtp;
        for sequence in 0..1000 {
            let payload = (0..random.usize(..30)).map(|_| random.u8(..)).collect();
            let payload_type = random.choice([payload_type, payload_type, 101, 13]).unwrap();
            let mut bytes =
                Rtp { payload_type, sequence, timestamp: u32::from(sequence) * 160, payload, ..Rtp::default() }.bytes();
            bytes[0] |= random.choice([0, 0, 0x10, 0x20, 0x33]).unwrap();
            phone.send_rtp(&mutate(&mut random, &bytes)).await;
            tokio::task::yield_now().await;
            while line.events.try_recv().is_ok() {}
        }
        eventually(|| server.media.counters().malformed_rtp > before + 200).await;
        phone.speak_tone(payload_type).await;
        hear_tone(&mut line).await;
        play_tone(&line, 1, 10);
        phone.hear_tone(payload_type).await;
    }
}
