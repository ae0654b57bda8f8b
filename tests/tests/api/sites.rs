//! What other sites' pages can do to a server on loopback.

use serde_json::json;

use crate::absentee::Absentee;
use crate::desk::{desk, text};
use crate::{expect, post, switch};

const SHOP: &str = "https://shop.test";

#[tokio::test]
async fn with_no_token_no_other_site_can_change_anything() {
    let callee = Absentee::responding("486 Busy Here").await;
    let (_vendors, antiphon) = desk(&callee.allowed()).await;
    let server = antiphon.args(["--allow-origin", SHOP]).serve().await;
    let call = server.dial("agent").await;
    let (api, id) = (&server.api, call.record().await["id"].take());
    let changes = || {
        [
            post(&server, "/api/calls", json!({"agent": "agent", "to": callee.uri})),
            switch(&server, "agent", false),
            api.client.post(api.url(&format!("/api/calls/{}/hangup", text(&id)))),
            api.client.post(api.url("/api/messages/none/done")),
        ]
    };
    let rebound = format!("other.test:{}", api.address.port());
    for headers in [
        &[("origin", "https://other.test")][..],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1")],
        &[("sec-fetch-site", "cross-site")],
        &[("origin", SHOP)],
        &[("origin", SHOP), ("authorization", "Bearer anything")],
        &[("origin", &format!("http://{rebound}")), ("host", &rebound), ("sec-fetch-site", "same-origin")],
    ] {
        for request in changes() {
            expect(403, headers.iter().fold(request, |request, &(name, value)| request.header(name, value))).await;
        }
    }
    assert!(callee.calls("").is_empty() && call.record().await["ended_at"].is_null());
    assert_eq!(expect(200, api.request("/api/server").header("origin", SHOP)).await["agents"][0]["on"], true);

    for (request, status) in changes().into_iter().zip([201, 200, 202, 404]) {
        expect(status, request.header("origin", api.url("")).header("sec-fetch-site", "same-origin")).await;
    }
}

#[tokio::test]
async fn a_site_that_is_let_in_changes_things_with_the_token_and_not_with_the_cookie() {
    const TOKEN: &str = "0123456789abcdef";
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--token", TOKEN, "--allow-origin", SHOP]).serve().await;
    let from_shop = || switch(&server, "agent", false).header("origin", SHOP).header("sec-fetch-site", "same-site");
    expect(401, switch(&server, "agent", false)).await;
    expect(403, from_shop().header("cookie", format!("antiphon_token={TOKEN}"))).await;
    expect(403, from_shop().header("cookie", format!("antiphon_token={TOKEN}")).bearer_auth("wrong")).await;
    expect(200, from_shop().bearer_auth(TOKEN)).await;
}
