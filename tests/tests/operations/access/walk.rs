//! Every route of the OpenAPI description, tried with each kind of token. A route that is not listed here fails it.

use std::collections::BTreeSet;

use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Call, Server};
use serde_json::{Value, json};

use super::{Answer, OPERATOR, ask, make_token, offer, past_call, request, token_of, two_tenants, until};
use crate::absentee::Absentee;
use crate::desk::{text, vendors};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It takes no token, and shows nothing of any tenant.
    Open,
    /// It takes a token, and shows nothing of any tenant.
    Neutral,
    /// It names one call, message or agent.
    Thing,
    /// It lists what the token may see.
    List,
    /// It counts ended calls, or all calls.
    Count(u64),
    Stream,
    /// It names a number, which both tenants know.
    Caller,
    AllTenants,
    Operator,
}
use Kind::*;

/// In an order in which a tenant can use each on its own things.
const ROUTES: &[(&str, Kind)] = &[
    ("GET /", Open),
    ("GET /healthz", Open),
    ("GET /readyz", Open),
    ("POST /twilio/voice", Open),
    ("POST /twilio/voice/{agent}", Open),
    ("GET /twilio/stream/{agent}", Open),
    ("GET /twilio/calls/{ticket}", Open),
    ("POST /twilio/calls/{ticket}", Open),
    ("GET /api/openapi.json", Neutral),
    ("POST /api/session", Neutral),
    ("DELETE /api/session", Neutral),
    ("GET /metrics", AllTenants),
    ("GET /api/nodes", AllTenants),
    ("GET /api/tokens", Operator),
    ("POST /api/tokens", Operator),
    ("DELETE /api/tokens/{id}", Operator),
    ("GET /api/access-log", Operator),
    ("GET /api/server", List),
    ("GET /v1/models", List),
    ("GET /api/calls", List),
    ("GET /api/messages", List),
    ("GET /api/outcomes", Count(1)),
    ("GET /api/stats", Count(2)),
    ("GET /api/events", Stream),
    ("GET /api/calls/{id}", Thing),
    ("GET /api/calls/{id}/recording", Thing),
    ("POST /api/messages/{id}/done", Thing),
    ("DELETE /api/messages/{id}/done", Thing),
    ("POST /v1/chat/completions", Thing),
    ("POST /api/calls", Thing),
    ("POST /whip/{agent}", Thing),
    ("DELETE /whip/{agent}/{id}", Thing),
    ("POST /api/calls/{id}/say", Thing),
    ("POST /api/calls/{id}/context", Thing),
    ("POST /api/calls/{id}/keys", Thing),
    ("POST /api/calls/{id}/transfer", Thing),
    ("POST /api/calls/{id}/hangup", Thing),
    ("PUT /api/agents/{agent}/switch", Thing),
    ("DELETE /api/calls/{id}", Thing),
    ("DELETE /api/callers/{number}", Caller),
];

/// What one tenant has.
#[derive(Clone)]
struct Things {
    agent: String,
    past: String,
    live: String,
    message: String,
    /// A browser's call. They end by themselves, so one is started when it is needed.
    browser: String,
    callee: String,
}

impl Things {
    async fn of(server: &Server, tenant: &str, callee: &Absentee) -> (Self, Call) {
        let (agent, past) = (format!("{tenant}-desk"), past_call(server, tenant).await);
        let mut call = server.dial(&agent).await;
        call.reply().await;
        let live = text(&call.record().await["id"]).to_owned();
        let message = text(&server.api.get(&format!("/api/messages?call_id={past}")).await["messages"][0]["id"]).into();
        (Self { agent, past, browser: live.clone(), live, message, callee: callee.uri.clone() }, call)
    }

    fn imaginary(&self) -> Self {
        let [past, live, message, browser] = [(); 4].map(|()| "01900000-0000-7000-8000-000000000000".to_owned());
        Self { agent: "nobody".into(), past, live, message, browser, callee: self.callee.clone() }
    }

