//! Chooses the nearest of a provider's addresses.

use std::time::Duration;

use antiphon_agent::{AgentFile, Choice, StageConfig, Standby};
use antiphon_core::StandbyWhen;
use antiphon_providers::round_trip;
use futures_util::future::join_all;

/// Gives each provider with `regions` its nearest address. Its others follow it as standbys, nearest first.
pub(crate) async fn choose_regions(file: &mut AgentFile) {
    tokio::join!(spread(&mut file.stt), spread(&mut file.llm), spread(&mut file.tts));
}

async fn spread<P: Clone>(stage: &mut StageConfig<P>) {
    let mut lanes = nearest_first(Standby { choice: stage.primary.clone(), when: StandbyWhen::Late }).await;
    for standby in std::mem::take(&mut stage.standbys) {
        lanes.extend(nearest_first(standby).await);
    }
    stage.primary = lanes.remove(0).choice;
    stage.standbys = lanes;
}

async fn nearest_first<P: Clone>(mut lane: Standby<P>) -> Vec<Standby<P>> {
    let others = std::mem::take(&mut lane.choice.endpoint.watch.regions);
    if others.is_empty() {
        return vec![lane];
    }
    let urls: Vec<_> = lane.choice.endpoint.url.take().into_iter().chain(others).collect();
    let mut measured: Vec<_> = join_all(urls.iter().map(|url| round_trip(url))).await.into_iter().zip(urls).collect();
    measured.sort_by_key(|(round_trip, _)| round_trip.unwrap_or(Duration::MAX));
    let at = |(_, url)| {
        let mut choice: Choice<P> = lane.choice.clone();
        choice.endpoint.url = Some(url);
        Standby { choice, when: lane.when }
    };
    measured.into_iter().map(at).collect()
}
