//! Calls come and go, a third of them abruptly, and leave nothing behind. `SOAK_CALLS=1000` makes it the long run.

#[path = "../../../../telephony/tests/calls/webrtc/browser.rs"]
#[expect(dead_code, reason = "these browsers only listen")]
mod browser;
mod callers;

use std::time::{Duration, Instant};

use antiphon_tests::collector::{Collector, Protocol, total};
use antiphon_tests::harness::{Server, speech};
use antiphon_tests::mocks::{Script, Vendors};
use callers::{ABRUPT, Caller, Ending};
use futures_util::{StreamExt, stream};

use crate::admission::hosted_with;

/// An abandoned call waits 30 s for media and 32 s for its BYE's answer, and an idle connection is closed after 90 s.
const SETTLING: Duration = Duration::from_secs(240);
/// With fewer calls, a leak in each would not show beside the caches that they fill.
const CALLS_TO_JUDGE_MEMORY: usize = 1_000;
const MOST_GROWTH_KB: usize = 4_096;

#[derive(Clone, Copy, Debug)]
struct Held {
    descriptors: usize,
    tasks: usize,
    /// Resident, without the pages of the binary.
    memory_kb: usize,
}

impl Held {
    async fn by(server: &Server) -> Self {
        let tasks = metric(server, "tasks").await as usize;
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
        Self { descriptors: descriptors(server).len(), tasks, memory_kb: memory.unwrap().parse().unwrap() }
    }

    /// The least of each over some seconds, which leaves out what was only passing.
    async fn at_rest(server: &Server, seconds: u32) -> Self {
        let mut least = Self::by(server).await;
        for _ in 0..seconds * 4 {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let Self { descriptors, tasks, memory_kb } = Self::by(server).await;
            least.descriptors = least.descriptors.min(descriptors);
            (least.tasks, least.memory_kb) = (least.tasks.min(tasks), least.memory_kb.min(memory_kb));
        }
        least
    }
}

/// The store's pool opens its database as it needs to, so those are left out.
fn descriptors(server: &Server) -> Vec<String> {
    let open = std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap();
    let targets = open.filter_map(|entry| Some(entry.ok()?.path().read_link().ok()?.to_string_lossy().into_owned()));
    targets.filter(|target| !target.contains("calls.sqlite")).collect()
}

async fn metric(server: &Server, name: &str) -> f64 {
    total(&server.api.text("/metrics").await, &format!("antiphon_{name}"), &[])
}

/// Waits until there is no `complaint`.
async fn settle(mut complaint: impl AsyncFnMut() -> Option<String>) {
    let began = Instant::now();
    while let Some(complaint) = complaint().await {
        assert!(began.elapsed() < SETTLING, "{complaint}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Makes the calls, and waits until the server has ended each of them.
async fn come_and_go(server: &Server, endings: impl ExactSizeIterator<Item = Ending>) {
    let (at_once, words) = ((endings.len() / 15).clamp(4, 16), speech::recording("hello-world"));
    let caller = Caller { server, words: &words };
    // A phone that has fallen silent keeps its ports, so that another test cannot be given them and sent its audio.
    let mut left_open = std::collections::VecDeque::new();
    let mut calls = stream::iter(endings).map(|ending| caller.call(ending)).buffer_unordered(at_once);
    while let Some(phone) = calls.next().await {
        left_open.extend(phone.map(|phone| (Instant::now(), phone)));
        left_open.pop_front_if(|(since, _)| since.elapsed() > Duration::from_secs(70));
    }
    settle(async || {
        let (started, ended) = (metric(server, "calls_started_total").await, metric(server, "calls_ended_total").await);
        (started != ended).then(|| format!("{ended} of {started} calls have ended"))
    })
    .await;
}

fn mixed(calls: usize) -> impl ExactSizeIterator<Item = Ending> {
    (0..calls).map(|call| if call % 3 == 0 { ABRUPT[call / 3 % ABRUPT.len()] } else { Ending::Goodbye })
}

#[tokio::test]
async fn o3_calls_come_and_go_and_leave_nothing_behind() {
    let calls = std::env::var("SOAK_CALLS").map_or(ABRUPT.len() * 3, |calls| calls.parse().expect("a number"));
    let judges_memory = calls >= CALLS_TO_JUDGE_MEMORY;
    let (vendors, collector) = (Vendors::start(Script::default()).await, Collector::start().await);
    let agent = hosted_with(&vendors, "record = true\nidle.after = '1h'");
    let server = agent.envs(collector.environment(Protocol::Http)).serve().await;
    let cold = Held::at_rest(&server, 1).await;

    // The first call opens the connections that are kept for the next: to the LLM, and to the collector.
    come_and_go(&server, [Ending::Goodbye].into_iter()).await;
    settle(async || (metric(&server, "spans_exported_total").await == 0.0).then(|| "no span was exported".into()))
        .await;
    let mut before = Held::at_rest(&server, 3).await;
    if judges_memory {
        // As many at once as there will be, since tables and queues keep the size of their peak.
        come_and_go(&server, mixed(calls / 4)).await;
        before.memory_kb = Held::at_rest(&server, 70).await.memory_kb;
    }

    come_and_go(&server, mixed(calls)).await;
    settle(async || {
        let now = Held::by(&server).await;
        let is_back = now.descriptors <= before.descriptors
            && now.tasks <= before.tasks
            && (!judges_memory || now.memory_kb <= before.memory_kb + MOST_GROWTH_KB);
        (!is_back).then(|| format!("{before:?} became {now:?}, with these open: {:?}", descriptors(&server)))
    })
    .await;

    let after = Held::at_rest(&server, if judges_memory { 70 } else { 0 }).await;
    let scrape = server.api.text("/metrics").await;
    let endings: Vec<_> = scrape.lines().filter(|line| line.starts_with("antiphon_calls_ended_total")).collect();
    println!("at the start: {cold:?}\nbefore: {before:?}\nafter {calls} calls: {after:?}\n{}", endings.join("\n"));
    for label in ["media_timeout", "caller_hung_up", "webrtc"] {
        assert!(endings.iter().any(|line| line.contains(label)), "no {label} among {endings:#?}");
    }
    assert_eq!(total(&scrape, "antiphon_live_calls", &[]), 0.0);
}
