//! Bearer tokens and OAuth2, against an issuer and a service on loopback.

use std::sync::Arc;
use std::time::Duration;

use antiphon_tools::Toolbox;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{any, post};
use axum::{Json, Router};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Folder, assert_fails, listen, rows, run};

#[derive(Default)]
struct Issuer {
    /// The header and the form of each request for a token. The tokens are t1, t2 and so on.
    asked: Vec<(String, String)>,
    /// Tokens up to this one are refused.
    revoked: usize,
    life: Value,
    refusal: Option<(StatusCode, &'static str)>,
    /// The token of each request to the service.
    seen: Vec<String>,
}

type Shared = Arc<Mutex<Issuer>>;

fn authorization(headers: &HeaderMap) -> String {
    headers.get("authorization").map_or("", |value| value.to_str().unwrap()).into()
}

async fn issue(State(issuer): State<Shared>, headers: HeaderMap, form: String) -> (StatusCode, String) {
    tokio::time::sleep(Duration::from_millis(50)).await;
    let mut issuer = issuer.lock();
    issuer.asked.push((authorization(&headers), form));
    let token = json!({"access_token": format!("t{}", issuer.asked.len()), "expires_in": issuer.life});
    issuer.refusal.map_or((StatusCode::OK, token.to_string()), |(status, body)| (status, body.into()))
}

async fn orders(State(issuer): State<Shared>, headers: HeaderMap) -> Result<Json<Value>, StatusCode> {
    let (mut issuer, token) = (issuer.lock(), authorization(&headers));
    issuer.seen.push(token.clone());
    let is_revoked =
        token.strip_prefix("Bearer t").is_some_and(|number| number.parse::<usize>().unwrap() <= issuer.revoked);
    if is_revoked { Err(StatusCode::UNAUTHORIZED) } else { Ok(Json(json!({"token": token}))) }
}

const OAUTH2: &str = "token_url = 'URL/token', client_id = 'desk 1', client_secret = 'ses:ame', scope = 'a b'";

async fn serve(keys: &str) -> (Toolbox, Shared) {
    let issuer = Shared::default();
    let routes = Router::new().route("/token", post(issue)).route("/v1/orders", any(orders));
    let file = format!(
        "services.shop = {{ url = 'URL/v1/', {keys} }}\n\
         tools.read = {{ service = 'shop', url = 'orders', timeout = '60s' }}\n\
         tools.write = {{ service = 'shop', url = '/orders', method = 'POST', timeout = '60s' }}"
    );
    (Folder::with(&[]).toolbox(&file.replace("URL", &listen(routes.with_state(issuer.clone())).await)), issuer)
}

async fn token_of(tools: &Toolbox, name: &str) -> Value {
    rows(tools, name, json!({})).await[0]["token"].clone()
}

#[tokio::test]
async fn a_fixed_token_is_sent_and_the_client_proves_itself_by_header_or_form() {
    let (tools, _) = serve("token = 'sesame', token_url = ''").await;
    assert_eq!(token_of(&tools, "read").await, "Bearer sesame");
    assert!(!format!("{:?}", tools.toolset()).contains("sesame"));

    let grant = "grant_type=client_credentials&scope=a+b";
    let in_form = format!("{grant}&audience=shop&client_id=desk+1&client_secret=ses%3Aame");
    // The header is "desk%201:ses%3Aame".
    let ways = [
        ("", "Basic ZGVzayUyMDE6c2VzJTNBYW1l", grant),
        (", client_auth = 'form', token_form.audience = 'shop'", "", &in_form),
    ];
    for (keys, header, form) in ways {
        let (tools, issuer) = serve(&format!("{OAUTH2}{keys}")).await;
        assert_eq!(token_of(&tools, "read").await, "Bearer t1");
        assert_eq!(issuer.lock().asked, [(header.to_owned(), form.to_owned())]);
        assert!(!format!("{:?}", tools.toolset()).contains("ses:ame"));
    }
}

#[tokio::test]
async fn many_calls_share_one_token_and_one_refresh() {
    let (tools, issuer) = serve(OAUTH2).await;
    for round in 1..=2 {
        let tokens = join_all((0..20).map(|at| token_of(&tools, ["read", "write"][at % 2]))).await;
        assert_eq!(tokens, vec![json!(format!("Bearer t{round}")); 20]);
        let mut issuer = issuer.lock();
        assert_eq!(issuer.asked.len(), round);
        issuer.revoked = round;
    }
}

#[tokio::test]
async fn a_token_that_has_expired_is_not_sent() {
    let (tools, issuer) = serve(OAUTH2).await;
    issuer.lock().life = json!(0.2);
    token_of(&tools, "read").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    token_of(&tools, "write").await;
    assert_eq!(issuer.lock().seen, ["Bearer t1", "Bearer t2"]);
}

#[tokio::test]
async fn without_a_good_token_a_write_is_known_not_to_be_made_and_no_secret_is_told() {
    let (tools, issuer) = serve(OAUTH2).await;
    let refusals = [
        (StatusCode::UNAUTHORIZED, r#"{"error": "invalid_client", "error_description": "ses:ame"}"#, "invalid_client"),
        (StatusCode::BAD_GATEWAY, "<html>ses:ame</html>", "502 Bad Gateway"),
        (StatusCode::OK, r#"{"error": "ses:ame"}"#, "no `access_token`"),
    ];
    for (status, body, detail) in refusals {
        issuer.lock().refusal = Some((status, body));
        let outcome = run(&tools, "write", json!({})).await;
        assert_fails(&outcome, &["error"], detail);
        assert!(!format!("{outcome:?}").contains("ses:ame") && issuer.lock().seen.is_empty());
    }
    *issuer.lock() = Issuer { revoked: usize::MAX, ..Issuer::default() };
    assert_fails(&run(&tools, "write", json!({})).await, &["401", "4xx", "error"], "401");
    assert_eq!(issuer.lock().seen, ["Bearer t1", "Bearer t2"]);
}

#[test]
fn a_mistake_in_a_service_is_named_without_its_secret() {
    let mistakes = [
        ("token = 'Bearer sesame'", "the token alone"),
        ("client_secret = 'sesame'", "needs a `token_url`"),
        ("token_url = 'https://shop.example/token', client_secret = 'sesame'", "needs a `client_id`"),
        ("token = 'sesame', token_url = 'https://shop.example/t', client_id = 'a', client_secret = 'b'", "keep one"),
        ("token = 'sesame' }\ntools.a = { service = 'shop', url = 'https://other.example/'", "a path under"),
    ];
    for (keys, complaint) in mistakes {
        let error = Folder::with(&[]).load(&format!("services.shop = {{ url = 'https://shop.example', {keys} }}"));
        let error = error.unwrap_err();
        assert!(error.contains(complaint) && !error.contains("sesame"), "{error}");
    }
}
