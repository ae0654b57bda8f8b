//! `antiphon call`: a telephone for the terminal.

mod conversation;
mod turn;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_runtime::Models;
use antiphon_telephony::{Dial, DialError, Media, SipTarget};
use clap::value_parser;
use conversation::{Conversation, print};
use turn::Turn;

use crate::bench::{self, Caller, wav};
use crate::failure::Failure;
use crate::speech::USUAL_VOICE;
use crate::telemetry::Telemetry;

/// Where `antiphon serve` listens unless it is told otherwise.
const LOCAL_SERVER: &str = "127.0.0.1:5060";

#[derive(clap::Args)]
pub struct Args {
    /// The agent: its name or number on this machine's server, or an address such as sip:clinic@192.0.2.7:5060.
    #[arg(value_parser = target)]
    target: SipTarget,
    /// What to say after each reply: a WAV file, words, or "/press KEYS" [default: each line of standard input].
    #[arg(value_name = "TURN")]
    turns: Vec<String>,
    /// Where to save what the agent says [default: call-DATE-TIME.wav].
    #[arg(long, short = 'o', value_name = "WAV")]
    save: Option<PathBuf>,
    /// The Piper voice that speaks words.
    #[arg(long, default_value = USUAL_VOICE)]
    voice: String,
    /// Do not print the agent's words, which takes the embedded STT.
    #[arg(long)]
    no_transcript: bool,
    /// The language in which the agent's words are heard, such as es.
    #[arg(long, value_name = "TAG", conflicts_with = "no_transcript")]
    language: Option<String>,
    /// How long a silence ends a reply. Raise it for an agent with slow tools.
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = value_parser!(u64).range(1..=60))]
    silence: u64,
    /// How long to wait for the call to be answered, for a greeting and for each reply.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=100))]
    patience: u64,
    /// The calling number or user, who also answers a digest challenge.
    #[arg(long, visible_alias = "user", value_name = "NUMBER", default_value = "terminal", value_parser = bench::sip_user)]
    from: String,
    /// That user's password.
    #[arg(long, env = "ANTIPHON_SIP_PASSWORD", hide_env_values = true)]
    password: Option<String>,
}

fn target(text: &str) -> Result<SipTarget, &'static str> {
    match text {
        _ if text.ends_with(".toml") => Err("this is an agent's file; run `antiphon serve` on it, and call its name"),
        _ if text.starts_with("sip:") || text.starts_with("sips:") || text.contains("://") => text.parse(),
        _ if text.contains(['@', ':']) => format!("sip:{text}").parse(),
        _ => format!("sip:{}@{LOCAL_SERVER}", bench::sip_user(text)?).parse(),
    }
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let _logs = Telemetry::logs_only();
    let turns =
        args.turns.iter().map(|turn| Turn::read(turn)).collect::<Result<Vec<_>, _>>().map_err(Failure::Usage)?;
    let path = args.save.unwrap_or_else(|| jiff::Zoned::now().strftime("call-%Y%m%d-%H%M%S.wav").to_string().into());
    check_writable(&path, &args.turns).map_err(Failure::Usage)?;
    let (models, speaks) = (Models::new(), turns.is_empty() || turns.iter().any(|turn| matches!(turn, Turn::Say(_))));
    let voice = if speaks { Some(models.tts(Some(&args.voice)).await?) } else { None };
    let stt = if args.no_transcript { None } else { Some(models.stt(None, args.language.as_deref()).await?) };

    let (media, patience) = (Media::start(), Duration::from_secs(args.patience));
    let dial = Dial { target: args.target, user: args.from, password: args.password, patience };
    let (call_id, line) = dial.call(&media).await.map_err(|error| match error {
        DialError::NoAnswer(_) | DialError::Unreachable(..) => format!("{error}; is `antiphon serve` running there?"),
        other => other.to_string(),
    })?;
    print("call", &call_id);
    if turns.is_empty() && std::io::stdin().is_terminal() {
        eprintln!("After each reply, type words, a WAV file's name or /press KEYS. Ctrl-D hangs up.");
    }
    let background = bench::hiss();
    let caller = Caller::new(line, &background, patience).taping(Duration::from_secs(args.silence));
    let mut conversation = Conversation { caller, voice, stt, printed: 0 };
    let held = tokio::select! {
        held = conversation.hold(turns) => held,
        Ok(()) = tokio::signal::ctrl_c() => Ok(()),
    };
    let Conversation { caller, .. } = conversation;
    let (sound, was_dropped) = (caller.tape().to_vec(), caller.was_dropped());
    caller.hang_up().await;
    if was_dropped {
        print("ended", "by the agent's side");
    }
    wav::write(&path, SampleRate::NARROW, &sound)?;
    print("saved", &format!("{} ({:.1} s)", path.display(), SampleRate::NARROW.duration(sound.len()).as_secs_f64()));
    held?;
    match first_audible(SampleRate::NARROW, &sound) {
        Some(_) => Ok(()),
        None => Err("the agent was never heard; if it spoke, its RTP does not reach this machine".to_owned().into()),
    }
}

/// Finds out before the call, and leaves the file as it was.
fn check_writable(path: &Path, turns: &[String]) -> Result<(), String> {
    let existing = path.canonicalize().ok();
    if existing.is_some() && turns.iter().any(|turn| Path::new(turn).canonicalize().ok() == existing) {
        return Err(format!("{} is one of the turns; save to another file", path.display()));
    }
    let opened = std::fs::File::options().create(true).append(true).open(path);
    let tidied = opened.and_then(|_| if existing.is_some() { Ok(()) } else { std::fs::remove_file(path) });
    tidied.map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
