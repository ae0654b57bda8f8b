//! One node's API, for a call that the other has.

use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Api, Server};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

use super::{Pair, TOKEN, database, lists, talks, until};
use crate::desk::{ANSWER, desk, text, words};

fn request(api: &Api, method: Method, path: &str) -> RequestBuilder {
    api.client.request(method, api.url(path)).bearer_auth(TOKEN)
}

async fn outcome(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// The status and the body.
pub async fn control(server: &Server, id: &str, what: &str, json: &'static str) -> (u16, String) {
    let post = request(&server.api, Method::POST, &format!("/api/calls/{id}/{what}"));
    outcome(post.header("content-type", "application/json").body(json)).await
}

pub struct Events {
    stream: Response,
    text: Vec<u8>,
}

impl Events {
    pub async fn of(server: &Server) -> Self {
        Self::with(server, TOKEN).await
    }

    async fn with(server: &Server, token: &str) -> Self {
        let request = server.api.client.get(server.api.url("/api/events")).bearer_auth(token);
        let stream = request.timeout(std::time::Duration::from_secs(600)).send().await.unwrap();
        Self { stream: stream.error_for_status().unwrap(), text: Vec::new() }
    }

    /// All the events so far, once one of them is `wanted`.
    pub async fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        soon(async {
            loop {
                let text = String::from_utf8_lossy(&self.text);
                let data = text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok());
                let events: Vec<Value> = data.collect();
                if events.iter().any(&wanted) {
                    return events;
                }
                self.text.extend(self.stream.chunk().await.unwrap().expect("the stream stays open"));
            }
        })
        .await
    }
}

#[tokio::test]
async fn two_servers_with_nothing_but_a_database_in_common_are_a_cluster() {
    let (_vendors, antiphon) = desk("").await;
    let antiphon = antiphon.args(["--database", &database().await]);
    let (one, other) = tokio::join!(antiphon.serve(), antiphon.serve());
    let mut call = one.dial_from(other.phone("agent").await, &[]).await;
    let record = call.record().await;
    assert_eq!(record["node"], other.api.address.to_string());
    assert_eq!(control(&one, text(&record["id"]), "hangup", "{}").await.0, 202);
    assert_eq!(call.hung_up().await["end_cause"], "agent_hung_up");
}

