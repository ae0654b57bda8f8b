//! `antiphon serve`: opens the ports, warms the agents, and answers calls until it is stopped.

mod args;
mod console;
mod numbers;
mod quotas;
mod sip;
mod sip_args;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use antiphon_runtime::{Agent, FailureKind, Models, Node};
use antiphon_telephony::{Media, SipListener, WebRtcListener};
pub use args::Args;
pub use console::Console;
pub use numbers::desk_for;
use quotas::Quotas;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::store::Store;
use crate::switchboard::{Desk, Switchboard};
use crate::telemetry::Telemetry;
use crate::{calls_out, check, http};

/// How long far ends have to acknowledge our hanging up, and webhooks to hear of it.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub async fn run(args: Args) -> Result<(), Failure> {
    let files = check::load_together(&args.agents)?;
    let quotas = quotas::of_tenants(&files).map_err(Failure::Usage)?;
    args.check_exposure().map_err(Failure::Usage)?;
    let sip_config = args.sip_config(&files).map_err(Failure::Usage)?;
    let telemetry = Telemetry::start().map_err(Failure::Usage)?;
    let stop_asked = stop_signal()?;

    let media = Media::start();
    args.sip.configure(&media);
    let mut sip = SipListener::open(sip_config, &media).await?;
    let web = http::bind(args.http).await?;
    let webrtc = WebRtcListener::bind(args.webrtc_address(), args.public_address, &media).await?;
    let metrics = Arc::new(Metrics::new(media.clone()));
    let counted = metrics.clone();
    let store = Store::open(&args.data, move || counted.record_dropped())?;
    let node = Node::new(args.trace_frames, args.delays());
    let board = Arc::new(Switchboard::open(files, node, args.max_calls, store, metrics)?);
    calls_out::connect(board.node(), sip.dialer());

    let (sip_address, web_address) = (sip.local_addr(), web.local_addr().map_err(|cause| cause.to_string())?);
    board.console.say(format!("SIP   sip:{sip_address}\nHTTP  http://{web_address}\nRTC   {}", webrtc.local_addr()));
    let routes = http::routes(board.clone(), media, webrtc.clone(), &sip, &args);
    let warming = async {
        warm(&board, &quotas, &args.data).await?;
        board.console.ready(&board.desks(), sip_address, web_address);
        std::future::pending().await
    };
    let result = tokio::select! {
        failure = warming => failure,
        result = axum::serve(web, routes) => result.map_err(|cause| format!("HTTP stopped: {cause}").into()),
        () = sip::answer_calls(&mut sip, &board) => Err("SIP stopped".to_owned().into()),
        () = stop_asked => Ok(()),
    };

    board.stopping.cancel();
    board.calls.close();
    tokio::join!(board.calls.wait(), sip.close(PATIENCE), webrtc.close(PATIENCE));
    tokio::task::block_in_place(|| board.store.close());
    board.webhooks.close(PATIENCE).await;
    tokio::task::block_in_place(|| {
        board.console.close();
        telemetry.shutdown();
    });
    result
}

fn stop_signal() -> Result<impl Future<Output = ()>, String> {
    let listen = |kind| signal(kind).map_err(|cause| format!("cannot listen for signals: {cause}"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// An agent whose vendor is down keeps no other from its calls.
async fn warm(board: &Switchboard, quotas: &Quotas, data: &Path) -> Result<(), Failure> {
    let models = Models::new();
    let desks = board.desks();
    let desks = desks.iter().map(|desk| warm_desk(board, desk, &models, quotas, data));
    futures_util::future::try_join_all(desks).await.map(drop)
}

async fn warm_desk(
    board: &Switchboard,
    desk: &Desk,
    models: &Models,
    quotas: &Quotas,
    data: &Path,
) -> Result<(), Failure> {
    let failed = |error| Failure::Other(format!("agent `{}`: {error}", desk.file.name));
    let mut agent = Agent::load(desk.file.clone(), models, data).await.map_err(failed)?;
    if let Some(quota) = quotas.get(&desk.file.tenant) {
        agent.share_quota(quota.clone());
    }
    board
        .console
        .say(format!("Warming `{}`. Its fixed sentences are voiced once, which can take a minute.", desk.file.name));
    let (mut wait, mut reported) = (Duration::from_millis(250), String::new());
    while let Err(error) = agent.warm(Some(&data.join("phrases"))).await {
        if error.kind != FailureKind::Unavailable {
            return Err(failed(error));
        }
        if reported != error.cause {
            tracing::warn!("agent `{}` is not ready, and will be tried until it is: {error}", desk.file.name);
            reported = error.cause;
        }
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(LONGEST_RETRY);
    }
    let agent = Arc::new(agent);
    board.metrics.watch_providers(agent.clone());
    tokio::spawn(board.stopping.clone().run_until_cancelled_owned(agent.clone().watch_providers()));
    let _ = desk.agent.set(agent);
    Ok(())
}
