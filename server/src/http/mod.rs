//! The page, the API, the text endpoint and WHIP.

mod access;
mod body;
mod calls;
mod cluster;
mod completions;
mod control;
mod deletion;
mod description;
mod dialling;
mod events;
mod json;
mod listener;
mod messages;
mod outcomes;
mod page;
mod problem;
mod status;
mod tokens;
mod twilio;
mod whip;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use access::{Access, Scope, Shown};
use antiphon_telephony::{Dialer, Media, SipListener, WebRtcListener};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Router, middleware};
use body::JsonBody;
pub use listener::{Certificates, HttpsArgs, Listener};
use parking_lot::Mutex;
use problem::Problem;
use serde_json::Value;
pub use twilio::TwilioArgs;
use utoipa_axum::router::OpenApiRouter;

use crate::serve::Args;
use crate::switchboard::{Desk, Switchboard};

struct Site {
    board: Arc<Switchboard>,
    access: Access,
    completions: completions::Completions,
    webrtc: WebRtcListener,
    /// Browsers' calls, by id.
    sessions: Mutex<HashMap<String, whip::Session>>,
    sip: SocketAddr,
    dialer: Dialer,
    ice_servers: Vec<Value>,
    jaeger_url: Option<String>,
    description: Bytes,
}

type Shared = State<Arc<Site>>;
/// Routes with their entries in the OpenAPI description, so that neither can be added without the other.
type Routes = OpenApiRouter<Arc<Site>>;

impl Site {
    fn desk(&self, scope: &Scope, name: &str) -> Result<Arc<Desk>, Problem> {
        let desk = self.board.named(name).filter(|desk| scope.reaches(desk));
        desk.ok_or(Problem::not_found("no agent has this name; see /api/server"))
    }

    fn desks(&self, scope: &Scope) -> Vec<Arc<Desk>> {
        self.board.desks().iter().filter(|desk| scope.reaches(desk)).cloned().collect()
    }

    /// Uses the store off the threads that carry calls.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Switchboard) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Problem> {
        let board = self.board.clone();
        let done = tokio::task::spawn_blocking(move || work(&board)).await;
        done.unwrap_or_else(|cause| Err(cause.to_string())).map_err(Problem::unavailable)
    }
}

pub fn routes(board: Arc<Switchboard>, media: Media, webrtc: WebRtcListener, sip: &SipListener, args: &Args) -> Router {
    let guarded = [
        status::routes(),
        access::routes(),
        tokens::routes(),
        calls::routes(),
        deletion::routes(),
        dialling::routes(),
        control::routes(),
        messages::routes(),
        outcomes::routes(),
        events::routes(),
        cluster::routes(),
        description::routes(),
        completions::routes(),
        whip::routes(),
    ];
    let open = [page::routes(), status::probes(), twilio::routes(board.clone(), media, &args.twilio)];
    let (guarded, guarded_entries) = guarded.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let (open, open_entries) = open.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let site = Arc::new(Site {
        access: Access::start(args.token.clone(), &args.allow_origin, &board.store),
        board,
        completions: completions::Completions::default(),
        webrtc,
        sessions: Mutex::default(),
        sip: sip.local_addr(),
        dialer: sip.dialer(),
        ice_servers: args.ice_server.clone(),
        jaeger_url: args.jaeger.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned()),
        description: description::write(guarded_entries, open_entries).into(),
    });
    let wrong_method = async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method");
    let to_owner = middleware::from_fn_with_state(site.clone(), cluster::to_owner);
    guarded
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(site.clone(), access::hide_others_calls))
        .layer(to_owner.clone())
        .layer(middleware::from_fn_with_state(site.clone(), access::guard))
        .merge(open.method_not_allowed_fallback(wrong_method).layer(to_owner))
        .fallback(page::file)
        .with_state(site)
}