#[tokio::test]
async fn a_call_is_seen_driven_and_heard_from_the_other_node() {
    let pair = Pair::on(&database().await, "record = true").await;
    let Pair { a, b, .. } = &pair;
    let mut events = Events::of(a).await;
    let mut call = a.dial_from(b.phone("agent").await, &[]).await;
    let id = text(&call.record().await["id"]).to_owned();
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!(a.api.calls("live=true").await[0]["node"], "b");
    until(async || lists(a, &["a", "b"]).await[1]["calls"] == 1).await;

    assert_eq!(control(a, &id, "say", r#"{"text": "One more thing."}"#).await.0, 202);
    events.until(|event| event["type"] == "agent_words" && event["text"] == "One more thing.").await;
    let (status, cause) = control(a, &id, "keys", r#"{"keys": "x"}"#).await;
    assert_eq!((status, &cause), (400, &control(b, &id, "keys", r#"{"keys": "x"}"#).await.1));
    let hang_up = a.api.url(&format!("/api/calls/{id}/hangup"));
    assert_eq!(outcome(a.api.client.post(&hang_up)).await.0, 401);
    // As the dashboard does it.
    let from_page = a.api.client.post(&hang_up).header("cookie", format!("antiphon_token={TOKEN}"));
    assert_eq!(outcome(from_page.header("origin", a.api.url(""))).await.0, 202);
    assert_eq!(call.hung_up().await["end_cause"], "agent_hung_up");
    assert_eq!(control(a, &id, "hangup", "{}").await.0, 409);
    assert_eq!(control(a, "01a2acf5-c5aa-7320-9d97-9990c2694a46", "hangup", "{}").await.0, 404);
    let seen = events.until(|event| event["type"] == "ended").await;
    assert_eq!(seen.iter().filter(|event| event["type"] == "call").count(), 1);

    let path = format!("/api/calls/{id}/recording");
    let sound = async |node: &Server| node.api.request(&path).send().await.unwrap().bytes().await.unwrap();
    let whole = sound(a).await;
    assert!(whole.len() > 32_000 && whole == sound(b).await);
    let part = a.api.request(&path).header("range", "bytes=8-11").send().await.unwrap();
    assert_eq!((part.status().as_u16(), &*part.text().await.unwrap()), (206, "WAVE"));

    let Pair { a, b, .. } = pair;
    b.stop().await;
    let (status, cause) = outcome(a.api.request(&path)).await;
    assert!(status == 502 && cause.contains("node `b`"), "{status} {cause}");
}

#[tokio::test]
async fn a_browser_hangs_up_at_either_node() {
    let pair = Pair::on(&database().await, "").await;
    let offer = || request(&pair.b.api, Method::POST, "/whip/agent").header("content-type", "application/sdp");
    let mut location = String::new();
    until(async || {
        let answer = offer().body(text(&crate::access::offer()).to_owned()).send().await.unwrap();
        answer.headers().get("location").map(|path| location = path.to_str().unwrap().into()).is_some()
    })
    .await;
    assert_eq!(outcome(request(&pair.a.api, Method::DELETE, &location)).await.0, 200);
    pair.a.api.until("agent=agent", |call| call["ended_at"].is_string()).await;
    assert_eq!(outcome(request(&pair.a.api, Method::DELETE, &location)).await.0, 404);
}

#[tokio::test]
async fn a_request_makes_one_hop_and_a_node_that_is_stuck_is_named() {
    let pair = Pair::on(&database().await, "").await;
    let Pair { a, b, .. } = &pair;
    let mut call = a.dial_from(b.phone("agent").await, &[]).await;
    let id = text(&call.record().await["id"]).to_owned();
    let nodes = lists(a, &["a", "b"]).await;
    let passed_on = request(&a.api, Method::POST, &format!("/api/calls/{id}/hangup"));
    assert_eq!(outcome(passed_on.header("antiphon-node", text(&nodes[0]["id"]))).await.0, 421);
    talks(&mut call).await;

    b.signal("STOP").await;
    let (status, cause) = control(a, &id, "hangup", "{}").await;
    assert!(status == 504 && cause.contains("node `b`, which has this call, did not answer"), "{status} {cause}");
}

#[tokio::test]
async fn nodes_on_https_trust_the_certificate_that_each_has_published() {
    let (vendors, database) = (crate::desk::vendors().await, database().await);
    let start = async |name, sip| {
        let antiphon = super::node(name, &vendors, &database, sip, "").args(["--http-cert", "both.pem"]);
        // Nobody has signed it, and it does not name the node.
        let made = rcgen::generate_simple_self_signed(["voice.test".into()]).unwrap();
        std::fs::write(antiphon.folder().join("both.pem"), made.cert.pem() + &made.signing_key.serialize_pem())
            .unwrap();
        (antiphon.start().await, reqwest::Certificate::from_der(made.cert.der()).unwrap())
    };
    let [sip_a, sip_b] = super::daemon::free_addresses();
    let ((a, certificate), (b, _)) = tokio::join!(start("a", sip_a), start("b", sip_b));
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([certificate]);
    let client = client.resolve("voice.test", a.api.address).build().unwrap();
    let calls = format!("https://voice.test:{}/api/calls", a.api.address.port());

    let mut call = b.dial("agent").await;
    until(async || {
        let page: Value = client.get(&calls).bearer_auth(TOKEN).send().await.unwrap().json().await.unwrap();
        let Some(id) = page["calls"][0]["id"].as_str() else { return false };
        assert_eq!(outcome(client.post(format!("{calls}/{id}/hangup")).bearer_auth(TOKEN)).await, (202, "".into()));
        true
    })
    .await;
    call.phone.expect_request("BYE").await;
}

#[tokio::test]
async fn a_tenants_token_gets_nothing_of_another_tenant_from_the_other_node() {
    let vendors = crate::desk::vendors().await;
    let (database, [sip_a, sip_b]) = (database().await, super::daemon::free_addresses());
    let south = crate::desk::agent("south", &vendors, "tenant = \"south\"");
    let launch =
        |name, sip| super::node(name, &vendors, &database, sip, "tenant = \"north\"").and_agent("south.toml", &south);
    let (launch_a, launch_b) = (launch("a", sip_a), launch("b", sip_b));
    let (a, b) = tokio::join!(launch_a.serve(), launch_b.serve());
    lists(&a, &["a", "b"]).await;
    let wanted = serde_json::json!({"name": "south", "tenant": "south", "may": "write"});
    let made = request(&a.api, Method::POST, "/api/tokens").json(&wanted).send().await.unwrap();
    let made: Value = made.error_for_status().unwrap().json().await.unwrap();
    let token = text(&made["token"]);
    until(async || outcome(b.api.client.get(b.api.url("/api/calls")).bearer_auth(token)).await.0 == 200).await;
    let mut events = Events::with(&a, token).await;

    let mut statuses = Vec::new();
    let mut calls = Vec::new();
    for agent in ["agent", "south"] {
        let call = a.dial_from(b.phone(agent).await, &[]).await;
        let url = a.api.url(&format!("/api/calls/{}/hangup", text(&call.record().await["id"])));
        statuses.push(outcome(a.api.client.post(url).bearer_auth(token)).await.0);
        calls.push(call);
    }
    assert_eq!(statuses, [404, 202]);
    let seen = events.until(|event| event["type"] == "ended").await;
    assert!(seen.iter().all(|event| event["call"]["tenant"] != "north"), "{seen:#?}");
}
