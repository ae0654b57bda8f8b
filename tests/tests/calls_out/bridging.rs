//! Transfers for which the agent rings the person itself.

use std::time::Instant;

use antiphon_tests::harness::phone::{eventually, header, is_tone, soon, tone as wide_tone};
use antiphon_tests::harness::{Call, Callee, Server, speech};
use antiphon_tests::mocks::Vendors;
use opus::{Application, Channels, Decoder, Encoder};
use rtc::shared::TransportProtocol;
use serde_json::{Value, json};

use crate::browser::Offerer;
use crate::desk::{ANSWER, PITCH, desk, ms, text, words, words_in};
use crate::waiting::offers;
use crate::{post, said, tone};

const SORRY: &str = "Nobody is free.";

/// An agent whose 0 key leads to a new phone, by a target with these further keys.
pub async fn desk_with(keys: &str, more: &str) -> (Vendors, Server, Callee) {
    let callee = Callee::open().await;
    let script = format!(
        r#"{more}
        rules.operator = {{ keys = "0", goto = "person" }}
        flows.person.steps = [{{ say = "One moment.", transfer = "desk", on.fail.say = "{SORRY}" }}]
        [transfers.desk]
        to = "{}"
        {keys}"#,
        callee.uri()
    );
    let (vendors, antiphon) = desk(&script).await;
    (vendors, antiphon.serve().await, callee)
}

pub async fn asks_for_a_person(server: &Server) -> Call {
    let mut call = server.dial("agent").await;
    call.press("0").await;
    call
}

/// Each transfer's method and result.
pub fn transfers(record: &Value) -> Vec<[&str; 2]> {
    record["transfers"].as_array().unwrap().iter().map(|it| [text(&it["method"]), text(&it["result"])]).collect()
}

pub async fn is_apologised_to(call: &Call) -> Value {
    call.until(|record| said(record).last().is_some_and(|said| said.starts_with(SORRY))).await
}

async fn hear_each_other(call: &mut Call, callee: &Callee) {
    call.until(|record| record["transfers"].as_array().unwrap().last().is_some_and(|it| it["result"] == "answered"))
        .await;
    let (low, high) = (tone(700.0, 1_500), tone(1_100.0, 1_500));
    tokio::join!(call.say(&low), callee.says(&high));
    callee.hears(700.0, ms(1_000)).await;
    eventually(|| call.all_heard().at_pitch(1_100.0) >= ms(1_000)).await;
    assert!(callee.heard().at_pitch(1_100.0) < ms(100) && call.all_heard().at_pitch(700.0) < ms(100));
}

#[tokio::test]
async fn when_refer_is_refused_the_caller_hears_ringing_and_then_the_person() {
    let (vendors, server, mut callee) = desk_with("", "").await;
    let mut call = asks_for_a_person(&server).await;
    let refer = call.phone.expect_request("REFER").await;
    call.phone.respond(&refer, "405 Method Not Allowed").await;
    callee.responds("180 Ringing").await;
    // The sentence, a ring, and the start of the next.
    call.hears(ms(400 + 2_000 + 300)).await;
    callee.answers().await;
    hear_each_other(&mut call, &callee).await;
    call.press("5#").await;
    eventually(|| callee.keys() == "5#").await;
    callee.hangs_up().await;
    let record = call.hung_up().await;
    assert_eq!(record["end_cause"], "transferred");
    assert_eq!(
        (transfers(&record), said(&record)),
        (vec![["refer", "refused"], ["bridge", "answered"]], vec!["One moment."])
    );
    assert!(vendors.seen().stt_heard.is_empty(), "the recogniser listened in");
}

#[tokio::test]
async fn the_person_gets_the_caller_id_the_headers_the_keys_and_the_reason() {
    let keys = r#"caller_id = "{{caller}}"
        headers.X-Reason = "Refill for {{caller}}"
        keys = "w42"
        announce = "A parent is asking about a refill.""#;
    let (_vendors, server, mut callee) = desk_with(keys, "").await;
    let mut call = asks_for_a_person(&server).await;
    let invite = callee.gets("INVITE").await;
    assert!(header(&invite, "From").contains("sip:+15550100@"), "{invite}");
    assert_eq!(header(&invite, "X-Reason"), "Refill for +15550100");
    callee.answers().await;
    eventually(|| callee.keys() == "42").await;
    let hello = callee.says(&[speech::silence(ms(300)), words()].concat()).await;
    hear_each_other(&mut call, &callee).await;
    assert_eq!(words_in(&callee.heard_since(hello), PITCH), 7);
    assert_eq!(call.hang_up().await["end_cause"], "transferred");
    callee.gets("BYE").await;
}

#[tokio::test]
async fn the_agent_comes_back_if_the_person_is_busy_or_away_or_their_voicemail_answers() {
    let fails = async |keys: &str, response: Option<&str>, result: &str, last: &str| {
        let (_vendors, server, mut callee) = desk_with(&format!("method = \"bridge\"\n{keys}"), "").await;
        let mut call = asks_for_a_person(&server).await;
        match response {
            Some(status) => callee.responds(status).await,
            None => callee.answers().await,
        }
        assert_eq!(transfers(&is_apologised_to(&call).await), [["bridge", result]]);
        callee.gets(last).await;
        call.say(&words()).await;
        call.until(|record| said(record).last() == Some(&ANSWER)).await;
    };
    tokio::join!(
        fails("", Some("486 Busy Here"), "busy", "ACK"),
        fails("ring = \"2s\"", Some("180 Ringing"), "no_answer", "CANCEL"),
        fails("announce = \"Press one.\"\naccept_key = \"1\"", None, "no_answer", "BYE"),
    );
}

