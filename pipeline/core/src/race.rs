//! Which of a stage's providers are working on a request, and which one is listened to.

use std::time::Duration;

use crate::{CeilingAction, Lanes, StandbyWhen, Standing};

/// Two providers cannot be raced once one has begun a reply, so a standby for lateness takes over after this silence.
pub(crate) fn longest_gap(ceiling: Duration) -> Duration {
    Duration::from_secs(1).max(ceiling * 2)
}

#[derive(Clone, Debug)]
pub(crate) struct Race {
    /// As it stood when the request began.
    lineup: Vec<usize>,
    running: Vec<usize>,
    tried: Vec<usize>,
    winner: Option<usize>,
    challenger: Option<usize>,
}

/// What follows the failure of a lane.
pub(crate) enum Succession {
    /// Another lane is still running, or this one had been stopped already.
    Nothing,
    /// It was the challenger, and the late lane is still running.
    RaceAgain,
    TakeOver(usize),
    Exhausted,
}

impl Race {
    /// Starts on the lane at this place in the lineup; those before it count as tried.
    pub(crate) fn start(lanes: &Lanes, ledger: &Ledger, place: usize) -> Self {
        let lineup = match &ledger.standing.lineup {
            known if known.len() == lanes.lanes.len() => known.clone(),
            _ => (0..lanes.lanes.len()).collect(),
        };
        let (first, tried) =
            (lineup.get(place).copied().unwrap_or(0), lineup.iter().copied().take(place + 1).collect());
        Self { lineup, running: vec![first], tried, winner: None, challenger: None }
    }

    pub(crate) fn running(&self) -> &[usize] {
        &self.running
    }

    pub(crate) fn is_won(&self) -> bool {
        self.winner.is_some()
    }

    /// The lane whose output is used, or else the one that was last relied on.
    pub(crate) fn lane(&self) -> usize {
        self.winner.or(self.running.first().copied()).or(self.tried.last().copied()).unwrap_or(0)
    }

    /// Enters the first standby that may be raced and would not compete for the CPU with a running lane.
    pub(crate) fn challenge(&mut self, lanes: &Lanes) -> Option<usize> {
        let lane = self.next_challenger(lanes)?;
        self.enter(lane);
        self.challenger = Some(lane);
        Some(lane)
    }

    pub(crate) fn next_challenger(&self, lanes: &Lanes) -> Option<usize> {
        let cpu_busy = self.running.iter().any(|&lane| lanes.is_embedded(lane));
        // A primary that has been passed over is a standby like any other.
        let may_race = |lane: usize| lane == 0 || lanes.lanes[lane].when == StandbyWhen::Late;
        self.untried().find(|&lane| may_race(lane) && !(cpu_busy && lanes.is_embedded(lane)))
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

    pub(crate) fn fail(&mut self, lane: usize) -> Succession {
        if !self.running.contains(&lane) {
            return Succession::Nothing;
        }
        self.running.retain(|&other| other != lane);
        if !self.running.is_empty() {
            return if self.challenger == Some(lane) { Succession::RaceAgain } else { Succession::Nothing };
        }
        let Some(next) = self.untried().next() else { return Succession::Exhausted };
        (self.winner, self.challenger) = (None, None);
        self.enter(next);
        Succession::TakeOver(next)
    }

    /// The place in the lineup of the first lane that has not been tried.
    pub(crate) fn untried_place(&self) -> Option<usize> {
        self.lineup.iter().position(|lane| !self.tried.contains(lane))
    }

    fn untried(&self) -> impl Iterator<Item = usize> {
        self.lineup.iter().copied().filter(|lane| !self.tried.contains(lane))
    }

    fn enter(&mut self, lane: usize) {
        self.running.push(lane);
        self.tried.push(lane);
    }
}

/// Counts, for one stage of one call, the races that the primary went on to win.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) requests: u32,
    wasted: u32,
    pub(crate) standing: Standing,
}

impl Ledger {
    /// How long to wait before racing: the ceiling, or twice that once over a tenth of requests were raced in vain.
    pub(crate) fn patience(&self, ceiling: Duration) -> Duration {
        if self.wasted * 10 > self.requests && !self.standing.may_race_freely { ceiling * 2 } else { ceiling }
    }
}
