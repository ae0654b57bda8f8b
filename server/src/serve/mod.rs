//! `antiphon serve`: opens the ports, warms the agents, and answers calls until it is stopped.

mod args;
mod console;
mod descriptors;
mod numbers;
mod quotas;
mod roster;
mod running_args;
mod signals;
mod sip;
mod sip_args;
mod warming;

use std::sync::Arc;
use std::time::Duration;

use antiphon_runtime::Node;
use antiphon_telephony::{Media, SipListener, WebRtcListener};
pub use args::Args;
pub use console::Console;
pub use numbers::desk_for;
use quotas::Quotas;
use roster::Roster;
use signals::StopSignals;
use tokio::signal::unix::SignalKind;
use tokio_util::task::AbortOnDropHandle;

use crate::admission::{Admission, Gauges};
use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::switchboard::Switchboard;
use crate::telemetry::Telemetry;
use crate::{calls_out, check, cluster, http};

/// How long far ends have to acknowledge our hanging up, and webhooks to hear of it.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same for webhooks after a drain, when nobody is in a hurry.
const PATIENCE_AFTER_DRAIN: Duration = Duration::from_secs(5);

pub async fn run(args: Args) -> Result<(), Failure> {
    args.running.log_format.choose();
    let (stop_signals, hang_ups) = (StopSignals::listen()?, signals::listen(SignalKind::hangup())?);
    let files = check::load_together(&args.agents)?;
    let quotas = Quotas::default().following(&files).map_err(Failure::Usage)?;
    args.check_exposure().map_err(Failure::Usage)?;
    args.retention.check().map_err(Failure::Usage)?;
    let sip_config = args.sip_config(&files).map_err(Failure::Usage)?;
    let telemetry = Telemetry::start().map_err(Failure::Usage)?;

    let media = Media::start();
    descriptors::check_limit(&files, args.max_calls);
    args.sip.configure(&media);
    if args.running.panic_on_cue {
        media.panic_on_cue();
    }
    let sip = SipListener::open(sip_config, &media).await?;
    let web = http::Listener::bind(args.http, &args.https).await?;
    let webrtc = WebRtcListener::bind(args.webrtc_address(), args.public_address, &media).await?;
    let admission = Admission::start(&args.admission)?;
    let metrics = Arc::new(Metrics::new(media.clone()).and(Gauges(admission.clone())));
    let counted = metrics.clone();
    let store = args.store.open(&args.data, move || counted.record_dropped())?;
    let node = Node::new(args.trace_frames, args.delays());
    let board = Arc::new(Switchboard::open(files, node, args.max_calls, admission, store, metrics)?);
    board.metrics.watch(&board);
    let _sweeper = crate::store::Sweeper::start(board.store.clone(), args.retention.clone());
    calls_out::connect(board.node(), sip.dialer());

    let (sip_address, url, certificates) = (sip.local_addr(), web.url(), web.certificates());
    board.console.listening("SIP", "sip:", sip_address);
    board.console.listening("HTTP", &format!("{}://", args.https.scheme()), web.local_addr());
    board.console.listening("RTC", "", webrtc.local_addr());
    cluster::join(&board, &args.cluster, web.local_addr(), certificates.clone());
    // The listeners have tasks of their own, since loading an agent can hold this one up.
    let routes = http::routes(board.clone(), media, webrtc.clone(), &sip, &args);
    let web = AbortOnDropHandle::new(tokio::spawn(web.serve(routes)));
    let sip = tokio::spawn(sip::serve(sip, board.clone()));

    let roster = Roster::new(&board, &args);
    let warming = async {
        roster.warm(quotas.clone()).await?;
        board.console.ready(&board.desks(), sip_address, &url);
        std::future::pending().await
    };
    let renew_certificates = || {
        if let Err(cause) = certificates.reload() {
            tracing::error!("the HTTPS certificate has not changed: {cause}");
        }
    };
    let result = tokio::select! {
        failure = warming => failure,
        never = roster.follow(hang_ups, quotas.clone(), renew_certificates) => match never {},
        _ = web => Err("HTTP stopped".to_owned().into()),
        () = board.stopping.cancelled() => Err("SIP stopped".to_owned().into()),
        () = stop_signals.until_stop(&board, Duration::from_secs(args.running.drain_timeout)) => Ok(()),
    };

    let has_drained = board.is_draining() && board.live_calls() == 0;
    board.stopping.cancel();
    board.calls.close();
    let _ = tokio::join!(board.calls.wait(), sip, webrtc.close(PATIENCE));
    tokio::task::block_in_place(|| board.store.close());
    cluster::leave(&board).await;
    board.webhooks.close(if has_drained { PATIENCE_AFTER_DRAIN } else { PATIENCE }).await;
    tokio::task::block_in_place(|| {
        board.console.close();
        telemetry.shutdown();
    });
    result
}
