//! Which of a stage's providers are working on a request, and which one is listened to.

use std::time::Duration;

use crate::{CeilingAction, Lanes, StandbyWhen};

#[derive(Debug)]
pub(crate) struct Race {
    running: Vec<usize>,
    tried: Vec<usize>,
    winner: Option<usize>,
    challenger: Option<usize>,
}

/// What follows the failure of a lane.
pub(crate) enum Succession {
    /// Another lane is still running, or this one had been stopped already.
    Nothing,
    TakeOver(usize),
    Exhausted,
}

impl Race {
    /// Starts on `lane`; the lanes before it count as tried.
    pub(crate) fn new(lane: usize) -> Self {
        Self { running: vec![lane], tried: (0..=lane).collect(), winner: None, challenger: None }
    }

    pub(crate) fn running(&self) -> &[usize] {
        &self.running
    }

    /// The lane whose output is used, or else the one that was last relied on.
    pub(crate) fn lane(&self) -> usize {
        self.winner.or(self.running.first().copied()).or(self.tried.last().copied()).unwrap_or(0)
    }

    /// Enters the first standby that may be raced and would not compete for the CPU with a running lane.
    pub(crate) fn challenge(&mut self, lanes: &Lanes) -> Option<usize> {
        let cpu_busy = self.running.iter().any(|&lane| lanes.is_embedded(lane));
        let lane = self
            .untried(lanes)
            .find(|&lane| lanes.lanes[lane].when == StandbyWhen::Late && !(cpu_busy && lanes.is_embedded(lane)))?;
        self.enter(lane);
        self.challenger = Some(lane);
        Some(lane)
    }

    /// Takes output from a running lane. The first to give any wins, and the others are returned to be stopped.
    pub(crate) fn settle(&mut self, lane: usize, ledger: &mut Ledger) -> Vec<usize> {
        let losers: Vec<_> = self.running.iter().copied().filter(|&other| other != lane).collect();
        if self.challenger.is_some_and(|challenger| losers.contains(&challenger)) {
            ledger.wasted += 1;
        }
        self.running.retain(|&other| other == lane);
        self.winner = Some(lane);
        losers
    }

    /// What the stage's record should say, now that a lane has won.
    pub(crate) fn outcome(&self) -> Option<CeilingAction> {
        let challenger = self.challenger?;
        Some(if self.winner == Some(challenger) { CeilingAction::StandbyWon } else { CeilingAction::Raced })
    }

    pub(crate) fn fail(&mut self, lane: usize, lanes: &Lanes) -> Succession {
        if !self.running.contains(&lane) {
            return Succession::Nothing;
        }
        self.running.retain(|&other| other != lane);
        if !self.running.is_empty() {
            return Succession::Nothing;
        }
        let Some(next) = self.untried(lanes).next() else { return Succession::Exhausted };
        (self.winner, self.challenger) = (None, None);
        self.enter(next);
        Succession::TakeOver(next)
    }

    pub(crate) fn untried<'a>(&'a self, lanes: &Lanes) -> impl Iterator<Item = usize> + use<'a> {
        (0..lanes.lanes.len()).filter(|lane| !self.tried.contains(lane))
    }

    fn enter(&mut self, lane: usize) {
        self.running.push(lane);
        self.tried.push(lane);
    }
}

/// Counts, for one stage of one call, the races that the primary went on to win.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) requests: u32,
    wasted: u32,
}

impl Ledger {
    /// How long to wait before racing: the ceiling, or twice that once over a tenth of requests were raced in vain.
    pub(crate) fn patience(&self, ceiling: Duration) -> Duration {
        if self.wasted * 10 > self.requests { ceiling * 2 } else { ceiling }
    }
}
