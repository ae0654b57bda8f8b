//! Which of a stage's providers to ask first, by how each has lately done for all the calls of an agent.

mod breaker;
mod stopwatch;
mod window;

pub use breaker::{Breaker, Probe, Thresholds, Trip};
use serde::{Deserialize, Serialize};
pub use stopwatch::{Outcome, Stopwatch, Trial};
use window::Window;
pub use window::{Baseline, OUTLIER_Z};

use crate::{Lane, Moment, StandbyWhen};

/// What the agent's calls have learned about a stage. The default knows nothing against any lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// Every lane, in the order in which they are to be tried. Empty stands for the file's order.
    pub lineup: Vec<usize>,
    /// No lane is working.
    pub all_down: bool,
    /// The agent as a whole is within the cap on races, so one unlucky call need not hold back.
    pub may_race_freely: bool,
}

/// The breakers of one stage.
#[derive(Debug)]
pub struct StageHealth {
    lanes: Vec<(Lane, Breaker)>,
    pinned: bool,
    /// For each request, 1 if a standby was raced in vain.
    vain_races: Window,
}

impl StageHealth {
    /// The breakers of a `pinned` stage open and close as any do, but move no traffic.
    pub fn new(lanes: impl IntoIterator<Item = (Lane, Thresholds)>, pinned: bool) -> Self {
        let lanes = lanes.into_iter().map(|(lane, thresholds)| (lane, Breaker::new(thresholds))).collect();
        Self { lanes, pinned, vain_races: Window::default() }
    }

    /// A lane's breaker.
    pub fn breaker(&mut self, lane: usize) -> Option<&mut Breaker> {
        self.lanes.get_mut(lane).map(|(_, breaker)| breaker)
    }

    /// Takes what became of a call's request. `now` never goes back.
    pub fn record(&mut self, now: Moment, lane: usize, outcome: Outcome) {
        match outcome {
            Outcome::FirstByte(_) => self.vain_races.add(now, 0),
            Outcome::Spare => self.vain_races.add(now, 1),
            Outcome::Outrun(_) | Outcome::Whole | Outcome::Failed => {}
        }
        self.breaker(lane).into_iter().for_each(|breaker| breaker.on_request(now, outcome));
    }

    /// What calls should do now.
    pub fn standing(&self) -> Standing {
        let mut lineup: Vec<_> = (0..self.lanes.len()).collect();
        if !self.pinned {
            lineup.sort_by_key(|&lane| self.rank(lane));
        }
        let (vain, outcomes) = self.vain_races.totals();
        Standing {
            lineup,
            all_down: !self.lanes.is_empty() && (0..self.lanes.len()).all(|lane| self.is_down(lane)),
            may_race_freely: outcomes > vain && vain * 10 <= outcomes - vain,
        }
    }

    fn is_down(&self, lane: usize) -> bool {
        self.lanes[lane].1.trip().is_some_and(Trip::is_down)
    }

    fn is_slow(&self, lane: usize) -> bool {
        self.lanes[lane].1.trip().is_some_and(|trip| !trip.is_down())
    }

    /// A standby that is only for failures is worse than a slow provider, and an open lane is still a last resort.
    fn rank(&self, lane: usize) -> u8 {
        let only_for_failures = self.lanes[lane].0.when == StandbyWhen::Failed;
        match () {
            () if self.is_down(lane) => 3,
            () if only_for_failures && (0..lane).any(|earlier| self.is_slow(earlier)) => 2,
            () => self.is_slow(lane).into(),
        }
    }
}
