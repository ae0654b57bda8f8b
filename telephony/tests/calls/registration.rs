//! Keeping a trunk registered.

use std::time::Duration;

use antiphon_phone::{PCMU, Phone, header, status};
use antiphon_telephony::Trunk;

use crate::agent::Server;
use crate::carrier::{Carrier, challenge, parameter, proves_secret};

fn cseq(request: &str) -> u32 {
    header(request, "CSeq").split(' ').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn it_registers_with_its_password_refreshes_in_the_time_granted_and_leaves_on_closing() {
    let mut carrier = Carrier::start().await;
    let mut server = Server::with_trunk(carrier.trunk(",login=billing-7")).await;
    let first = carrier.serve("REGISTER", &challenge(401, "1")).await;
    assert!(first.starts_with(&format!("REGISTER sip:{} SIP/2.0", carrier.address)));
    assert_eq!(header(&first, "To"), format!("<sip:clinic@{}>", carrier.address));
    carrier.serve("REGISTER", &format!("{}, stale=TRUE", challenge(401, "2"))).await;
    let contact = header(&first, "Contact");
    assert!(contact.starts_with(&format!("<sip:clinic@{};", server.listener.local_addr())));
    let bindings = format!("200 OK\r\nContact: <sip:clinic@127.0.0.9>;expires=3000, {contact};expires=2");
    let signed = carrier.serve("REGISTER", &bindings).await;
    assert!(proves_secret(&signed, "Authorization"));
    let given = ["username", "nonce", "opaque"].map(|name| parameter(header(&signed, "Authorization"), name));
    assert_eq!(given, ["billing-7", "2", "o"]);
    server.trunk_is("registered").await;

    let refresh = carrier.serve("REGISTER", "200 OK").await;
    assert!(header(&refresh, "Call-ID") == header(&first, "Call-ID") && cseq(&refresh) > cseq(&signed));
    let (last, ()) = tokio::join!(carrier.serve("REGISTER", "200 OK"), server.listener.close(Duration::from_secs(30)));
    assert_eq!([header(&last, "Contact"), header(&last, "Expires")], [contact, "0"]);
}

#[tokio::test]
async fn a_longer_time_is_asked_for_when_the_registrar_wants_one() {
    let mut carrier = Carrier::start().await;
    let mut server = Server::with_trunk(carrier.trunk("")).await;
    assert_eq!(header(&carrier.serve("REGISTER", "423 Too Brief\r\nMin-Expires: 600").await, "Expires"), "120");
    assert_eq!(header(&carrier.serve("REGISTER", "200 OK").await, "Expires"), "600");
    server.trunk_is("registered").await;
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_named() {
    let mut carrier = Carrier::start().await;
    let mut server = Server::with_trunk(carrier.trunk(",name=main-line")).await;
    carrier.serve("REGISTER", &challenge(401, "1")).await;
    carrier.serve("REGISTER", &challenge(401, "2")).await;
    let failed = server.trunk_is("failed").await;
    assert!(failed.cause.as_ref().unwrap().contains("ANTIPHON_TRUNK_MAIN_LINE_PASSWORD"), "{failed:?}");
    assert_eq!(server.listener.dialer().trunks(), [failed]);
}

#[tokio::test]
async fn a_registrar_that_is_failing_is_tried_again_no_sooner_than_it_says() {
    let mut carrier = Carrier::start().await;
    let mut server = Server::with_trunk(carrier.trunk("")).await;
    let began = std::time::Instant::now();
    carrier.serve("REGISTER", "503 Later\r\nRetry-After: 2 (upgrading)").await;
    assert!(server.trunk_is("failed").await.cause.unwrap().contains("503"));
    carrier.serve("REGISTER", "200 OK").await;
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(server.trunk_is("registered").await.cause, None);
}

#[tokio::test]
async fn behind_nat_it_registers_the_address_that_the_registrar_sees_and_follows_it_by_keep_alives() {
    let mut carrier = Carrier::start().await;
    let _server = Server::with_trunk(carrier.trunk(",keep-alive=1")).await;
    let answer_seeing = async |carrier: &mut Carrier, method, port: u16| {
        let request = carrier.expect(method).await;
        let seen = format!(";received=127.0.0.7;rport={port}");
        carrier.send(&carrier.response(&request, "200 OK", "").replace(";rport", &seen)).await;
        request
    };
    let first = answer_seeing(&mut carrier, "REGISTER", 7000).await;
    let second = answer_seeing(&mut carrier, "REGISTER", 7000).await;
    assert!(header(&second, "Contact").starts_with("<sip:clinic@127.0.0.7:7000;"));
    assert!(second.contains(&format!("Contact: {};expires=0", header(&first, "Contact"))));
    answer_seeing(&mut carrier, "OPTIONS", 7002).await;
    assert!(header(&carrier.expect("REGISTER").await, "Contact").starts_with("<sip:clinic@127.0.0.7:7002;"));
}

#[tokio::test]
async fn a_trunk_with_no_user_is_only_pinged_and_a_proxy_is_routed_through() {
    let mut proxy = Carrier::start().await;
    let mut server = Server::with_trunk(format!("carrier.test,proxy={}", proxy.address).parse().unwrap()).await;
    let ping = proxy.serve("OPTIONS", "403 Not You").await;
    assert!(ping.starts_with("OPTIONS sip:carrier.test SIP/2.0"));
    assert_eq!(header(&ping, "Route"), format!("<sip:{};lr>", proxy.address));
    server.trunk_is("reachable").await;
}

#[tokio::test]
async fn calls_from_the_registrar_or_to_its_contact_pass_where_others_do_not() {
    let mut carrier = Carrier::start().await;
    let trunk = carrier.trunk(",agent=desk");
    let mut server = Server::with(|config| {
        config.trunks.push(trunk);
        config.allowed.push("127.0.0.8/30".parse().unwrap());
    })
    .await;
    let register = carrier.serve("REGISTER", "200 OK").await;
    server.trunk_is("registered").await;

    let mut phone = server.phone().await;
    phone.dialled = "+12025550100".into();
    let plain = format!("sip:+12025550100@{}", server.listener.local_addr());
    let contact = header(&register, "Contact").trim_matches(['<', '>']);
    for (uri, code) in [(&*plain, 403), (&contact.replace("line=", "line=0"), 403), (contact, 100)] {
        phone.request_but("INVITE", &phone.sdp(PCMU), &plain, uri).await;
        assert_eq!(status(&phone.receive().await), Some(code), "{uri}");
    }
    assert_eq!(server.accept().await.called, ["+12025550100", "clinic", "desk"]);

    let mut registrar = Phone::udp(server.listener.local_addr()).await;
    registrar.link = antiphon_phone::Link::Udp(carrier.sip);
    registrar.request("INVITE", &registrar.sdp(PCMU)).await;
    assert_eq!(server.accept().await.called, ["agent", "agent", "desk"]);
}

#[test]
fn a_trunk_is_written_as_people_would_and_a_mistake_is_named() {
    let good = [
        "100@pbx.example",
        "sips:a@[::1]:5071",
        "SIP:a@pbx.example;transport=TCP, caller-id=+1 202 555 0100, expires=60s",
    ];
    for written in good {
        assert!(written.parse::<Trunk>().unwrap().registers(), "{written}");
    }
    for (written, cause) in [
        ("", "expected an address"),
        ("sip:a:hunter2@pbx.example", "may not hold a password"),
        ("sip:a@pbx.example,password=hunter2", "from the environment"),
        ("sip:a@pbx.example;transport=ws", "only UDP, TCP and TLS"),
        ("sip:pbx.example,register=yes", "needs a user"),
        ("sip:a@pbx.example,expires=soon", "`expires` must be from 2"),
        ("sip:a@pbx.example,colour=red", "no option of a trunk"),
        ("sip:a@pbx.example,caller-id=1\r\nVia: x", "must be a number"),
    ] {
        let error = written.parse::<Trunk>().unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
