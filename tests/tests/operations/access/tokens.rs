//! Making, listing and revoking tokens while servers run.

use antiphon_postgres::Relay;
use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Antiphon, Exit};
use serde_json::{Value, json};

use super::{Answer, OPERATOR, ask, make_token, request, token_of, two_tenants, until};
use crate::desk::{text, vendors};

async fn tokens(antiphon: &Antiphon, arguments: &str) -> Exit {
    antiphon.without_agents().args(arguments.split(' ')).run("tokens", "").await
}

#[tokio::test]
async fn the_command_makes_and_revokes_a_token_beside_a_running_server() {
    let vendors = vendors().await;
    let antiphon = two_tenants(&vendors, "");
    let server = antiphon.serve().await;
    let first = json!({"name": "desk", "tenant": "north", "may": "read"});
    Answer::to(request(&server, "anything", "POST /api/tokens", &first)).await.of(409);

    let made = tokens(&antiphon, "create desk --tenant north --may read").await;
    let secret = made.stdout.trim();
    let seen = ask(&server, secret, "GET /api/server").await.of(200);
    assert_eq!((seen["agents"].as_array().unwrap().len(), text(&seen["token"]["name"])), (1, "desk"));
    // Or a tenant would see more by leaving its token out.
    ask(&server, "anything", "GET /api/server").await.of(401);

    let (id, listed) = (text(&seen["token"]["id"]), tokens(&antiphon, "list").await.stdout);
    assert!(made.stderr.contains(id) && listed.contains(id) && !listed.contains(secret), "{listed}");
    let mut stream = request(&server, secret, "GET /api/events", &Value::Null).send().await.unwrap();
    assert_eq!(tokens(&antiphon, &format!("revoke {id}")).await.code, Some(0));
    soon(async { while stream.chunk().await.unwrap().is_some() {} }).await;
    ask(&server, secret, "GET /api/server").await.of(401);
    let listed: Value = serde_json::from_str(&tokens(&antiphon, "list --json").await.stdout).unwrap();
    assert!(listed["tokens"][0]["revoked_at"].is_string());

    let exit = server.stop().await;
    let files = std::fs::read_dir(antiphon.data()).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let all: String = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([exit.stderr]).collect();
    assert!(all.contains(id) && !all.contains(&secret[4..]));
}

#[tokio::test]
async fn a_wrong_request_for_a_token_is_told_why() {
    let antiphon = Antiphon::agent("");
    for (arguments, cause) in [
        ("create desk --may read", "name the token's tenant"),
        ("create desk --may read --tenant north --all-tenants", "name the token's tenant"),
        ("create desk --may read --tenant n/orth", "letters, digits"),
        ("create desk --may admin --tenant north", "call, read, write"),
        ("create desk --may write --tenant north --agent a", "only a token that may `call`"),
        ("create de\nsk --may read --tenant north", "on one line"),
        ("revoke nothing", "no token has this id"),
    ] {
        let exit = tokens(&antiphon, arguments).await;
        assert!(exit.code == Some(2) && exit.stderr.contains(cause), "{arguments}: {exit:?}");
    }
}

#[tokio::test]
async fn tokens_hold_on_every_node_and_through_an_outage_and_so_does_the_log() {
    let (vendors, database) = (vendors().await, antiphon_postgres::new_database());
    let relay = Relay::to(&database);
    let node = |url: &str| two_tenants(&vendors, "").args(["--token", OPERATOR, "--database", url]);
    let (cut_off, one) = (node(&relay.url()), node(&database).serve().await);
    let other = cut_off.serve().await;

    let (id, revoked) = make_token(&one, json!({"name": "left", "tenant": "north", "may": "read"})).await;
    let (north, south) = (token_of(&one, "north", "write").await, token_of(&one, "south", "write").await);
    until(async || ask(&other, &south, "GET /api/server").await.status == 200).await;
    ask(&other, &revoked, "GET /api/server").await.of(200);
    ask(&one, OPERATOR, &format!("DELETE /api/tokens/{id}")).await.of(200);
    ask(&one, &revoked, "GET /api/server").await.of(401);
    until(async || ask(&other, &revoked, "GET /api/server").await.status == 401).await;

    let live = other.dial("north-desk").await;
    let call = text(&live.record().await["id"]).to_owned();
    let say = async |token: &str, call: &str| {
        Answer::to(request(&one, token, &format!("POST /api/calls/{call}/context"), &json!({"text": "Hi."}))).await
    };
    until(async || say(&north, &call).await.status == 202).await;
    assert_eq!(say(&south, &call).await, say(&south, "01900000-0000-7000-8000-000000000000").await);

    relay.cut();
    ask(&other, &north, &format!("GET /api/calls/{call}")).await.of(200);
    assert_ne!(ask(&other, &south, &format!("GET /api/calls/{call}")).await.status, 200);
    other.stop().await;
    let other = cut_off.serve().await;
    until(async || ask(&other, &north, "GET /api/server").await.status == 200).await;
    ask(&other, &revoked, "GET /api/server").await.of(401);

    relay.mend();
    until(async || one.api.get("/api/access-log?tenant=north").await["reads"][0]["call_ids"] == json!([call])).await;
}
