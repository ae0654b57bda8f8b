//! Which addresses and ports the audio uses.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use antiphon_phone::{PCMU, Phone, eventually, free_ports};
use antiphon_telephony::PortRange;

use crate::agent::{Server, ending, hear_tone, play_tone};

#[test]
fn a_range_of_ports_is_read_or_refused_with_the_reason() {
    let calls = |text: &str| text.parse().map(PortRange::calls);
    assert_eq!(["10000-20000", "10001-10003", " 65534 : 65535"].map(calls), [Ok(5000), Ok(1), Ok(1)]);
    for (text, reason) in [
        ("10000", "such as"),
        ("80-90", "from 1024"),
        ("10000-70000", "to 65535"),
        ("20000-10000", "comes first"),
        ("10001-10002", "no room"),
        ("65535-65535", "no room"),
    ] {
        assert!(calls(text).unwrap_err().contains(reason), "{text}");
    }
}

#[tokio::test]
async fn calls_keep_to_the_range_and_one_too_many_gets_503_until_a_port_is_free() {
    let (mut server, first) = (Server::start().await, free_ports());
    let range = format!("{first}-{}", first + 3);
    server.media.set_ports(range.parse().unwrap());
    let ((one, mut line), (two, _line)) = (server.call().await, server.call().await);
    assert_eq!([&one, &two].map(|phone| phone.media.unwrap().port()), [first, first + 2]);

    let mut third = server.phone().await;
    third.request("INVITE", &third.sdp(PCMU)).await;
    let error = server.accept().await.answer().await.err().unwrap().to_string();
    assert!(error.contains(&range), "{error}");
    third.expect(503).await;

    line.hang_up();
    ending(&mut line).await;
    eventually(|| UdpSocket::bind(one.media.unwrap()).is_ok()).await;
    assert_eq!(server.call().await.0.media, one.media);
}

async fn call_over_ipv6(offer: impl Fn(&Phone) -> String) {
    let mut server = Server::with(|config| config.address = (Ipv6Addr::LOCALHOST, 0).into()).await;
    let mut phone = server.phone().await;
    let offer = offer(&phone);
    let (mut line, answer) = server.connect(&mut phone, &offer).await;
    assert!(answer.contains("c=IN IP6 ::1\r\n"), "{answer}");
    phone.speak_tone(0).await;
    hear_tone(&mut line).await;
    play_tone(&line, 1, 10);
    phone.hear_tone(0).await;
}

#[tokio::test]
async fn sound_goes_both_ways_over_ipv6() {
    call_over_ipv6(|phone| phone.sdp(PCMU)).await;
}

#[tokio::test]
async fn s8_a_caller_behind_a_translator_names_ipv4_and_is_found_on_ipv6() {
    let inside = UdpSocket::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
    call_over_ipv6(|_| antiphon_phone::sdp(inside.local_addr().unwrap().port(), PCMU)).await;
}
