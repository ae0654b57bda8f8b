//! Stand-ins for Deepgram, OpenAI and Cartesia that are light enough to share two cores with hundreds of calls.
//!
//! They listen on loopback, take any key, and print `ready` with their address. `GET /stats` gives their counts.

mod chat;
mod listen;
mod speak;

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::{State, WebSocketUpgrade};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use clap::Parser;
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpSocket;

/// Enough for every call of a node to connect at once.
const BACKLOG: u32 = 4096;

/// Mock speech to text, LLM and text to speech, with fixed delays.
#[derive(Parser)]
struct Args {
    /// 0 picks a free one.
    #[arg(long, default_value_t = 8090)]
    port: u16,
    /// How late each transcript is.
    #[arg(long = "stt-ms", value_name = "MS", default_value = "100", value_parser = milliseconds)]
    transcript: Duration,
    /// The time to a reply's first token.
    #[arg(long = "ttft-ms", value_name = "MS", default_value = "100", value_parser = milliseconds)]
    first_token: Duration,
    /// The time to each further token.
    #[arg(long = "token-ms", value_name = "MS", default_value = "5", value_parser = milliseconds)]
    next_token: Duration,
    /// The time from a word's text to its audio.
    #[arg(long = "tts-ms", value_name = "MS", default_value = "100", value_parser = milliseconds)]
    first_audio: Duration,
}

fn milliseconds(text: &str) -> Result<Duration, std::num::ParseIntError> {
    text.parse::<u16>().map(|ms| Duration::from_millis(ms.into()))
}

#[derive(Default, Serialize)]
struct Stats {
    stt_streams: AtomicU64,
    llm_requests: AtomicU64,
    tts_contexts: AtomicU64,
}

/// Gives the new total.
fn count(counter: &AtomicU64) -> u64 {
    counter.fetch_add(1, Ordering::Relaxed) + 1
}

struct Vendors {
    args: Args,
    stats: Stats,
}

type Shared = State<&'static Vendors>;

/// The whole read buffer is zeroed for every read.
fn with_a_small_buffer(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade.read_buffer_size(2048)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let vendors: &Vendors = Box::leak(Box::new(Vendors { args: Args::parse(), stats: Stats::default() }));
    let models = json!({"object": "list", "data": [{"id": "mock", "object": "model", "created": 0, "owned_by": ""}]});
    let routes = Router::new()
        .route("/v1/listen", get(listen::accept))
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/models", get(Json(models)))
        .route("/tts/websocket", get(speak::accept))
        .route("/stats", get(async |State(vendors): Shared| Json(&vendors.stats)))
        .with_state(vendors);

    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, vendors.args.port).into())?;
    let listener = socket.listen(BACKLOG)?;
    println!("ready {}", listener.local_addr()?);
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await
}
