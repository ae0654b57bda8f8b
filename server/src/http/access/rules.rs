//! What each route asks of a token. A route that is not here is the operator's alone, so forgetting one shows nothing.

use axum::http::{Method, StatusCode};

use crate::http::Problem;
use crate::tokens::{Right, Token};

/// Under this, other tenants' calls are hidden before any handler runs.
pub(super) const ONE_CALL: &str = "/api/calls/{id}";

#[derive(Clone, Copy)]
enum Need {
    AnyToken,
    Call,
    Read,
    Write,
    /// What is shown cannot be split by tenant.
    ReadAll,
    Operator,
}

/// A route with a need below `ReadAll` must be under [`ONE_CALL`], take a `Scope`, or show nothing of any tenant.
fn need(method: &Method, route: &str) -> Need {
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    match (method, route) {
        ("GET", "/api/openapi.json") | ("DELETE", "/api/session") => Need::AnyToken,
        ("POST", "/whip/{agent}") | ("DELETE", "/whip/{agent}/{id}") => Need::Call,
        ("POST", "/api/session")
        | (
            "GET",
            "/api/server"
            | "/api/calls"
            | "/api/calls/{id}"
            | "/api/calls/{id}/recording"
            | "/api/messages"
            | "/api/outcomes"
            | "/api/stats"
            | "/api/events"
            | "/v1/models",
        ) => Need::Read,
        (
            "POST",
            "/api/calls"
            | "/api/calls/{id}/say"
            | "/api/calls/{id}/context"
            | "/api/calls/{id}/keys"
            | "/api/calls/{id}/transfer"
            | "/api/calls/{id}/hangup"
            | "/api/messages/{id}/done"
            | "/v1/chat/completions",
        )
        | ("PUT", "/api/agents/{agent}/switch")
        | ("DELETE", "/api/calls/{id}" | "/api/callers/{number}" | "/api/messages/{id}/done") => Need::Write,
        ("GET", "/metrics" | "/api/nodes") => Need::ReadAll,
        _ => Need::Operator,
    }
}

/// The refusal depends on nothing but the token and the route, so it tells nothing of what exists.
pub(super) fn check(token: &Token, method: &Method, route: &str) -> Result<(), Problem> {
    let is_for_all = token.tenant.is_none();
    let cause = match (need(method, route), token.may) {
        (Need::AnyToken, _) | (Need::Call, Right::Call) | (Need::Read, Right::Read) => return Ok(()),
        (Need::Call | Need::Read | Need::Write, Right::Write) => return Ok(()),
        (Need::ReadAll, Right::Read) | (Need::ReadAll | Need::Operator, Right::Write) if is_for_all => return Ok(()),
        (_, Right::Call) => "this token may only start a browser's call",
        (Need::Call | Need::Write, _) => "this token may only read",
        (Need::ReadAll, _) => "this covers every tenant, and needs a token for all tenants",
        (Need::Operator, _) => "this needs the operator's token",
    };
    Err(Problem::new(StatusCode::FORBIDDEN, cause))
}

/// What the access log calls a read of this route, unless its handler says more with a `Shown`.
pub(super) fn logged_as(method: &Method, route: &str) -> Option<&'static str> {
    match route {
        _ if method != Method::GET => None,
        "/api/calls" => Some("calls"),
        "/api/events" => Some("events"),
        "/api/calls/{id}/recording" => Some("recording"),
        _ => route.starts_with(ONE_CALL).then_some("call"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_with_no_rule_is_for_the_operator_alone() {
        let operator = Token::of_operator("operator");
        let allows = |token: &Token| check(token, &Method::GET, "/api/new").is_ok();
        assert!(allows(&operator));
        assert!(!allows(&Token { may: Right::Read, ..operator.clone() }));
        assert!(!allows(&Token { tenant: Some("north".into()), ..operator }));
    }
}
