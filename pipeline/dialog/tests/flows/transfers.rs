//! Named targets, and what a transfer carries.

use std::time::Duration;

use antiphon_dialog::{Caller, Input, Sequel, Transfer, TransferMethod};
use serde_json::json;

use crate::call::{HOSTED, Shop, load};

const BY_HOURS: &str = "hours = { mon-fri = '08:00-17:00', holidays = '12-25' }
    transfers.desk = { open = 'sip:day@127.0.0.1', closed = 'tel:+15555550199', holiday = '' }
    transfers.owner = { to.open = 'sip:owner@127.0.0.1', description = 'For complaints' }
    fallback.transfer = 'desk'\n";

#[tokio::test]
async fn a_target_differs_by_the_hours_and_may_have_nobody() {
    for (now, uri) in [
        ("2019-03-01T09:00", Some("sip:day@127.0.0.1")),
        ("2019-03-02T09:00", Some("tel:+15555550199")),
        ("2019-12-25T09:00", None),
    ] {
        let shop = Shop::at(now, BY_HOURS).await;
        let mut call = shop.call();
        assert_eq!(shop.responder.rescue(&call.state).map(|transfer| transfer.uri).as_deref(), uri);
        assert!(call.press("0").await.starts_with(if uri.is_some() { "Transferring." } else { "Nobody is free." }));
        assert_eq!(call.sequel, uri.map(|uri| Sequel::Transfer(uri.into())));
        assert_eq!(call.state.target().as_deref(), uri.map(|_| "desk"));
    }
}

#[tokio::test]
async fn the_llm_and_the_api_reach_only_the_targets_that_are_there_now() {
    let shop = Shop::at("2019-03-02T09:00", &format!("{BY_HOURS}{HOSTED}")).await;
    let mut call = shop.call();
    for refused in ["owner", "sip:owner@127.0.0.1", "sip:day@127.0.0.1", "tel:+15555550100"] {
        assert_eq!(shop.responder.transfer_to(refused, &call.state), None);
        call.will_call("transfer", json!({"to": refused}));
        call.say("get me somebody").await;
        assert_eq!(call.sequel, None);
    }
    let offered = call.line.requests.lock()[0].tools.iter().find(|tool| tool.name == "transfer").cloned().unwrap();
    assert_eq!(offered.parameters["properties"]["to"]["enum"], json!(["desk"]));
    call.will_call("transfer", json!({"to": "desk"}));
    call.say("get me somebody").await;
    assert_eq!(call.state.transfer(), shop.responder.transfer_to("tel:+15555550199", &call.state).as_ref());
    assert_eq!(call.sequel, Some(Sequel::Transfer("tel:+15555550199".into())));
}

#[tokio::test]
async fn a_transfer_carries_the_calls_values_but_they_cannot_add_a_header_or_move_it() {
    let file = "vars = { account = '', extension = '204', desk = 'sip:desk@127.0.0.1' }
        [transfers.desk]
        to = '{{vars.desk}}'
        method = 'bridge'
        caller_id = '{{caller}}'
        headers = { X-Account = '{{vars.account}}', X-Customer = '{{customer.id}}' }
        keys = 'w{{vars.extension}}#'
        announce = 'It is {{customer.name}}.'
        accept_key = 1
        ring = '20s'";
    let shop = Shop::with(file, None).await;
    let mut call = shop.call_with(&[("account", "7\r\nRoute: x"), ("desk", "sip:other@127.0.0.1")]);
    call.press("1").await;
    call.say("123456").await;
    call.say("Bruno").await;
    call.press("0").await;
    let expected = Transfer {
        name: "desk".into(),
        uri: "sip:desk@127.0.0.1".into(),
        method: TransferMethod::Bridge,
        caller_id: Some("+15555550123".into()),
        headers: vec![("X-Account".into(), "7  Route: x".into()), ("X-Customer".into(), "2".into())],
        keys: Some("w204#".into()),
        announce: Some("It is Bruno.".into()),
        accept_key: Some('1'),
        ring: Some(Duration::from_secs(20)),
        trunk: None,
    };
    assert_eq!(call.state.transfer(), Some(&expected));
    call.send(Input::TransferFailed).await;
    assert_eq!(call.state.transfer(), None);
}

#[tokio::test]
async fn a_call_that_comes_back_from_our_transfer_goes_to_a_message_and_not_round_again() {
    let file = "unmatched.message = 'note'
        flows.note = { suggest = 'A note?', steps = { id = 'text', expect = 'text', ask = 'Your message?' } }";
    let shop = Shop::with(file, None).await;
    let mut call = shop.call_from(Caller { can_transfer: true, came_back: true, ..Caller::default() });
    assert!(!shop.responder.opens_plainly(&call.state));
    assert_eq!(call.send(Input::Opening).await, "Sorry, I can't put you through right now. Your message?");
    assert_eq!(call.press("0").await, "Nobody is free. Your message?");
    assert_eq!(call.sequel, None);
}

#[test]
fn a_mistake_in_a_target_is_named_with_its_line() {
    for (line, cause) in [
        ("headers.Via = 'x'", "a header that the server writes itself"),
        ("headers.'X: y' = 'x'", "is no header's name"),
        ("headers.X-A = \"a\\r\\nB: c\"", "must be one line"),
        ("keys = 'ext 204'", "may hold the keys"),
        ("caller_id = 'The Shop'", "must be a number"),
        ("announce = 'Hello.'\nmethod = 'refer'", "use method = \"bridge\""),
    ] {
        let error = load(&format!("[transfers.desk]\nto = 'tel:100'\n{line}")).unwrap_err();
        assert!(error.starts_with("4: ") && error.contains(cause), "{error}");
    }
    assert!(load("transfers.desk = 'sip:{{caller}}@pbx.example'").unwrap_err().contains("must be a URI"));
}