    fn request(&self, server: &Server, token: &str, route: &str) -> reqwest::RequestBuilder {
        let (id, body) = match route.rsplit('/').next().unwrap() {
            "say" | "context" => (&self.live, json!({"text": "Hello."})),
            "keys" => (&self.live, json!({"keys": "1"})),
            "transfer" => (&self.live, json!({"target": "nowhere"})),
            "hangup" => (&self.live, Value::Null),
            "done" => (&self.message, Value::Null),
            "switch" => (&self.past, json!({"on": false})),
            "completions" => {
                (&self.past, json!({"model": self.agent, "messages": [{"role": "user", "content": "Hi"}]}))
            }
            _ if route == "POST /api/calls" => (&self.past, json!({"agent": self.agent, "to": self.callee})),
            _ if route == "POST /api/tokens" => (&self.past, json!({"name": "x", "may": "read", "all_tenants": true})),
            _ if route == "POST /whip/{agent}" => (&self.past, offer()),
            _ if route.contains("/whip/") => (&self.browser, Value::Null),
            _ => (&self.past, Value::Null),
        };
        let route = route.replace("{id}", id).replace("{agent}", &self.agent).replace("{ticket}", "none");
        request(server, token, &route.replace("{number}", "+12025550100"), &body)
    }

    async fn ask(&self, server: &Server, token: &str, route: &str) -> Answer {
        Answer::to(self.request(server, token, route)).await
    }

    async fn start_browser_call(&mut self, server: &Server) {
        let started = self.ask(server, OPERATOR, "POST /whip/{agent}").await;
        started.of(201);
        self.browser = started.headers["location"].to_str().unwrap().rsplit('/').next().unwrap().into();
    }

    #[track_caller]
    fn are_not_in(&self, text: &str) {
        for mark in [self.agent.trim_end_matches("-desk"), &self.past, &self.live, &self.message] {
            assert!(!text.contains(mark), "{mark} is in {text}");
        }
    }

