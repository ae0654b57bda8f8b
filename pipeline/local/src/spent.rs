//! The CPU time that the embedded models have taken, which tells a server what its calls cost.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::scheduler::Stage;

/// In microseconds, in the order of [`TimeSpent`]. There is one set for the process, as there is one set of cores.
static SPENT: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// Core time since the process began. Steps run one at a time, so each counts for all the model threads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TimeSpent {
    /// On final transcripts.
    pub stt: Duration,
    /// On replies.
    pub llm: Duration,
    /// On speech.
    pub tts: Duration,
    /// On work that gives way to all other, such as partial transcripts.
    pub optional: Duration,
}

/// What every [`Models`](crate::Models) in the process has taken. Meanings and names are too cheap to be told apart.
pub fn time_spent() -> TimeSpent {
    let [stt, llm, tts, optional] = SPENT.each_ref().map(|spent| Duration::from_micros(spent.load(Ordering::Relaxed)));
    TimeSpent { stt, llm, tts, optional }
}

pub(crate) fn count(stage: Stage, is_optional: bool, time: Duration) {
    let [stt, llm, tts, optional] = &SPENT;
    let spent = match stage {
        _ if is_optional => optional,
        Stage::Stt => stt,
        Stage::Llm => llm,
        Stage::Tts => tts,
        Stage::Names | Stage::Meaning => return,
    };
    spent.fetch_add(time.as_micros() as u64, Ordering::Relaxed);
}
