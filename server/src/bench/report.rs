//! The figures of a run, as a table or as JSON.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::time::Instant;

use antiphon_telephony::{Counters, Pacing};
use serde::Serialize;

use super::earpiece::Timing;

#[derive(Serialize)]
pub(super) struct Turn {
    pub sip_call_id: String,
    pub file: String,
    #[serde(flatten)]
    pub timing: Timing,
}

impl fmt::Display for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.file.escape_debug())?;
        match self.timing {
            Timing { unanswered: true, .. } => write!(f, "unanswered"),
            Timing { latency_ms: Some(ms), .. } => write!(f, "answered in {ms:.0} ms"),
            Timing { stop_ms: Some(ms), .. } => write!(f, "stopped in {ms:.0} ms"),
            Timing { skipped: true, .. } => write!(f, "no reply to talk over"),
            _ => write!(f, "talked over"),
        }
    }
}

/// How one caller fared.
#[derive(Default)]
pub(super) struct Outcome {
    /// When each call that was answered was up.
    pub calls: Vec<Range<Instant>>,
    pub dropped: usize,
    pub failure: Option<String>,
    pub turns: Vec<Turn>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Spread {
    n: usize,
    p50: f64,
    p95: f64,
    p99: f64,
    max: f64,
}

impl Spread {
    /// A percentile that falls between two values is interpolated, to so many decimal places.
    fn of(values: impl Iterator<Item = f64>, places: i32) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let (max, scale) = (*values.last()?, 10f64.powi(places));
        let at = |share: f64| {
            let rank = share * (values.len() - 1) as f64;
            let (below, above) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
            ((below + (above - below) * rank.fract()) * scale).round() / scale
        };
        Some(Self { n: values.len(), p50: at(0.5), p95: at(0.95), p99: at(0.99), max })
    }

    fn of_pacing(pacing: &Pacing) -> Option<Self> {
        let at = |share| pacing.percentile(share).map(|error| error.as_micros() as f64 / 1e3);
        Some(Self { n: pacing.count() as usize, p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)?, max: at(1.0)? })
    }
}

fn most_at_once(calls: &[Range<Instant>]) -> usize {
    let mut changes: Vec<_> = calls.iter().flat_map(|call| [(call.start, 1), (call.end, -1)]).collect();
    changes.sort();
    let levels = changes.iter().scan(0_isize, |level, (_, change)| {
        *level += change;
        Some(*level)
    });
    levels.max().unwrap_or(0).unsigned_abs()
}

#[derive(Serialize)]
pub(super) struct Report {
    calls: usize,
    most_at_once: usize,
    /// The lengths of all the calls together.
    call_s: f64,
    failed_calls: Vec<String>,
    dropped_by_agent: usize,
    turns: usize,
    cut_in: usize,
    unanswered: usize,
    skipped: usize,
    latency_ms: Option<Spread>,
    sustained_ms: Option<Spread>,
    longest_stall_ms: Option<Spread>,
    reply_s: Option<Spread>,
    stop_ms: Option<Spread>,
    pacing_error_ms: Option<Spread>,
    /// The agent's packets that never came, or came too late to be played.
    lost_packets: u64,
    /// Our own packets that left over 20 ms late: a sign that this machine, not the agent, was slow.
    late_packets: u64,
    each_turn: Vec<Turn>,
}

