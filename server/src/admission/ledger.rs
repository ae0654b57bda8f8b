//! Works out what live calls will use, and whether one more fits. It does no I/O and is told the time.

use std::time::Duration;

use super::footprint::{Footprint, PARTS, Part, PerPart};

/// The share of the cores that calls may fill.
const FULLEST: f64 = 0.9;
/// The memory that is left free, in megabytes.
const SPARE_MEMORY: f64 = 32.0;
/// Load is averaged over about this many seconds, which span a few turns.
const SMOOTHING: f64 = 20.0;
/// A few calls say little of what many cost, since the server's fixed work falls on them. So the starting figure
/// weighs as much as this many calls.
const CALLS_ASSUMED: f64 = 100.0;
/// A model's cost follows about this many seconds of calls that use it.
const LEARNING: f64 = 120.0;
/// Callers who are silent may speak, and a model has work that is no call's. So its cost stays within these multiples
/// of its starting figure.
const LEARNT_WITHIN: (f64, f64) = (0.5, 8.0);
/// So few calls seldom want the CPU at the same moment, and their average says little.
const SURE_CALLS_A_CORE: f64 = 1.5;
const MOST_SURE_CALLS: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub cores: f64,
    /// Those of them that the embedded models can use.
    pub model_cores: f64,
    /// In megabytes. `None` where the system does not say.
    pub free_memory: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Shortage {
    #[error("calls would need {needed:.2} cores, and may have {allowed:.2}")]
    Cpu { needed: f64, allowed: f64 },
    #[error("the embedded models would need {needed:.2} cores, and may have {allowed:.2}")]
    ModelCpu { needed: f64, allowed: f64 },
    #[error("calls would need {needed:.0} MB more memory, and {free:.0} MB are free")]
    Memory { needed: f64, free: f64 },
}

/// One part's calls and load.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Account {
    calls: f64,
    /// The cores in use, averaged.
    pub load: f64,
    /// `calls`, averaged alike: those whose work `load` shows.
    shown: f64,
    /// The cores that one call takes.
    pub cost: f64,
}

impl Account {
    /// Calls that have just come count before their load shows, and those that have left stop counting at once.
    fn expected(&self, more: f64) -> f64 {
        let calls = self.calls + more;
        (self.load + (calls - self.shown) * self.cost).max(calls * self.cost)
    }
}

pub(super) struct Ledger {
    pub capacity: Capacity,
    pub accounts: PerPart<Account>,
    /// A reload is warming agents. That fills the cores but gives way to replies, so it says nothing of calls.
    pub is_reloading: bool,
}

impl Ledger {
    pub(super) fn new(capacity: Capacity) -> Self {
        let accounts = PARTS.map(|part| Account { cost: part.cores, ..Account::default() });
        Self { capacity, accounts, is_reloading: false }
    }

    pub(super) fn calls(&self) -> usize {
        self.accounts[0].calls as usize
    }

    pub(super) fn enter(&mut self, call: Footprint) {
        self.accounts.iter_mut().zip(call.0).for_each(|(account, share)| account.calls += share);
    }

    pub(super) fn leave(&mut self, call: Footprint) {
        self.accounts.iter_mut().zip(call.0).for_each(|(account, share)| account.calls -= share);
    }

    /// Takes the CPU seconds that each part has `used` in the time that has `elapsed`.
    pub(super) fn measure(&mut self, elapsed: Duration, used: PerPart<f64>, capacity: Capacity) {
        let (seconds, is_idle) = (elapsed.as_secs_f64().max(1e-3), self.calls() == 0);
        let approach = |value: &mut f64, target: f64, pace: f64| *value += (target - *value) * (1.0 - (-pace).exp());
        self.capacity = capacity;
        if self.is_reloading {
            return;
        }
        for (index, (account, part)) in self.accounts.iter_mut().zip(&PARTS).enumerate() {
            let cores = (used[index] / seconds).max(0.0);
            approach(&mut account.load, cores, seconds / SMOOTHING);
            approach(&mut account.shown, account.calls, seconds / SMOOTHING);
            if is_idle {
                // Warming an agent fills the cores, and must not count against the calls that follow it.
                (account.load, account.shown) = (0.0, 0.0);
            }
            if index == 0 {
                account.cost = (account.load + part.cores * CALLS_ASSUMED) / (account.shown + CALLS_ASSUMED);
            } else if account.calls > 0.0 {
                approach(&mut account.cost, cores / account.calls, seconds * account.calls / LEARNING);
                account.cost = account.cost.clamp(part.cores * LEARNT_WITHIN.0, part.cores * LEARNT_WITHIN.1);
            }
        }
    }

    /// The cores that each part will use, with this call too if there is one.
    pub(super) fn expected(&self, call: Option<Footprint>) -> PerPart<f64> {
        std::array::from_fn(|part| self.accounts[part].expected(call.map_or(0.0, |call| call.0[part])))
    }

    pub(super) fn allowed_cores(&self) -> f64 {
        self.capacity.cores * FULLEST
    }

    /// What would run short with this call too.
    pub(super) fn shortage(&self, call: Footprint) -> Option<Shortage> {
        if self.calls() == 0 {
            return None;
        }
        self.memory_shortage(call).or_else(|| self.cpu_shortage(call))
    }

    fn cpu_shortage(&self, call: Footprint) -> Option<Shortage> {
        if self.accounts[0].calls + 1.0 <= (self.capacity.cores * SURE_CALLS_A_CORE).min(MOST_SURE_CALLS) {
            return None;
        }
        let [own, models @ ..] = self.expected(Some(call));
        let (models, for_models) = (models.iter().sum::<f64>(), self.capacity.model_cores * FULLEST);
        if own + models > self.allowed_cores() {
            return Some(Shortage::Cpu { needed: own + models, allowed: self.allowed_cores() });
        }
        let is_short = call != Footprint::HOSTED && models > for_models;
        is_short.then_some(Shortage::ModelCpu { needed: models, allowed: for_models })
    }

    fn memory_shortage(&self, call: Footprint) -> Option<Shortage> {
        let to_come = |((account, part), share): ((&Account, &Part), f64)| {
            ((account.calls - account.shown).max(0.0) + share) * part.megabytes
        };
        let needed = SPARE_MEMORY + self.accounts.iter().zip(&PARTS).zip(call.0).map(to_come).sum::<f64>();
        self.capacity.free_memory.filter(|&free| free < needed).map(|free| Shortage::Memory { needed, free })
    }
}
