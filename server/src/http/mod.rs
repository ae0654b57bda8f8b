//! The page, the API, the text endpoint and WHIP.

mod access;
mod body;
mod calls;
mod completions;
mod control;
mod description;
mod dialling;
mod events;
mod json;
mod messages;
mod outcomes;
mod page;
mod problem;
mod status;
mod twilio;
mod whip;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use access::Access;
use antiphon_telephony::{Dialer, Media, SipListener, WebRtcListener, WebRtcSession};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Router, middleware};
use body::JsonBody;
use parking_lot::Mutex;
use problem::Problem;
use serde_json::Value;
use tokio::net::TcpListener;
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
    sessions: Mutex<HashMap<String, WebRtcSession>>,
    /// Held from the look-up of an idempotency key until it is claimed.
    keyed_calls: tokio::sync::Mutex<()>,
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
    fn desk(&self, name: &str) -> Result<Arc<Desk>, Problem> {
        self.board.named(name).ok_or(Problem::not_found("no agent has this name; see /api/server"))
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

pub async fn bind(address: SocketAddr) -> Result<TcpListener, String> {
    TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AddrInUse => {
            format!("cannot listen for HTTP on {address}: the port is in use; stop what holds it or choose another")
        }
        _ => format!("cannot listen for HTTP on {address}: {cause}"),
    })
}

pub fn routes(board: Arc<Switchboard>, media: Media, webrtc: WebRtcListener, sip: &SipListener, args: &Args) -> Router {
    let guarded = [
        status::routes(),
        access::routes(),
        calls::routes(),
        dialling::routes(),
        control::routes(),
        messages::routes(),
        outcomes::routes(),
        events::routes(),
        description::routes(),
        completions::routes(),
        whip::routes(),
    ];
    let open = [page::routes(), status::probes(), twilio::routes(board.clone(), media, &args.twilio)];
    let (guarded, guarded_entries) = guarded.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let (open, open_entries) = open.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let site = Arc::new(Site {
        board,
        access: Access::new(args.token.clone(), &args.allow_origin),
        completions: completions::Completions::default(),
        webrtc,
        sessions: Mutex::default(),
        keyed_calls: tokio::sync::Mutex::default(),
        sip: sip.local_addr(),
        dialer: sip.dialer(),
        ice_servers: args.ice_server.clone(),
        jaeger_url: args.jaeger.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned()),
        description: description::write(guarded_entries, open_entries).into(),
    });
    let wrong_method = async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method");
    guarded
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(site.clone(), access::guard))
        .merge(open.method_not_allowed_fallback(wrong_method))
        .fallback(page::file)
        .with_state(site)
}