#[tokio::test]
async fn the_right_key_takes_the_call() {
    let (_vendors, server, mut callee) =
        desk_with("announce = \"Press one to take it.\"\naccept_key = \"1\"", "").await;
    let mut call = asks_for_a_person(&server).await;
    callee.answers().await;
    callee.hears(PITCH, ms(400)).await;
    callee.presses("1").await;
    hear_each_other(&mut call, &callee).await;
    let hang_up = format!("/api/calls/{}/hangup", text(&call.record().await["id"]));
    assert_eq!(post(&server, &hang_up, json!({})).await.0, 202);
    callee.gets("BYE").await;
    assert_eq!(call.hung_up().await["end_cause"], "agent_hung_up");
}

#[tokio::test]
async fn whoever_is_put_on_hold_in_a_bridge_hears_a_tone_until_the_other_is_back() {
    let (_vendors, server, mut callee) = desk_with("method = \"bridge\"", "").await;
    let mut call = asks_for_a_person(&server).await;
    callee.answers().await;
    call.until(|record| record["transfers"][0]["result"] == "answered").await;
    let held = Instant::now();
    offers(&mut call, "sendonly").await;
    eventually(|| callee.heard_since(held).stretches().len() >= 2).await;
    offers(&mut call, "sendrecv").await;
    hear_each_other(&mut call, &callee).await;
}

#[tokio::test]
async fn a_numbers_extension_is_pressed() {
    let mut trunk = Callee::open().await;
    let script = r#"rules.operator = { keys = "0", goto = "person" }
        flows.person.steps = [{ say = "One moment.", transfer = "desk" }]
        transfers.desk = { to = "tel:+15555550199;ext=2-04", method = "bridge" }"#;
    let (_vendors, antiphon) = desk(script).await;
    let server = antiphon.args(["--trunk", &trunk.address.to_string()]).serve().await;
    let _call = asks_for_a_person(&server).await;
    trunk.gets("INVITE sip:+15555550199@").await;
    trunk.answers().await;
    eventually(|| trunk.keys() == "204").await;
}

#[tokio::test]
async fn a_caller_who_gives_up_stops_the_ringing() {
    let (_vendors, server, callee) = desk_with("method = \"bridge\"", "").await;
    let mut call = asks_for_a_person(&server).await;
    callee.responds("180 Ringing").await;
    assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
    callee.gets("CANCEL").await;
}

#[tokio::test]
async fn a_refer_carries_the_caller_id_and_the_headers_too() {
    let (_vendors, server, callee) = desk_with("caller_id = \"+15550199\"\nheaders.X-Reason = \"a & b\"", "").await;
    let target = asks_for_a_person(&server).await.transfer("200 OK").await;
    assert!(target.starts_with(&callee.uri()), "{target}");
    assert!(
        ["X-Reason=a%20%26%20b", "15550199", "X-Antiphon-Transfer="].iter().all(|it| target.contains(it)),
        "{target}"
    );
}

#[tokio::test]
async fn a_target_that_the_llm_makes_up_is_not_dialled() {
    let (vendors, server, callee) = desk_with("method = \"bridge\"", "").await;
    let stranger = Callee::open().await;
    let made_up = format!("@transfer {}", json!({"to": stranger.uri()}));
    vendors.update(|script| script.llm.replies = vec![made_up.clone()]);
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    assert!(vendors.seen().llm_requests.iter().any(|request| request.tools().contains(&"transfer")));
    assert!(transfers(&call.hang_up().await).is_empty() && !stranger.has_got("INVITE") && !callee.has_got("INVITE"));
}

#[tokio::test]
async fn a_browser_is_bridged_to_a_phone() {
    let (_vendors, server, mut callee) = desk_with("announce = \"A caller from the web.\"", "").await;
    let stdout = server.stdout();
    let line = stdout.lines().find(|line| line.starts_with("RTC ")).expect(&stdout);
    let address = line.split(' ').find_map(|word| word.parse().ok()).expect(line);
    let offerer = Offerer::new(address, TransportProtocol::UDP).await;
    let request = server.api.client.post(server.api.url("/whip/agent")).header("content-type", "application/sdp");
    let answer = request.body(offerer.offer.clone()).send().await.unwrap().text().await.unwrap();
    let mut browser = offerer.connect(answer).await;
    browser.say(r#"{"type":"key","key":"0"}"#);
    let mut encoder = Encoder::new(16_000, Channels::Mono, Application::Voip).unwrap();
    let mut decoder = Decoder::new(16_000, Channels::Mono).unwrap();
    callee.answers().await;
    let phone = async {
        callee.hears(PITCH, ms(900)).await;
        let announced = Instant::now();
        while callee.heard_since(announced).at_pitch(500.0) < ms(1_000) {
            callee.says(&tone(500.0, 200)).await;
        }
        callee.says(&tone(500.0, 1_500)).await;
    };
    let mut tones_heard = 0;
    let tab = async {
        loop {
            let mut samples = [0; 320];
            decoder.decode(&browser.payload().await, &mut samples, false).unwrap();
            tones_heard += u32::from(is_tone(&samples));
            // It talks once it has heard the phone, at the pace of the server's packets.
            let speech = if tones_heard > 0 { wide_tone(16_000, 1) } else { vec![0; 320] };
            browser.speak(encoder.encode_vec(&speech, 400).unwrap());
        }
    };
    soon(async {
        tokio::select! { () = phone => {}, () = tab => {} }
    })
    .await;
    assert!(tones_heard >= 50, "{tones_heard}");
    browser.close();
    callee.gets("BYE").await;
    let record = server.api.until("", |record| !record["ended_at"].is_null()).await;
    assert_eq!([&record["transport"], &record["end_cause"]], ["webrtc", "transferred"]);
}
