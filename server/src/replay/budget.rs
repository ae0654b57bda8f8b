//! The budget to try in place of the call's own.

use std::path::PathBuf;
use std::time::Duration;

use antiphon_agent::{AgentFile, parse_duration};
use antiphon_runtime::Budget;

use crate::failure::Failure;

#[derive(clap::Args)]
#[group(id = "budget")]
#[command(next_help_heading = "Another budget, as under [budget] in an agent file")]
pub struct Args {
    /// Take this agent file's budget. The flags below change it further.
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,
    /// The whole turn, such as 800ms. The ceilings that were left at their share are scaled with it.
    #[arg(long, value_name = "TIME", value_parser = time::<100, 60_000>)]
    turn: Option<Duration>,
    /// The quiet that starts an attempt.
    #[arg(long, value_name = "TIME", value_parser = time::<10, 2_000>)]
    pause: Option<Duration>,
    /// The silence after which the caller is taken to have finished.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    vad: Option<Duration>,
    /// The ceiling of the final transcript.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    stt: Option<Duration>,
    /// The ceiling of the steps before the request to the LLM.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    dispatch: Option<Duration>,
    /// The ceiling of the first token.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    ttft: Option<Duration>,
    /// The ceiling of the first sound.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    tts: Option<Duration>,
    /// The ceiling of the first packet.
    #[arg(long, value_name = "TIME", value_parser = ceiling)]
    rtp: Option<Duration>,
}

/// Each key of a budget, with its value.
pub fn keys(budget: Budget) -> [(&'static str, Duration); 8] {
    let Budget { turn, pause, vad, stt, dispatch, ttft, tts, rtp } = budget;
    [
        ("turn", turn),
        ("pause", pause),
        ("vad", vad),
        ("stt", stt),
        ("dispatch", dispatch),
        ("ttft", ttft),
        ("tts", tts),
        ("rtp", rtp),
    ]
}

impl Args {
    /// What writing the flags into the agent's file would give. `None` if no other budget is asked for.
    pub fn in_place_of(&self, own: Budget) -> Result<Option<Budget>, Failure> {
        let flags = [self.turn, self.pause, self.vad, self.stt, self.dispatch, self.ttft, self.tts, self.rtp];
        let base = match &self.agent {
            Some(path) => AgentFile::load_budget(path)?,
            None if flags.iter().all(Option::is_none) => return Ok(None),
            None => own,
        };
        let (turn, pause) = (self.turn.unwrap_or(base.turn), self.pause.unwrap_or(base.pause));
        let (old_shares, shares) = (Budget::scaled_to(base.turn, base.pause), Budget::scaled_to(turn, pause));
        let ceiling = |flag: Option<Duration>, of: fn(&Budget) -> Duration| {
            flag.unwrap_or(if of(&base) == of(&old_shares) { of(&shares) } else { of(&base) })
        };
        let budget = Budget {
            turn,
            pause,
            vad: ceiling(self.vad, |budget| budget.vad),
            stt: ceiling(self.stt, |budget| budget.stt),
            dispatch: ceiling(self.dispatch, |budget| budget.dispatch),
            ttft: ceiling(self.ttft, |budget| budget.ttft),
            tts: ceiling(self.tts, |budget| budget.tts),
            rtp: ceiling(self.rtp, |budget| budget.rtp),
        };
        Err(Failure::Usage(match budget.check() {
            _ if pause >= turn => format!("the pause, {pause:?}, must be shorter than the turn, {turn:?}"),
            _ if budget.vad < pause => format!("vad, {:?}, must be at least the pause, {pause:?}", budget.vad),
            Err(error) => format!("the budget does not add up: {error}; lower a ceiling, or raise --turn"),
            Ok(()) => return Ok(Some(budget)),
        }))
    }
}

fn ceiling(text: &str) -> Result<Duration, String> {
    time::<1, 60_000>(text)
}

fn time<const LEAST_MS: u64, const MOST_MS: u64>(text: &str) -> Result<Duration, String> {
    let (least, most) = (Duration::from_millis(LEAST_MS), Duration::from_millis(MOST_MS));
    let time = parse_duration(text).ok_or("it must be a time with its unit, such as 300ms or 1.5s")?;
    if (least..=most).contains(&time) { Ok(time) } else { Err(format!("it must be from {least:?} to {most:?}")) }
}