impl Report {
    pub fn new(mut outcomes: Vec<Outcome>, pacing: &Pacing, counters: Counters) -> Self {
        let calls: Vec<_> = outcomes.iter_mut().flat_map(|outcome| outcome.calls.drain(..)).collect();
        let each_turn: Vec<_> = outcomes.iter_mut().flat_map(|outcome| outcome.turns.drain(..)).collect();
        let timings = || each_turn.iter().map(|turn| &turn.timing);
        Self {
            calls: calls.len(),
            most_at_once: most_at_once(&calls),
            call_s: calls.iter().map(|call| (call.end - call.start).as_millis()).sum::<u128>() as f64 / 1e3,
            dropped_by_agent: outcomes.iter().map(|outcome| outcome.dropped).sum(),
            failed_calls: outcomes.into_iter().filter_map(|outcome| outcome.failure).collect(),
            turns: each_turn.len(),
            cut_in: timings().filter(|timing| timing.cut_in).count(),
            unanswered: timings().filter(|timing| timing.unanswered).count(),
            skipped: timings().filter(|timing| timing.skipped).count(),
            latency_ms: Spread::of(timings().filter_map(|timing| timing.latency_ms), 1),
            sustained_ms: Spread::of(timings().filter_map(|timing| timing.sustained_ms), 1),
            longest_stall_ms: Spread::of(timings().filter_map(|timing| timing.longest_stall_ms), 1),
            reply_s: Spread::of(timings().filter_map(|timing| timing.reply_s), 3),
            stop_ms: Spread::of(timings().filter_map(|timing| timing.stop_ms), 1),
            pacing_error_ms: Spread::of_pacing(pacing),
            lost_packets: counters.packets_lost,
            late_packets: counters.packets_late,
            each_turn,
        }
    }

    pub fn print(&self, as_json: bool) -> io::Result<()> {
        let out = &mut io::stdout().lock();
        if as_json {
            serde_json::to_writer(&mut *out, self)?;
            return writeln!(out);
        }
        let Self { calls, dropped_by_agent, turns, cut_in, unanswered, skipped, late_packets, .. } = self;
        writeln!(out, "calls: {calls} answered, {} failed, {dropped_by_agent} dropped", self.failed_calls.len())?;
        writeln!(out, "turns: {turns} taken, {cut_in} cut in on, {unanswered} unanswered, {skipped} skipped")?;
        let rows = [
            ("to the first sound", &self.latency_ms, 1.0),
            ("to sustained speech", &self.sustained_ms, 1.0),
            ("longest stall", &self.longest_stall_ms, 1.0),
            ("length of the reply", &self.reply_s, 1e3),
            ("to stop when talked over", &self.stop_ms, 1.0),
        ];
        if rows.iter().any(|(_, spread, _)| spread.is_some()) {
            writeln!(out, "\n{:<24}{:>7}{:>7}{:>7}{:>7}{:>7}", "milliseconds", "p50", "p95", "p99", "max", "turns")?;
        }
        for (name, spread, milliseconds) in rows {
            if let Some(Spread { n, p50, p95, p99, max }) = spread {
                let [p50, p95, p99, max] = [p50, p95, p99, max].map(|value| value * milliseconds);
                writeln!(out, "{name:<24}{p50:>7.0}{p95:>7.0}{p99:>7.0}{max:>7.0}{n:>7}")?;
            }
        }
        if let (Some(Spread { p50, p99, max, .. }), lost) = (&self.pacing_error_ms, self.lost_packets) {
            writeln!(out, "\npackets: {lost} lost; pacing error {p50} ms at p50, {p99} at p99 and {max} at most")?;
        }
        if *late_packets > 0 {
            writeln!(out, "\nThis machine was busy: {late_packets} of the callers' packets left over 20 ms late.")?;
        }
        Ok(())
    }

    /// A slow agent is a result. One that could not be measured is a failure.
    pub fn verdict(&self) -> Result<(), String> {
        match self.failed_calls.as_slice() {
            [] if self.turns > 0 && self.unanswered == self.turns => Err("the agent answered no turn".into()),
            [] => Ok(()),
            [only] => Err(only.clone()),
            [first, ..] => Err(format!("{} calls failed; the first: {first}", self.failed_calls.len())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_interpolated() {
        assert_eq!(Spread::of([].into_iter(), 1), None);
        let spread = Spread::of([400.0, 100.0, 300.0, 200.0].into_iter(), 1);
        assert_eq!(spread, Some(Spread { n: 4, p50: 250.0, p95: 385.0, p99: 397.0, max: 400.0 }));
    }

    #[test]
    fn only_calls_that_overlap_are_at_once() {
        let start = Instant::now();
        let at = |second| start + std::time::Duration::from_secs(second);
        assert_eq!(most_at_once(&[]), 0);
        assert_eq!(most_at_once(&[at(0)..at(9), at(5)..at(7), at(1)..at(5), at(8)..at(12)]), 2);
    }
}
