//! Nodes in simulated time, whose calls have a true cost that the ledger must find out.

use std::time::Duration;

use crate::admission::footprint::{Footprint, PARTS, PerPart};
use crate::admission::ledger::{Capacity, Ledger, Shortage};

const HOSTED: Footprint = Footprint::HOSTED;
const ASSISTANT: Footprint = Footprint([1.0; 4]);
const CLINIC: Footprint = Footprint([1.0, 1.0, 0.0, 0.25]);

struct Simulated {
    ledger: Ledger,
    live: Vec<Footprint>,
    /// The cores that a call really takes.
    costs: PerPart<f64>,
    /// The cores that go on work that is no call's.
    besides: PerPart<f64>,
}

impl Simulated {
    fn with_cores(cores: f64) -> Self {
        let ledger = Ledger::new(Capacity { cores, model_cores: cores.min(8.0), free_memory: Some(64_000.0) });
        Self { ledger, live: Vec::new(), costs: PARTS.map(|part| part.cores), besides: [0.0; 4] }
    }

    /// Gives how many of them were admitted.
    fn burst(&mut self, calls: usize, call: Footprint) -> usize {
        let before = self.live.len();
        for _ in 0..calls {
            if self.ledger.shortage(call).is_none() {
                self.ledger.enter(call);
                self.live.push(call);
            }
        }
        self.live.len() - before
    }

    fn hang_up(&mut self, calls: usize) {
        self.live.drain(..calls).for_each(|call| self.ledger.leave(call));
    }

    fn load(&self) -> PerPart<f64> {
        let calls = |part: usize| self.live.iter().map(|call| call.0[part]).sum::<f64>();
        std::array::from_fn(|part| self.besides[part] + calls(part) * self.costs[part])
    }

    fn run(&mut self, seconds: usize) {
        (0..seconds).for_each(|_| self.ledger.measure(Duration::from_secs(1), self.load(), self.ledger.capacity));
    }

    /// Calls keep coming, and the oldest leaves every few seconds. Gives the cores in use at the end.
    fn besieged_by(&mut self, call: Footprint) -> f64 {
        for _ in 0..200 {
            self.hang_up(self.live.len().min(1));
            self.burst(5, call);
            self.run(3);
        }
        self.load().iter().sum()
    }
}

#[test]
fn two_cores_take_a_burst_of_250_hosted_calls_whatever_came_before() {
    for (before, each) in [(0, 0.0), (1, 0.03), (20, 0.01), (100, 0.007)] {
        let mut node = Simulated::with_cores(2.0);
        node.costs[0] = each;
        node.burst(before, HOSTED);
        node.run(3_600);
        assert_eq!(node.burst(250 - before, HOSTED), 250 - before, "after {before}");
    }
}

#[test]
fn a_reload_that_fills_the_cores_takes_no_room_from_calls_and_gives_none() {
    let admitted = |warming: f64, is_reloading| {
        let mut node = Simulated::with_cores(2.0);
        node.burst(3, CLINIC);
        node.run(60);
        (node.besides[3], node.ledger.is_reloading) = (warming, is_reloading);
        node.run(120);
        node.burst(50, CLINIC)
    };
    assert_eq!(admitted(1.4, true), admitted(0.0, false));
    assert_eq!(admitted(1.4, false), 0);
}

#[test]
fn a_burst_is_cut_off_before_any_of_its_load_has_shown() {
    let taken = |call| Simulated::with_cores(2.0).burst(10_000, call);
    let (assistant, clinic, hosted) = (taken(ASSISTANT), taken(CLINIC), taken(HOSTED));
    assert!((3..=5).contains(&assistant), "{assistant}");
    assert!((6..=16).contains(&clinic), "{clinic}");
    assert!((250..=600).contains(&hosted), "{hosted}");
}

#[test]
fn silent_callers_on_the_models_still_hold_a_share() {
    let mut node = Simulated::with_cores(2.0);
    node.costs = [0.0; 4];
    node.besieged_by(ASSISTANT);
    assert!(node.live.len() <= 10, "{}", node.live.len());
}

#[test]
fn the_node_fills_to_its_limit_whatever_calls_really_cost() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..60 {
        let (cores, call) = (f64::from(random.u8(2..=8)), random.choice([HOSTED, ASSISTANT, CLINIC]).unwrap());
        let mut node = Simulated::with_cores(cores);
        node.costs = PARTS.map(|part| part.cores * (0.6 + random.f64() * 0.7));
        node.costs[0] = 0.015 + random.f64() * 0.02;
        let one: f64 = node.costs.iter().zip(call.0).map(|(cost, share)| cost * share).sum();
        let used = node.besieged_by(call);
        assert!(used <= cores * 0.93 && used + one >= cores * 0.85, "{used} of {cores}, for {call:?}");
    }
}

#[test]
fn what_a_slow_machine_has_learnt_holds_for_the_next_burst() {
    let mut node = Simulated::with_cores(8.0);
    let at_first = node.burst(100, ASSISTANT);
    node.hang_up(at_first - 2);
    node.costs = node.costs.map(|cost| cost * 3.0);
    node.run(600);
    node.hang_up(2);
    node.run(3_600);
    assert_eq!(node.burst(100, ASSISTANT), at_first / 3);
}

#[test]
fn a_call_that_ends_makes_room_at_once() {
    let mut node = Simulated::with_cores(2.0);
    node.burst(100, ASSISTANT);
    node.run(300);
    assert_eq!(node.burst(1, ASSISTANT), 0);
    node.hang_up(1);
    assert_eq!(node.burst(2, ASSISTANT), 1);
}

#[test]
fn work_that_is_no_calls_counts_while_it_lasts_but_warming_does_not() {
    let mut node = Simulated::with_cores(2.0);
    node.besides[3] = 2.0;
    node.run(60);
    assert_eq!(node.burst(20, HOSTED), 20);
    node.run(60);
    assert!(matches!(node.ledger.shortage(HOSTED), Some(Shortage::Cpu { .. })));
    node.besides[3] = 0.0;
    node.run(10);
    assert_eq!(node.burst(20, HOSTED), 20);
}

#[test]
fn the_first_call_is_never_refused_nor_a_third_on_two_cores() {
    let mut starved = Simulated::with_cores(0.05);
    starved.ledger.capacity.free_memory = Some(0.0);
    assert_eq!(starved.burst(5, ASSISTANT), 1);

    let mut busy = Simulated::with_cores(2.0);
    busy.burst(1, ASSISTANT);
    busy.besides = [0.5; 4];
    busy.run(600);
    assert_eq!(busy.burst(5, ASSISTANT), 2);
}

#[test]
fn cores_that_the_models_cannot_use_still_take_hosted_calls() {
    let mut node = Simulated::with_cores(32.0);
    node.burst(1_000, ASSISTANT);
    assert!(matches!(node.ledger.shortage(ASSISTANT), Some(Shortage::ModelCpu { .. })));
    assert_eq!(node.burst(1_000, HOSTED), 1_000);
}

#[test]
fn memory_is_set_aside_for_calls_that_have_just_come() {
    let mut node = Simulated::with_cores(8.0);
    node.ledger.capacity.free_memory = Some(132.0);
    assert_eq!(node.burst(500, HOSTED), 100);
    assert!(matches!(node.ledger.shortage(HOSTED), Some(Shortage::Memory { .. })));
    node.ledger.capacity.free_memory = Some(82.5);
    node.run(300);
    assert_eq!((node.burst(1, ASSISTANT), node.burst(500, HOSTED)), (0, 50));
}