    /// All that a change to them would show in.
    async fn state(&self, server: &Server) -> Value {
        let get = async |path: String| server.api.get(&path).await;
        let (live, agents) = (get(format!("/api/calls/{}", self.live)).await, get("/api/server".into()).await);
        let agent = agents["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == self.agent);
        json!([
            get(format!("/api/calls/{}", self.past)).await,
            get(format!("/api/messages?agent={}", self.agent)).await,
            get("/api/tokens".into()).await,
            server.api.calls(&format!("agent={}&direction=out", self.agent)).await,
            [&live["ended_at"], &live["transfers"], &json!(live["turns"].as_array().unwrap().len())],
            agent.unwrap()["on"],
        ])
    }
}

async fn serve(vendors: &antiphon_tests::mocks::Vendors, callee: &Absentee, flags: &[&str]) -> Server {
    let antiphon = two_tenants(vendors, &callee.allowed()).args(["--token", OPERATOR, "--twilio-token", "sesame"]);
    let server = antiphon.args(flags).serve().await;
    let description = server.api.get("/api/openapi.json").await;
    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (described, listed): (BTreeSet<_>, _) = (described.collect(), ROUTES.iter().map(|it| it.0.into()).collect());
    let unknown: Vec<_> = described.symmetric_difference(&listed).collect();
    assert!(unknown.is_empty(), "say in ROUTES, and in server/src/http/access/rules.rs, who may use {unknown:?}");
    server
}

/// The other tenant's call makes its events first, so they would have come by the time that ours do.
async fn check_stream(server: &Server, token: &str, ours: &Things, theirs: &Things) {
    let mut stream = ours.request(server, token, "GET /api/events").send().await.unwrap();
    for things in [theirs, ours] {
        let mut call = server.dial(&things.agent).await;
        call.reply().await;
        call.hang_up().await;
    }
    let mut received = String::new();
    while !received.lines().any(|line| line.contains(r#""type":"ended""#) && line.contains(&ours.agent)) {
        received += &String::from_utf8_lossy(&soon(stream.chunk()).await.unwrap().unwrap());
    }
    theirs.are_not_in(&received);
}

async fn one_tenant_walks(flags: &[&str]) {
    let (vendors, callee) = (vendors().await, Absentee::responding("486 Busy Here").await);
    let server = &serve(&vendors, &callee, flags).await;
    let ((mut ours, _our_call), (mut theirs, _their_call)) =
        tokio::join!(Things::of(server, "south", &callee), Things::of(server, "north", &callee));
    let token = &token_of(server, "south", "write").await;
    until(async || server.api.get("/api/outcomes").await["calls"] == 2).await;
    let before = theirs.state(server).await;

    for &(route, kind) in ROUTES {
        println!("{route}");
        match kind {
            Open | Neutral => {
                let answer = theirs.ask(server, token, route).await;
                assert_eq!(answer.status, theirs.imaginary().ask(server, token, route).await.status);
                // Twilio's refusal repeats the address that was asked for.
                theirs.are_not_in(&answer.body.replace(&format!("/{}", theirs.agent), ""));
            }
            AllTenants | Operator => _ = theirs.ask(server, token, route).await.of(403),
            List => {
                let answer = ours.ask(server, token, route).await;
                assert!(answer.of(200).to_string().contains(&ours.agent));
                theirs.are_not_in(&answer.body);
            }
            Count(own) => assert_eq!(ours.ask(server, token, route).await.of(200)["calls"], own),
            Stream => check_stream(server, token, &ours, &theirs).await,
            Caller => _ = ours.ask(server, token, route).await.of(200),
            Thing => {
                let is_for_a_browser = route == "DELETE /whip/{agent}/{id}";
                if is_for_a_browser {
                    tokio::join!(ours.start_browser_call(server), theirs.start_browser_call(server));
                }
                let answer = theirs.ask(server, token, route).await;
                answer.of(404);
                assert_eq!(answer, theirs.imaginary().ask(server, token, route).await);
                if is_for_a_browser {
                    Things { agent: ours.agent.clone(), ..theirs.clone() }.ask(server, token, route).await.of(404);
                }
                // So the request was sound. No target is allowed to a transfer, which is said only of one's own call.
                let own = ours.ask(server, token, route).await;
                assert!(own.status < 300 || route.ends_with("transfer") && own.status == 403, "{own:?}");
            }
        }
        if matches!(kind, List | Count(_)) {
            let filters = |things: &Things| {
                let Things { agent, past, .. } = things;
                [format!("agent={agent}"), format!("call_id={past}"), format!("q={agent}"), format!("q={past}")]
            };
            for (theirs, imaginary) in filters(&theirs).into_iter().zip(filters(&theirs.imaginary())) {
                let filtered = async |filter| {
                    let page = ask(server, token, &format!("{route}?tenant=north&{filter}")).await.of(200);
                    ["calls", "messages", "agents", "data"]
                        .map(|key| page[key].as_array().map_or(page[key].clone(), |list| list.len().into()))
                };
                assert_eq!(filtered(&theirs).await, filtered(&imaginary).await, "{theirs}");
            }
        }
    }
    assert_eq!(theirs.state(server).await, before);
    ask(server, OPERATOR, &format!("GET /api/calls/{}/recording", theirs.past)).await.of(200);
}

#[tokio::test]
async fn a_tenant_can_neither_read_nor_change_anything_of_anothers_on_sqlite() {
    one_tenant_walks(&[]).await;
}

#[tokio::test]
async fn a_tenant_can_neither_read_nor_change_anything_of_anothers_on_postgresql() {
    one_tenant_walks(&["--database", &antiphon_postgres::new_database()]).await;
}

#[tokio::test]
async fn a_read_token_changes_nothing_a_call_token_only_calls_and_a_wrong_one_gets_nowhere() {
    let (vendors, callee) = (vendors().await, Absentee::responding("486 Busy Here").await);
    let server = &serve(&vendors, &callee, &[]).await;
    let (mut things, _call) = Things::of(server, "north", &callee).await;
    let (reader, caller) = (token_of(server, "north", "read").await, token_of(server, "north", "call").await);
    let (_, auditor) = make_token(server, json!({"name": "auditor", "may": "read", "all_tenants": true})).await;
    let (before, asked) = (things.state(server).await, vendors.seen().llm_requests.len());

    for &(route, kind) in ROUTES.iter().filter(|(_, kind)| *kind != Open) {
        let reads = kind == Neutral || route.starts_with("GET ") && kind != Operator;
        let calls = route.contains(" /whip/") || kind == Neutral && route != "POST /api/session";
        if route == "DELETE /whip/{agent}/{id}" {
            things.start_browser_call(server).await;
        }
        for (token, is_allowed) in [(&reader, reads && kind != AllTenants), (&auditor, reads), (&caller, calls)] {
            let status = things.request(server, token, route).send().await.unwrap().status();
            assert!(if is_allowed { status.is_success() } else { status == 403 }, "{route}: {status}");
        }
        things.ask(server, "wrong", route).await.of(401);
    }
    assert_eq!((things.state(server).await, vendors.seen().llm_requests.len()), (before, asked));
    assert!(callee.calls("").is_empty());
}
