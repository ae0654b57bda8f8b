//! What tenants could share by accident, beyond what the walk tries: keys, conversations, and a public page's token.

use serde_json::json;

use super::{Answer, OPERATOR, make_token, offer, request, token_of, two_tenants};
use crate::absentee::Absentee;
use crate::desk::{agent, vendors};

#[tokio::test]
async fn one_idempotency_key_is_two_for_two_tenants() {
    let (vendors, callee) = (vendors().await, Absentee::responding("486 Busy Here").await);
    let server = two_tenants(&vendors, &callee.allowed()).args(["--token", OPERATOR]).serve().await;
    let (north, south) = (token_of(&server, "north", "write").await, token_of(&server, "south", "write").await);
    let dial = async |token: &str, agent: &str| {
        let request = request(&server, token, "POST /api/calls", &json!({"agent": agent, "to": callee.uri}));
        Answer::to(request.header("idempotency-key", "visit-7")).await
    };
    let first = dial(&north, "north-desk").await.of(201);
    dial(&south, "north-desk").await.of(404);
    let second = dial(&south, "south-desk").await.of(201);
    assert!(second["tenant"] == "south" && second["id"] != first["id"], "{second}");
    assert_eq!(dial(&north, "north-desk").await.of(201)["id"], first["id"]);

    let repeats = server.api.get("/api/access-log").await["reads"].take();
    assert_eq!((repeats.as_array().unwrap().len(), &repeats[0]["call_ids"]), (1, &json!([first["id"]])));
}

#[tokio::test]
async fn another_tenant_does_not_continue_a_conversation_by_sending_its_messages() {
    let vendors = vendors().await;
    let server = two_tenants(&vendors, "").args(["--token", OPERATOR]).serve().await;
    let reply = async |tenant: &str, messages| {
        let (token, model) = (token_of(&server, tenant, "write").await, format!("{tenant}-desk"));
        let body = json!({"model": model, "messages": messages});
        Answer::to(request(&server, &token, "POST /v1/chat/completions", &body)).await.of(200)
    };
    let question = json!({"role": "user", "content": "When do you open?"});
    let first = reply("north", json!([question])).await;
    let history = json!([question, first["choices"][0]["message"], question]);
    assert_eq!(reply("south", history.clone()).await["antiphon"]["continued"], false);
    assert_eq!(reply("north", history).await["antiphon"]["continued"], true);
}

#[tokio::test]
async fn a_public_pages_token_can_be_kept_to_one_agent() {
    const SHOP: &str = "https://shop.test";
    let vendors = vendors().await;
    let antiphon = two_tenants(&vendors, "").and_agent("staff.toml", &agent("staff", &vendors, "tenant = 'north'"));
    let server = antiphon.args(["--token", OPERATOR, "--allow-origin", SHOP]).serve().await;
    let wanted = json!({"name": "web site", "tenant": "north", "may": "call", "agent": "north-desk"});
    let (_, token) = make_token(&server, wanted).await;
    for (agent, status) in [("north-desk", 201), ("staff", 404), ("south-desk", 404)] {
        let request = request(&server, &token, &format!("POST /whip/{agent}"), &offer());
        Answer::to(request.header("origin", SHOP).header("sec-fetch-site", "cross-site")).await.of(status);
    }
}
