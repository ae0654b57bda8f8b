//! The SIP flags: who is let in, and what is said of a mistake.

use antiphon_tests::harness::phone::{PCMU, eventually, header};
use antiphon_tests::harness::{Baresip, Softphone};

use crate::desk::{QUESTION, counted, desk, words};

#[tokio::test]
async fn a_mistake_stops_the_server_from_starting_and_is_named_without_the_password() {
    let (_vendors, antiphon) = desk("calls_out.trunk = \"west\"").await;
    for (arguments, cause) in [
        ("--sip 0.0.0.0:0", "--sip 0.0.0.0:0 is not on loopback, and anyone could call"),
        ("--sip [::]:0 --trunk 127.0.0.1:9", "say who may with --sip-allow"),
        ("--sip-tls 0.0.0.0:0 --sip-cert none.pem", "--sip-tls 0.0.0.0:0 is not on loopback"),
        ("--sip-tls 127.0.0.1:0", "--sip-cert"),
        ("--sip-tls 127.0.0.1:0 --sip-cert none.pem", "cannot read none.pem"),
        ("--sip-ca agent.toml", "agent.toml holds no certificate"),
        ("--sip-login hunter2", "write USER:PASSWORD"),
        ("--trunk sip:a:hunter2@127.0.0.1:9", "may not hold a password"),
        ("--trunk a@127.0.0.1:9,name=east", "needs its password in ANTIPHON_TRUNK_EAST_PASSWORD"),
        ("--trunk 127.0.0.1:9", "calls out by `west`, and no trunk has that name"),
        ("--trunk 127.0.0.1:9,agent=nobody", "no agent has that name"),
        ("--trunk 127.0.0.1:9 --trunk 127.0.0.1:7", "two trunks are named `default`"),
    ] {
        let exit = antiphon.clone().args(arguments.split(' ')).run("serve", "").await;
        assert_eq!(exit.code, Some(2), "{arguments}: {}", exit.stderr);
        assert!(exit.stderr.contains(cause) && !exit.stderr.contains("hunter2"), "{arguments}: {}", exit.stderr);
    }
}

#[tokio::test]
async fn a_stranger_is_counted_and_logged_and_costs_no_call() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--sip-allow", "127.0.0.8/30"]).serve().await;
    let mut phone = server.phone("agent").await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    phone.expect(403).await;
    eventually(|| server.stderr().contains(&format!("a call from {} got 403", phone.address))).await;
    assert_eq!(counted(&server, "calls_refused").await, 1.0);
    assert!(server.api.calls("").await.is_empty());
}

#[tokio::test]
async fn a_softphone_calls_the_tls_listener_with_a_password() {
    let (_vendors, antiphon) = desk("").await;
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    std::fs::write(antiphon.folder().join("sip.pem"), identity.cert.pem() + &identity.signing_key.serialize_pem())
        .unwrap();
    let settings = format!("sip_cafile {}\n", antiphon.folder().join("sip.pem").display());
    let flags = ["--sip-tls", "127.0.0.1:0", "--sip-cert", "sip.pem", "--srtp", "required"];
    let server = antiphon.args(flags).env("ANTIPHON_SIP_LOGIN", "ann:open-sesame").serve().await;
    eventually(|| server.stdout().contains("sips:")).await;
    let address = server.stdout().split_once("sips:").unwrap().1.lines().next().unwrap().to_owned();

    let softphone = Softphone { codec: "PCMU", encrypted: true, address: "127.0.0.1", launcher: &[] };
    let account = "<sip:ann@127.0.0.1;transport=tls>;regint=0;auth_pass=open-sesame";
    let dial = format!("/dial sip:agent@{address};transport=tls");
    let baresip = Baresip::start(softphone, account, &settings, &["-e", &dial], &words());
    server.api.until("", |record| record["turns"][0]["caller_text"] == QUESTION).await;
    assert!(baresip.log().contains("401 Unauthorized"));
    server.stop().await;
    eventually(|| baresip.log().contains("BYE sip:ann")).await;
}

#[tokio::test]
async fn the_public_address_and_the_port_range_reach_the_answer() {
    let (_vendors, antiphon) = desk("").await;
    let first = antiphon_tests::harness::phone::free_ports();
    let flags = ["--public-address", "127.0.0.77", "--rtp-ports", &format!("{first}-{}", first + 1)];
    let server = antiphon.args(flags).serve().await;
    let mut phone = server.phone("agent").await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let answer = phone.expect(200).await;
    assert!(header(&answer, "Contact").contains(&format!("@127.0.0.77:{}", server.sip.port())));
    assert!(answer.contains("c=IN IP4 127.0.0.77\r\n") && answer.contains(&format!("m=audio {first} ")));
}
