//! The log of reads.

use serde_json::{Value, json};

use super::{Answer, OPERATOR, ask, make_token, past_call, request, token_of, two_tenants};
use crate::desk::{text, vendors};

#[tokio::test]
async fn each_read_is_logged_with_who_what_when_and_where_and_nothing_that_was_said() {
    let vendors = vendors().await;
    let antiphon = two_tenants(&vendors, "").args(["--token", OPERATOR]).env("RUST_LOG", "antiphon::access=info");
    let server = antiphon.serve().await;
    let (call, began) = (past_call(&server, "north").await, jiff::Timestamp::now());
    let (id, secret) = make_token(&server, json!({"name": "nurse", "tenant": "north", "may": "read"})).await;
    let (one, recording) = (format!("/api/calls/{call}"), format!("/api/calls/{call}/recording"));
    let search = "/api/calls?q=welcome";
    for path in [&one, &recording, search, search, "/api/messages", "/api/events", "/api/stats", &one] {
        let request = request(&server, &secret, &format!("GET {path}"), &Value::Null);
        let response = request.header("x-forwarded-for", format!("{secret}, 192.0.2.7")).send().await.unwrap();
        assert_eq!(response.status(), 200);
    }
    ask(&server, &token_of(&server, "south", "read").await, &format!("GET {one}")).await.of(404);

    let log = async |query: &str| server.api.get(&format!("/api/access-log?{query}")).await["reads"].take();
    let whats =
        |reads: &Value| reads.as_array().unwrap().iter().map(|read| text(&read["what"]).to_owned()).collect::<Vec<_>>();
    let reads = log(&format!("token_id={id}")).await;
    assert_eq!(whats(&reads), ["call", "events", "messages", "calls", "recording", "call"]);
    for read in reads.as_array().unwrap() {
        assert_eq!(["token_name", "tenant", "address"].map(|key| text(&read[key])), ["nurse", "north", "127.0.0.1"]);
        assert_eq!(read["call_ids"], if read["what"] == "events" { json!([]) } else { json!([call]) });
        assert!(read["forwarded_for"] == json!(["192.0.2.7"]) && began <= text(&read["at"]).parse().unwrap());
    }
    assert_eq!(whats(&log(&format!("call_id={call}&tenant=north&limit=2")).await), ["call", "messages"]);
    assert_eq!(whats(&log(&format!("token_id={id}&before={}", text(&reads[4]["id"]))).await), ["call"]);
    assert_eq!(log("tenant=south").await, json!([]));
    assert_eq!(log("token_id=operator").await[0]["call_ids"], json!([call]));

    // The log outlives the call, and a restart.
    Answer::to(request(&server, OPERATOR, &format!("DELETE {one}"), &Value::Null)).await.of(200);
    let whole = log("limit=1000").await.to_string() + &server.stop().await.stderr;
    assert!(whole.contains("antiphon::access"));
    for hidden in [&secret, OPERATOR, "elcome", "Ring north"] {
        assert!(!whole.contains(hidden), "{hidden}: {whole}");
    }
    assert_eq!(antiphon.serve().await.api.get(&format!("/api/access-log?token_id={id}")).await["reads"], reads);
}
