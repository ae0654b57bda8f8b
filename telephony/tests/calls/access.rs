//! Who may call, whom they mean, and the address that they are given.

use std::time::Duration;

use antiphon_phone::{PCMU, Phone, header, sipp, soon};
use antiphon_telephony::{Dial, DialError, Media, SipNotice};

use crate::agent::Server;
use crate::carrier::{Carrier, parameter};

async fn with_login() -> Server {
    Server::with(|config| config.logins = vec!["ann:first".parse().unwrap(), "bob:se:cond".parse().unwrap()]).await
}

#[tokio::test]
async fn a_stranger_gets_403_whatever_it_offers_or_claims_and_is_never_handed_over() {
    let mut server = Server::with(|config| {
        config.allowed.push("127.0.0.8/30".parse().unwrap());
        config.logins.push("ann:first".parse().unwrap());
    })
    .await;
    for mut phone in [server.phone().await, Phone::tcp(server.listener.local_addr()).await] {
        for formats in [PCMU, "18"] {
            phone.request_but("INVITE", &phone.sdp(formats), ";branch", ";received=127.0.0.9;branch").await;
            assert!(phone.receive().await.starts_with("SIP/2.0 403"));
            let stranger = SipNotice::Stranger { source: phone.address, cause: "its address is not allowed" };
            assert_eq!(soon(server.notices.recv()).await, Some(stranger));
        }
    }
    assert!(tokio::time::timeout(Duration::ZERO, server.listener.accept()).await.is_err());
}

#[tokio::test]
async fn only_the_right_password_opens_a_call() {
    let (mut server, media) = (with_login().await, Media::start());
    let target = format!("sip:desk@{}", server.listener.local_addr());
    let dial = |user: &str, password: Option<&str>| Dial {
        target: target.parse().unwrap(),
        user: user.into(),
        password: password.map(String::from),
        patience: Duration::from_secs(40),
    };
    for (user, password, code) in [("ann", None, 401), ("ann", Some("se:cond"), 403), ("eve", Some("first"), 403)] {
        assert!(matches!(dial(user, password).call(&media).await, Err(DialError::Refused(given)) if given == code));
    }
    let dial = dial("bob", Some("se:cond"));
    let (placed, answered) = tokio::join!(dial.call(&media), async { server.accept().await.answer().await });
    assert!(placed.is_ok() && answered.is_ok());
}

#[tokio::test]
async fn sipp_logs_in_by_its_own_arithmetic() {
    let mut server = with_login().await;
    let scenario = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/calls/login.xml");
    let caller = sipp(server.listener.local_addr(), &["-sf", scenario, "-m", "1", "-au", "ann", "-ap", "first"]);
    server.accept().await.reject(antiphon_telephony::Refusal::NotFound).await;
    let output = soon(caller.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn a_proof_that_was_overheard_opens_no_second_call() {
    let (mut server, mut tap, media) = (with_login().await, Carrier::start().await, Media::start());
    let mut phone = server.phone().await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let challenge = format!("401 Who\r\nWWW-Authenticate: {}", header(&phone.expect(401).await, "WWW-Authenticate"));
    let (target, patience) = (format!("sip:{}", tap.address).parse().unwrap(), Duration::from_secs(40));
    let dial = Dial { target, user: "ann".into(), password: Some("first".into()), patience };
    let (_, signed) = tokio::join!(dial.call(&media), async {
        tap.serve("INVITE", &challenge).await;
        tap.serve("INVITE", "486 Busy").await
    });

    let proof = format!("Authorization: {}\r\nMax-F", header(&signed, "Authorization"));
    phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", &proof).await;
    let _call = server.accept().await;
    phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", &proof).await;
    assert_eq!(parameter(header(&phone.expect(401).await, "WWW-Authenticate"), "stale"), "true");
}

#[tokio::test]
async fn the_called_number_and_the_headers_are_read_however_a_carrier_writes_them() {
    let mut server = Server::start().await;
    let here = server.listener.local_addr();
    for (uri, to, called) in [
        (format!("sip:+12025550100;npdi;rn=1@{here};user=phone"), "<sip:100@a>", &["+12025550100", "100"][..]),
        ("tel:+1-202-555-0100;phone-context=+1".into(), "\"A <b>\" <tel:%2B100;x=y>", &["+1-202-555-0100", "+100"]),
        (format!("sip:{here}"), "sip:2025550100;phone-context=+1@a;user=phone", &[]),
        (format!("sip:s@{here}"), "<sip:1;x=y@a>\r\nP-Called-Party-ID: <sip:2@a>", &["s", "2", "1"]),
    ] {
        let mut phone = server.phone().await;
        let invite = phone.compose("INVITE", &phone.sdp(PCMU)).replacen(&format!("sip:agent@{here}"), &uri, 1);
        phone
            .send(invite.replace(&format!("<sip:agent@{here}>"), &format!("{to}\r\nx-account:  A\r\n 7\r\ns: Hi")))
            .await;
        let call = server.accept().await;
        assert_eq!(call.called, called, "{uri}");
        assert_eq!(
            ["X-Account", "Subject", "X-None"].map(|name| call.header(name)),
            [Some("A 7".into()), Some("Hi".into()), None]
        );
    }
}

#[tokio::test]
async fn a_call_can_be_redirected_to_a_uri_or_a_number() {
    let mut server = Server::start().await;
    for (target, code, contact) in
        [("tel:+12025550123", 302, "<tel:+12025550123>"), ("200", 302, "<sip:200@127.0.0.1>"), ("2\r\nVia: x", 503, "")]
    {
        let mut phone = server.phone().await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        server.accept().await.redirect(target).await;
        assert_eq!(header(&phone.expect(code).await, "Contact"), contact);
    }
}

#[tokio::test]
async fn the_public_address_is_in_contact_via_and_sdp_except_on_a_local_network() {
    for (local, announced) in [("127.0.0.8/30", "127.0.0.77"), ("127.0.0.1/32", "127.0.0.1")] {
        let mut server = Server::with(|config| {
            config.public_address = Some([127, 0, 0, 77].into());
            config.local_networks.push(local.parse().unwrap());
        })
        .await;
        let (mut phone, address) =
            (server.phone().await, format!("{announced}:{}", server.listener.local_addr().port()));
        let offer = phone.sdp(PCMU);
        let (line, answer) = server.connect(&mut phone, &offer).await;
        assert_eq!(header(&answer, "Contact"), format!("<sip:antiphon@{address}>"));
        assert!(answer.contains(&format!("c=IN IP4 {announced}\r\n")));
        line.hang_up();
        assert!(header(&phone.expect_request("BYE").await, "Via").starts_with(&format!("SIP/2.0/UDP {address};")));
    }
}
