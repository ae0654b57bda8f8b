//! `antiphon bench`: calls any SIP agent, says recordings to it, and times what comes back.

mod caller;
mod earpiece;
mod recordings;
mod report;
pub mod wav;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use antiphon_telephony::{Dial, Media, SipTarget};
pub use caller::Caller;
use clap::value_parser;
pub use recordings::{Recording, hiss};
use report::{Outcome, Report};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

/// Callers start evenly over about one turn, so that they do not all stop speaking together.
const RAMP: Duration = Duration::from_secs(8);
/// The callers' one thread rests this long between rounds, which leaves the cores to an agent on the same machine. No
/// figure depends on it: the pacer has a thread of its own, and the kernel dates what arrives.
const REST: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Args {
    /// The agent, such as sip:agent@127.0.0.1:5060. Add ;transport=tcp for TCP.
    target: SipTarget,
    /// WAV files of one utterance each, or folders of them. They are said in order, over and over.
    #[arg(required = true, value_name = "WAV")]
    speech: Vec<PathBuf>,
    /// Callers at once.
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    calls: u32,
    /// Turns for each caller.
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    turns: u32,
    /// A caller hangs up and dials again after this many turns.
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100_000))]
    turns_per_call: u32,
    /// Talk over every reply, and time how soon the agent stops. Replies must last 2 s or more.
    #[arg(long)]
    barge: bool,
    /// A recording to play behind the caller, in a loop.
    #[arg(long, value_name = "WAV")]
    noise: Option<PathBuf>,
    /// How far the noise is below the speech.
    #[arg(long, value_name = "DB", default_value_t = 15, requires = "noise", value_parser = value_parser!(u32).range(..=60))]
    noise_snr: u32,
    /// How long to wait for the call to be answered, for a greeting and for each reply.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=100))]
    patience: u64,
    /// The calling user, who also answers a digest challenge.
    #[arg(long, default_value = "bench", value_parser = sip_user)]
    user: String,
    /// That user's password.
    #[arg(long, env = "ANTIPHON_SIP_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Print one JSON object, with every turn, in place of the table.
    #[arg(long)]
    json: bool,
}

pub fn sip_user(text: &str) -> Result<String, &'static str> {
    let plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-_.".contains(&byte));
    plain.then(|| text.to_owned()).ok_or("expected letters, digits and + - _ .")
}

/// What the callers share.
struct Bench {
    args: Args,
    dial: Dial,
    media: Media,
    recordings: Vec<Recording>,
    said: AtomicUsize,
    background: Vec<i16>,
    interrupted: CancellationToken,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().on_thread_park(|| std::thread::sleep(REST)).build();
    let runtime = runtime.map_err(|cause| format!("cannot start the callers: {cause}"))?;
    tokio::task::block_in_place(move || runtime.block_on(measure(args)))
}

async fn measure(args: Args) -> Result<(), Failure> {
    let recordings = recordings::load(&args.speech).map_err(Failure::Usage)?;
    let background = match &args.noise {
        Some(path) => recordings::noise(path, &recordings, args.noise_snr).map_err(Failure::Usage)?,
        None => hiss(),
    };
    let (target, user, password) = (args.target.clone(), args.user.clone(), args.password.clone());
    let dial = Dial { target, user, password, patience: Duration::from_secs(args.patience) };
    let interrupted = CancellationToken::new();
    let on_interrupt = interrupted.clone();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            on_interrupt.cancel();
        }
    });
    let (media, said) = (Media::start(), AtomicUsize::new(0));
    let bench = Arc::new(Bench { args, dial, media, recordings, said, background, interrupted });
    let pacing = bench.media.time_arrivals();

    let callers: JoinSet<_> = (0..bench.args.calls).map(|number| bench.clone().keep_calling(number)).collect();
    let report = Report::new(callers.join_all().await, pacing, bench.media.counters());
    report.print(bench.args.json).map_err(|cause| format!("cannot print the report: {cause}"))?;
    Ok(report.verdict()?)
}

impl Bench {
    /// One caller's calls. A failed call ends them, since redialling a server that is full would only add to its load.
    async fn keep_calling(self: Arc<Self>, number: u32) -> Outcome {
        let mut outcome = Outcome::default();
        self.interrupted.run_until_cancelled(tokio::time::sleep(RAMP * number / self.args.calls)).await;
        while outcome.turns.len() < self.args.turns as usize && outcome.failure.is_none() {
            match self.interrupted.run_until_cancelled(self.dial.call(&self.media)).await {
                Some(Ok((call_id, line))) => {
                    let (mut caller, answered) =
                        (Caller::new(line, &self.background, self.dial.patience), Instant::now());
                    self.interrupted.run_until_cancelled(self.converse(&mut caller, &call_id, &mut outcome)).await;
                    outcome.calls.push(answered..Instant::now());
                    outcome.dropped += usize::from(caller.was_dropped());
                    caller.hang_up().await;
                }
                Some(Err(error)) => outcome.failure = Some(error.to_string()),
                None => break,
            }
        }
        outcome
    }

    async fn converse(&self, caller: &mut Caller<'_>, call_id: &str, outcome: &mut Outcome) {
        caller.hear_greeting().await;
        let wanted = (self.args.turns as usize - outcome.turns.len()).min(self.args.turns_per_call as usize);
        for taken in 0..wanted {
            let recording = self.next_recording();
            let timing = match self.args.barge {
                true => caller.ask_and_interrupt(recording, self.next_recording()).await,
                false => caller.ask(recording).await,
            };
            let Some(timing) = timing else {
                if taken == 0 {
                    outcome.failure = Some("the call ended, or was put on hold, before its first turn".into());
                }
                return;
            };
            let turn = report::Turn { sip_call_id: call_id.into(), file: recording.name.clone(), timing };
            eprintln!("{turn}");
            outcome.turns.push(turn);
        }
    }

    fn next_recording(&self) -> &Recording {
        &self.recordings[self.said.fetch_add(1, Ordering::Relaxed) % self.recordings.len()]
    }
}
