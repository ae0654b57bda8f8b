//! Admits a call only while the node has the CPU and the memory for it.

mod footprint;
mod gauges;
mod ledger;
mod machine;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use antiphon_local::TimeSpent;
use antiphon_runtime::Agent;
use cpu_time::ProcessTime;
use footprint::{Footprint, PerPart};
pub use gauges::Gauges;
use ledger::{Capacity, Ledger, Shortage};
use machine::Machine;
use parking_lot::Mutex;

use crate::heap;

const BETWEEN_READINGS: Duration = Duration::from_secs(1);
/// Refusals are all counted, but logged only this often.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct AdmissionArgs {
    /// Whether calls are refused when CPU or memory would run short. When off, both are still measured.
    #[arg(long, value_name = "on|off", default_value = "on", env = "ANTIPHON_HEADROOM", action = clap::ArgAction::Set,
          value_parser = clap::builder::BoolishValueParser::new())]
    headroom: bool,
    /// The cores that admission counts on, such as 1.5 [default: all that affinity and cgroups allow].
    #[arg(long, value_name = "N", env = "ANTIPHON_CORES", value_parser = cores)]
    cores: Option<f64>,
}

fn cores(text: &str) -> Result<f64, &'static str> {
    let cores = text.parse().ok().filter(|cores| (0.01..=4096.0).contains(cores));
    cores.ok_or("write a number from 0.01 to 4096, such as 1.5")
}

pub struct Admission {
    is_on: bool,
    state: Mutex<State>,
}

struct State {
    ledger: Ledger,
    short_of_cpu: u64,
    short_of_memory: u64,
    warned: Option<Instant>,
}

/// A call's share of the node, which is given back when this is dropped.
pub struct Ticket {
    admission: Arc<Admission>,
    footprint: Footprint,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.admission.state.lock().ledger.leave(self.footprint);
    }
}

/// Until this is dropped, calls are counted at what they cost before it.
pub struct Reloading<'a>(&'a Admission);

impl Drop for Reloading<'_> {
    fn drop(&mut self) {
        self.0.state.lock().ledger.is_reloading = false;
    }
}

impl Admission {
    pub fn start(args: &AdmissionArgs) -> Result<Arc<Self>, String> {
        let (machine, cores) = (Machine::this(), args.cores);
        let capacity = move || Capacity {
            cores: cores.unwrap_or_else(|| machine.cores()),
            model_cores: cores.unwrap_or(f64::MAX).min(antiphon_local::model_threads() as f64),
            free_memory: machine.free_memory(),
        };
        let state = State { ledger: Ledger::new(capacity()), short_of_cpu: 0, short_of_memory: 0, warned: None };
        let admission = Arc::new(Self { is_on: args.headroom, state: Mutex::new(state) });
        let watched = Arc::downgrade(&admission);
        let watcher = std::thread::Builder::new().name("admission".into()).spawn(move || watch(&watched, capacity));
        watcher.map(|_| admission).map_err(|cause| format!("cannot start a thread: {cause}"))
    }

    /// `None` if there is no room for a call to this agent.
    pub fn admit(self: &Arc<Self>, agent: &Agent) -> Option<Ticket> {
        let (footprint, mut state) = (Footprint::of(agent), self.state.lock());
        let Some(shortage) = state.ledger.shortage(footprint).filter(|_| self.is_on) else {
            state.ledger.enter(footprint);
            return Some(Ticket { admission: self.clone(), footprint });
        };
        match shortage {
            Shortage::Cpu { .. } | Shortage::ModelCpu { .. } => state.short_of_cpu += 1,
            Shortage::Memory { .. } => state.short_of_memory += 1,
        }
        if state.warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
            state.warned = Some(Instant::now());
            let (name, live) = (&agent.file().name, state.ledger.calls());
            drop(state);
            tracing::warn!("a call to `{name}` is refused, with {live} live: {shortage}. --headroom off would take it");
        }
        None
    }

    pub fn reloading(&self) -> Reloading<'_> {
        self.state.lock().ledger.is_reloading = true;
        Reloading(self)
    }

    pub fn has_room_for(&self, agent: &Agent) -> bool {
        !self.is_on || self.state.lock().ledger.shortage(Footprint::of(agent)).is_none()
    }
}

/// The CPU seconds that each part has used so far.
fn seconds_used() -> PerPart<f64> {
    let process = ProcessTime::try_now().map(|time| time.as_duration()).unwrap_or_default();
    let TimeSpent { stt, llm, tts, .. } = antiphon_local::time_spent();
    let [process, stt, llm, tts] = [process, stt, llm, tts].map(|time| time.as_secs_f64());
    [process - stt - llm - tts, stt, llm, tts]
}

fn watch(admission: &Weak<Admission>, capacity: impl Fn() -> Capacity) {
    let (mut before, mut sweeper) = ((Instant::now(), seconds_used()), heap::Sweeper::default());
    loop {
        std::thread::sleep(BETWEEN_READINGS);
        let Some(admission) = admission.upgrade() else { return };
        let (now, used, capacity) = (Instant::now(), seconds_used(), capacity());
        let (then, used_then) = std::mem::replace(&mut before, (now, used));
        let mut state = admission.state.lock();
        state.ledger.measure(now - then, std::array::from_fn(|part| used[part] - used_then[part]), capacity);
        let calls = state.ledger.calls();
        drop(state);
        sweeper.sweep_if_due(now - then, calls);
    }
}
