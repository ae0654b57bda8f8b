//! `antiphon say`: voices a text as an agent would.

use std::io::{Cursor, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use antiphon_agent::AgentFile;
use antiphon_audio::SampleRate;
use antiphon_runtime::{Agent, Models};
use antiphon_understand::Language;

use crate::failure::Failure;
use crate::telemetry::Telemetry;

const MAX_CHARACTERS: usize = 2_000;
/// Each plays a WAV file from its standard input.
const PLAYERS: [&[&str]; 5] = [
    &["pw-play", "-"],
    &["paplay"],
    &["aplay", "-q"],
    &["ffplay", "-nodisp", "-autoexit", "-loglevel", "quiet", "-"],
    &["play", "-q", "-t", "wav", "-"],
];

#[derive(clap::Args)]
#[command(after_help = "Prints the words that the voice is given, with numbers written out and [pronounce] applied.")]
pub struct Args {
    /// The agent whose voice and [pronounce] are used.
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// What to say [default: the agent's greeting]
    text: Vec<String>,
    /// One of the agent's languages [default: its first]
    #[arg(long, value_name = "TAG", value_parser = crate::understand::language)]
    language: Option<Language>,
    /// Write a WAV file and play nothing. `-` is standard output.
    #[arg(long, short, visible_alias = "output", value_name = "FILE.wav")]
    out: Option<PathBuf>,
    /// Sample at 8 kHz, as a telephone line does.
    #[arg(long)]
    phone: bool,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let agent = AgentFile::load(&args.agent)?;
    let language = args.language.unwrap_or(agent.language());
    let file = agent.in_each_language().find(|file| file.language() == language).ok_or_else(|| {
        Failure::Usage(format!("{} has no {}; add it to `languages`", args.agent.display(), language.name()))
    })?;
    let text = if args.text.is_empty() { file.greeting.clone().unwrap_or_default() } else { args.text.join(" ") };
    if text.chars().count() > MAX_CHARACTERS {
        return Err(Failure::Usage(format!("the text may be {MAX_CHARACTERS} characters at most")));
    }
    let spoken = file.speaking.diction.spoken(&text);
    if spoken.is_empty() {
        return Err(Failure::Usage("there are no words to say; give them after the agent file".into()));
    }
    let _logs = Telemetry::logs_only();
    let rate = if args.phone { SampleRate::NARROW } else { SampleRate::SUPER_WIDE };
    let samples = Agent::audition(file, &Models::new(), &text, rate).await?;
    let wav = wav(rate, &samples).map_err(|error| error.to_string())?;
    if args.out.as_deref() == Some(Path::new("-")) {
        eprintln!("{spoken}");
        return match std::io::stdout().write_all(&wav) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.to_string().into()),
            _ => Ok(()),
        };
    }
    let _ = writeln!(std::io::stdout(), "{spoken}");
    match args.out {
        Some(path) => save(&path, &wav),
        None if PLAYERS.iter().any(|player| play(player, &wav)) => Ok(()),
        None => {
            let path = std::env::temp_dir().join(format!("antiphon-say-{}.wav", std::process::id()));
            save(&path, &wav).inspect(|()| eprintln!("Nothing here can play sound, so it is in {}", path.display()))
        }
    }
}

fn wav(rate: SampleRate, samples: &[i16]) -> hound::Result<Vec<u8>> {
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: rate.hz(),
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec)?;
    samples.iter().try_for_each(|&sample| writer.write_sample(sample))?;
    writer.finalize()?;
    Ok(bytes.into_inner())
}

fn save(path: &Path, wav: &[u8]) -> Result<(), Failure> {
    Ok(std::fs::write(path, wav).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

fn play(player: &[&str], wav: &[u8]) -> bool {
    let mut command = Command::new(player[0]);
    let started = command.args(&player[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let Ok(mut child) = started else { return false };
    let is_sent = child.stdin.take().is_some_and(|mut input| input.write_all(wav).is_ok());
    child.wait().is_ok_and(|status| status.success()) && is_sent
}
