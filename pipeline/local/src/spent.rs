//! The CPU time that the embedded models have taken, which tells a server what its calls cost.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::scheduler::Stage;

/// In microseconds, in the order of [`TimeSpent`]. There is one set for the process, as there is one set of cores.
static SPENT: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// Core time since the process began. Steps run one at a time, so each counts for all the model threads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TimeSpent {
    /// On transcripts, partial and final.
    pub stt: Duration,
    /// On replies.
    pub llm: Duration,
    /// On speech.
    pub tts: Duration,
}

/// What every [`Models`](crate::Models) in the process has taken. Meanings and names are too cheap to be told apart.
pub fn time_spent() -> TimeSpent {
    let [stt, llm, tts] = SPENT.each_ref().map(|spent| Duration::from_micros(spent.load(Ordering::Relaxed)));
    TimeSpent { stt, llm, tts }
}

pub(crate) fn count(stage: Stage, time: Duration) {
    let [stt, llm, tts] = &SPENT;
    let spent = match stage {
        Stage::Stt => stt,
        Stage::Llm => llm,
        Stage::Tts => tts,
        Stage::Names | Stage::Meaning => return,
    };
    spent.fetch_add(time.as_micros() as u64, Ordering::Relaxed);
}
