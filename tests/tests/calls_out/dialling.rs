//! From the request to the answer, or to its never coming.

use antiphon_agent::{AgentFile, CallTarget};
use antiphon_tests::harness::phone::{eventually, header};
use antiphon_tests::harness::{Antiphon, Callee, speech};
use serde_json::json;

use crate::desk::{agent, desk, vendors};
use crate::{OPENING, REMINDER, ended, place, post, ring, said, until};

#[tokio::test]
async fn busy_no_answer_and_refusal_are_told_apart() {
    let (_vendors, antiphon) = desk(REMINDER).await;
    let server = antiphon.serve().await;
    for (status, cause) in [
        ("486 Busy Here", "busy"),
        ("600 Busy Everywhere", "busy"),
        ("480 Temporarily Unavailable", "no_answer"),
        ("603 Decline", "refused"),
        ("403 Forbidden", "refused"),
    ] {
        let (callee, id) = ring(&server, "").await;
        callee.responds(status).await;
        let (record, invite) = (ended(&server, &id).await, callee.gets("INVITE").await);
        assert_eq!([&record["end_cause"], &record["direction"]], [cause, "out"], "{status}");
        assert_eq!(record["sip_call_id"], header(&invite, "Call-ID"));
        assert!(header(&invite, "From").contains("sip:+15555550100@") && record["answered_by"].is_null());
    }
}

#[tokio::test]
async fn a_call_that_rings_out_is_cancelled() {
    let (_vendors, antiphon) = desk(&REMINDER.replace("40s", "2s")).await;
    let server = antiphon.serve().await;
    let (callee, id) = ring(&server, "").await;
    callee.responds("180 Ringing").await;
    callee.gets("CANCEL").await;
    assert_eq!(ended(&server, &id).await["end_cause"], "no_answer");
}

#[tokio::test]
async fn what_the_file_does_not_allow_is_never_dialled() {
    let (vendors, antiphon) = desk(REMINDER).await;
    let server = antiphon.and_agent("plain.toml", &agent("plain", &vendors, "")).serve().await;
    let callee = Callee::open().await;
    for (request, status, cause) in [
        (json!({"agent": "plain", "to": callee.uri()}), 403, "[calls_out]"),
        (json!({"agent": "agent", "to": callee.uri().replace("amy", "boss")}), 403, "may not call sip:boss@"),
        (json!({"agent": "agent", "to": "+1 555 555 0123"}), 403, "may not call +15555550123"),
        (json!({"agent": "agent", "to": format!("{};maddr=127.0.0.1", callee.uri())}), 400, "must be a number"),
        (json!({"agent": "agent", "to": format!("{}\r\nX-More: 1", callee.uri())}), 400, "must be a number"),
        (json!({"agent": "agent", "to": callee.uri(), "variables": {"nmae": "Sam"}}), 400, "[vars]"),
        (json!({"agent": "agent", "to": callee.uri(), "keys": "12x"}), 400, "keys may be"),
    ] {
        let (found, problem) = post(&server, "/api/calls", request).await;
        assert!(found == status && problem.to_string().contains(cause), "{found} {problem}, not {status} {cause}");
    }
    assert!(server.api.calls("").await.is_empty() && !callee.has_got("INVITE"));
}

#[tokio::test]
async fn keys_reach_an_extension_and_a_flow_can_send_more_before_it_hangs_up() {
    let keyed = REMINDER.replace(r#"tomorrow." }"#, r#"tomorrow.", send_keys = "7w#", hang_up = true }"#);
    let (vendors, antiphon) = desk(&keyed).await;
    vendors.update(|script| script.stt.hears = vec!["Hello?".into(), "Yes.".into()]);
    let server = antiphon.serve().await;
    let (mut callee, id) = ring(&server, "20,4").await;
    callee.answers().await;
    eventually(|| callee.keys() == "204").await;
    callee.says(&[speech::silence(crate::ms(400)), speech::recording("hello")].concat()).await;
    until(&server, &id, |record| said(record) == [OPENING]).await;
    callee.says(&speech::recording("hello")).await;
    callee.gets("BYE").await;
    assert_eq!(callee.keys(), "2047#");
}

#[test]
fn neither_a_network_nor_a_denial_is_got_round_by_spelling() {
    let allows = |settings: &str, target: &str| {
        let antiphon = Antiphon::agent(&format!("name = 'a'\n[calls_out]\n{settings}"));
        let file = AgentFile::load(&antiphon.folder().join("agent.toml")).unwrap();
        file.calls_out.allows(&CallTarget::parse(target).unwrap())
    };
    let network = "allow = ['sip:*@10.0.0.*']";
    assert!(allows(network, "sip:amy@10.0.0.7") && !allows(network, "sip:amy@10.0.0.other.test"));

    let denials = "allow = ['*', 'sip:*@*', 'sip:*@*:*', 'sips:*@*']
        deny = ['+1900*', '9XX', 'sip:boss@pbx.test', 'sip:*@other.test:5060']";
    for denied in [
        "19005550100",
        "sip:+19005550100@pbx.test",
        "sip:1-900-555-0100@pbx.test",
        "sip:911@pbx.test",
        "sip:Boss@pbx.test.",
        "sip:boss@pbx.test:5070",
        "sips:boss@pbx.test",
        "sip:amy@other.test",
        "sip:amy@other.test:05060",
    ] {
        assert!(!allows(denials, denied), "{denied}");
    }
    for allowed in ["+16175550142", "9110", "sip:amy@pbx.test", "sip:boss@other.test:5070"] {
        assert!(allows(denials, allowed), "{allowed}");
    }
}

#[tokio::test]
async fn a_tenant_dials_on_its_own_trunk_and_never_on_anothers() {
    let (vendors, east, west) = (vendors().await, Callee::open().await, Callee::open().await);
    let file = |name, more| {
        agent(name, &vendors, &format!("tenant = '{name}'\ncalls_out.allow = ['2XX', 'sip:*@127.0.0.1:*']\n{more}"))
    };
    let trunks = [
        format!("--trunk={},name=east,agent=oak", east.address),
        format!("--trunk={},name=west,tenant=elm", west.address),
    ];
    let antiphon = Antiphon::agent(&file("oak", "")).args(trunks.iter().map(String::as_str));
    let server =
        antiphon.clone().and_agent("elm.toml", &file("elm", "")).and_agent("ash.toml", &file("ash", "")).serve().await;
    for (name, to, cause) in [("ash", "204".to_owned(), "through a --trunk"), ("elm", east.uri(), "another tenant's")] {
        let (status, problem) = post(&server, "/api/calls", json!({"agent": name, "to": to})).await;
        assert!(status == 400 && problem.to_string().contains(cause), "{status} {problem}");
    }
    place(&server, json!({"agent": "elm", "to": "204"})).await;
    west.gets("INVITE sip:204@").await;
    assert!(!east.has_got("INVITE"));

    for (setting, cause) in [
        ("calls_out.trunk = 'east'", "which is another tenant's"),
        ("transfers.desk = { to = 'tel:200', trunk = 'wets' }", "no trunk has that name"),
    ] {
        let exit = antiphon.clone().and_agent("elm.toml", &file("elm", setting)).run("serve", "").await;
        assert!(exit.code == Some(2) && exit.stderr.contains(cause), "{}", exit.stderr);
    }
}
