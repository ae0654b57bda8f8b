//! Whether one provider is fit to be asked first, and when to probe it.

use std::time::Duration;

use super::window::{FEWEST_SAMPLES, SPAN};
use super::{Baseline, Outcome};
use crate::{Moment, Stage};

/// This many outliers in a row are no accident.
const SLOW_IN_A_ROW: usize = 5;
const PASSES_TO_CLOSE: u32 = 2;
/// A probe that passes is confirmed this soon.
const CONFIRM_AFTER: Duration = Duration::from_secs(1);

/// When a breaker probes and opens.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// Between probes.
    pub interval: Duration,
    /// This many failed requests, or failed probes, in a row open it.
    pub failures: u32,
    /// Probes learn something that requests do not, so they go on while requests succeed.
    pub always_probe: bool,
}

/// Why a breaker is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trip {
    /// Requests failed.
    Failures,
    /// Probes failed.
    Probes,
    /// Its first byte stayed late.
    Slow,
    /// Its queue was too deep.
    Queue,
}

impl Trip {
    /// Its name in metrics.
    pub const fn name(self) -> &'static str {
        ["failures", "probes", "slow", "queue"][self as usize]
    }

    pub(super) fn is_down(self) -> bool {
        matches!(self, Self::Failures | Self::Probes)
    }
}

/// What a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The provider is up. A probe that made a real request has its first-byte time.
    Passed(Option<Duration>),
    /// Too many requests are waiting there.
    Queued,
    /// It is not.
    Failed,
}

#[derive(Debug)]
struct Open {
    trip: Trip,
    since: Moment,
    /// The first-byte time that it must get back under.
    limit: Option<Duration>,
    passes: u32,
}

/// One provider's circuit breaker.
#[derive(Debug)]
pub struct Breaker {
    thresholds: Thresholds,
    first_bytes: Baseline,
    /// The latest outliers in a row. They stay out of the baseline while the run lasts, or they would hide each other.
    late: Vec<Outcome>,
    failed_requests: u32,
    failed_probes: u32,
    open: Option<Open>,
    next_probe: Moment,
}

impl Breaker {
    pub(super) fn new(thresholds: Thresholds) -> Self {
        Self {
            thresholds,
            first_bytes: Baseline::of(Stage::Ttft),
            late: Vec::new(),
            failed_requests: 0,
            failed_probes: 0,
            open: None,
            next_probe: Moment(thresholds.interval),
        }
    }

    /// Why it is open. `None` while it is closed.
    pub fn trip(&self) -> Option<Trip> {
        self.open.as_ref().map(|open| open.trip)
    }

    /// When the provider should next be probed.
    pub fn next_probe(&self) -> Moment {
        self.next_probe
    }

    /// Takes a probe's result.
    pub fn on_probe(&mut self, now: Moment, probe: Probe) {
        self.next_probe = now + self.thresholds.interval;
        self.failed_probes = if probe == Probe::Failed { self.failed_probes.saturating_add(1) } else { 0 };
        match probe {
            Probe::Passed(first_byte) => self.on_pass(now, first_byte),
            Probe::Queued => self.open(now, Trip::Queue, None),
            Probe::Failed if self.failed_probes >= self.thresholds.failures => self.open(now, Trip::Probes, None),
            Probe::Failed => self.start_over(),
        }
    }

    pub(super) fn on_request(&mut self, now: Moment, outcome: Outcome) {
        match (outcome, self.trip()) {
            (Outcome::Failed, _) => {
                self.failed_requests = self.failed_requests.saturating_add(1);
                self.start_over();
                if self.failed_requests >= self.thresholds.failures {
                    self.open(now, Trip::Failures, None);
                }
            }
            (Outcome::Whole, None) => {
                self.failed_requests = 0;
                if !self.thresholds.always_probe {
                    (self.failed_probes, self.next_probe) = (0, now + self.thresholds.interval);
                }
            }
            (Outcome::FirstByte(took) | Outcome::Outrun(took), None) => self.time(now, outcome, took),
            // An open lane still gets requests when it is pinned or the last resort, and they serve as probes.
            (Outcome::Whole, Some(Trip::Failures)) => self.on_pass(now, None),
            (Outcome::Whole, Some(_)) => self.failed_requests = 0,
            (Outcome::FirstByte(took), Some(Trip::Slow)) => self.on_pass(now, Some(took)),
            (Outcome::FirstByte(_) | Outcome::Outrun(_) | Outcome::Spare, _) => {}
        }
    }

    fn time(&mut self, now: Moment, outcome: Outcome, took: Duration) {
        let (limit, was_outrun) = (self.first_bytes.limit(now), matches!(outcome, Outcome::Outrun(_)));
        // A provider that loses every race never gets a baseline, so then it is judged by its losing.
        if limit.map_or(was_outrun, |limit| took > limit) {
            self.late.push(outcome);
            if self.late.len() >= if limit.is_some() { SLOW_IN_A_ROW } else { FEWEST_SAMPLES } {
                self.open(now, Trip::Slow, limit.or(Some(took)));
            }
        } else if !was_outrun {
            for earlier in self.late.drain(..).chain([outcome]) {
                if let Outcome::FirstByte(took) = earlier {
                    self.first_bytes.add(now, took);
                }
            }
        }
    }

    fn open(&mut self, now: Moment, trip: Trip, limit: Option<Duration>) {
        self.late.clear();
        match &mut self.open {
            Some(open) if open.trip.is_down() || !trip.is_down() => open.passes = 0,
            _ => self.open = Some(Open { trip, since: now, limit, passes: 0 }),
        }
    }

    fn start_over(&mut self) {
        self.open.iter_mut().for_each(|open| open.passes = 0);
    }

    fn on_pass(&mut self, now: Moment, first_byte: Option<Duration>) {
        let Some(open) = &mut self.open else { return };
        // Once its baseline has run out, the provider's new pace is its normal one.
        let limit = open.limit.filter(|_| now - open.since <= SPAN);
        if limit.is_some_and(|limit| first_byte.is_none_or(|took| took > limit)) {
            return self.start_over();
        }
        open.passes += 1;
        if open.passes >= PASSES_TO_CLOSE {
            (self.open, self.failed_requests) = (None, 0);
        } else {
            self.next_probe = self.next_probe.min(now + CONFIRM_AFTER);
        }
    }
}
