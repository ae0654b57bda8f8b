//! Calls' records and recordings.

use antiphon_tests::collector::STAGES;
use antiphon_tests::harness::{Server, Sound};
use serde_json::Value;

use crate::desk::{PITCH, QUESTION, desk, ms, number, text, words, words_in};

async fn ids(server: &Server, query: &str) -> Vec<String> {
    server.api.calls(query).await.iter().map(|call| text(&call["id"]).into()).collect()
}

async fn status(server: &Server, path: &str) -> u16 {
    server.api.request(path).send().await.unwrap().status().as_u16()
}

fn assert_has(object: &Value, keys: &str) {
    assert!(keys.split(' ').all(|key| object.get(key).is_some()), "{keys}: {object:#}");
}

#[tokio::test]
async fn a_call_is_readable_while_live_whole_when_it_ends_and_the_same_after_a_restart() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    let turn = call.exchange(&words()).await;
    let live = call.record().await;
    assert!(live["ended_at"].is_null() && live["end_cause"].is_null());
    assert_eq!(
        ["sip_call_id", "agent", "transport", "direction", "from"].map(|key| text(&live[key])),
        [&*call.phone.call_id, "agent", "sip", "in", "sip:+15550100@127.0.0.1"]
    );
    assert_has(&live, "id to started_at trace_id");
    assert_has(&turn, "caller_text keys agent_text source interrupted latency_ms answer_ms budget cause trace_id");
    assert_has(&turn["speculation"], "attempts hit saved_ms wasted_tokens");
    STAGES.iter().for_each(|&stage| assert_has(&turn["stages"][stage], "start_ms duration_ms ceiling_ms action"));
    let rtp = &turn["stages"]["rtp.packetize"];
    assert!((number(&rtp["start_ms"]) + number(&rtp["duration_ms"]) - number(&turn["latency_ms"])).abs() < 0.01);

    let ended = call.hang_up().await;
    assert_eq!((text(&ended["end_cause"]), &ended["turns"][0]), ("caller_hung_up", &turn));
    let path = format!("/api/calls/{}", text(&ended["id"]));
    assert_eq!(status(&server, &format!("{path}/recording")).await, 404);
    assert_eq!(server.stop().await.code, Some(0));
    assert_eq!(antiphon.serve().await.api.get(&path).await, ended);
}

#[tokio::test]
async fn calls_are_listed_newest_first_and_paged_and_searched_across_a_restart() {
    let (_vendors, antiphon) = desk("").await;
    let (mut server, mut newest_first, mut live) = (antiphon.serve().await, Vec::new(), None);
    for nth in 0..5 {
        if nth == 3 {
            server.stop().await;
            server = antiphon.serve().await;
        }
        let mut phone = server.phone("agent").await;
        phone.number = format!("+1555012{nth}");
        let mut call = server.dial_from(phone, &[]).await;
        if nth == 1 {
            assert_eq!(call.exchange(&words()).await["caller_text"], QUESTION);
        }
        let record = if nth < 4 { call.hang_up().await } else { live.insert(call).record().await };
        newest_first.insert(0, text(&record["id"]).to_owned());
    }
    assert_eq!(ids(&server, "").await, newest_first);
    assert_eq!(ids(&server, "limit=2").await, newest_first[..2]);
    assert_eq!(ids(&server, &format!("limit=2&before={}", newest_first[1])).await, newest_first[2..4]);
    assert_eq!(ids(&server, "live=true").await, newest_first[..1]);
    assert_eq!(ids(&server, "q=WHAT+time").await, newest_first[3..4]);
    assert_eq!(ids(&server, "q=%2B15550122").await, newest_first[2..3]);
    for nothing in ["q=%25", "q=%27+OR+1%3D1+--", "sip_call_id=none", "agent=other", "before=2020-01-01T00:00:00Z"] {
        assert!(ids(&server, nothing).await.is_empty(), "{nothing}");
    }
    for wrong in ["limit=0", "limit=many", "limit=1001", "before=yesterday"] {
        assert_eq!(status(&server, &format!("/api/calls?{wrong}")).await, 400, "{wrong}");
    }
    assert_eq!(status(&server, "/api/calls/none").await, 404);
}

#[tokio::test]
async fn a_recording_has_the_caller_on_the_left_and_then_the_agent_on_the_right() {
    let (_vendors, antiphon) = desk("record = true").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    let path = format!("/api/calls/{}/recording", text(&call.hang_up().await["id"]));
    let wav = server.api.request(&path).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    let [caller, agent] = [0, 1].map(|channel| Sound::decode(hound::WavReader::new(&wav[..]).unwrap(), channel));
    assert!(caller.audible().abs_diff(Sound(words()).audible()) < ms(200), "{:?}", caller.audible());
    assert!(agent.audible().abs_diff(ms(1200)) < ms(200) && words_in(&agent, PITCH) >= 5, "{:?}", agent.audible());
    let loud = |sample: &i16| sample.unsigned_abs() > 1000;
    assert!(caller.0.iter().rposition(loud) < agent.0.iter().position(loud));
}

#[tokio::test]
async fn the_api_wants_its_token_and_an_allowed_origin() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--token", "0123456789abcdef", "--allow-origin", "https://shop.test"]).serve().await;
    let api = &server.api;
    for (request, status) in [
        (api.client.get(api.url("/healthz")), 200),
        (api.client.get(api.url("/api/calls")), 401),
        (api.client.get(api.url("/api/calls")).bearer_auth("0123456789abcdeg"), 401),
        (api.client.post(api.url("/whip/agent")), 401),
        (api.request("/api/calls"), 200),
        (api.request("/api/calls").header("origin", "https://shop.test"), 200),
        (api.request("/api/calls").header("origin", "https://other.test"), 403),
    ] {
        let described = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{described}");
    }
}
