//! Phonemes from espeak-ng. It is under the GPL, so it runs in a process of its own.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use antiphon_providers::{FailureKind, ProviderError};

use crate::{NAME, refused};

/// Follows each clause, to mark the end of the answer. Text cannot forge it, since brackets are never sent.
const MARK: &str = "[[ptkptk]]";
/// An answer takes about 2 ms. One that takes this long will not come.
const PATIENCE: Duration = Duration::from_secs(5);

/// A phonemizer for one language.
pub struct Espeak {
    program: &'static str,
    voice: String,
    process: Process,
}

struct Process {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
    /// How [`MARK`] comes back.
    mark: String,
}

impl Process {
    fn start(program: &str, voice: &str) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(["-q", "--ipa", "-b", "1", "-v", voice]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(ErrorKind::BrokenPipe)?;
        // When it is full, espeak-ng waits.
        let (sender, lines) = sync_channel(64);
        let mut process = Self { child, input, lines, mark: String::new() };
        let read = move || BufReader::new(output).lines().map_while(Result::ok).try_for_each(|l| sender.send(l));
        std::thread::Builder::new().name("espeak".into()).spawn(read)?;
        writeln!(process.input, "{MARK}")?;
        process.mark = process.line()?;
        Ok(process)
    }

    fn line(&self) -> io::Result<String> {
        self.lines.recv_timeout(PATIENCE).map_err(|_| io::Error::other("it gave no answer"))
    }

    fn ask(&mut self, text: &str) -> io::Result<String> {
        self.input.write_all(format!("{text}\n{MARK}\n").as_bytes())?;
        let mut phonemes = String::new();
        loop {
            match self.line()? {
                line if line == self.mark => return Ok(phonemes.trim().into()),
                line => phonemes.extend([line.trim(), " "]),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Espeak {
    /// Starts `program` with one of its voices, such as `en-us`.
    pub fn start(program: &'static str, voice: &str) -> Result<Self, ProviderError> {
        let process = Process::start(program, voice).map_err(|error| start_failure(&error, voice))?;
        Ok(Self { program, voice: voice.into(), process })
    }

    /// The IPA for one clause of at most 240 characters, which is what fits espeak-ng's line.
    pub fn phonemes(&mut self, clause: &str) -> Result<String, ProviderError> {
        let text = plain_text(clause);
        let answer = self.process.ask(&text).or_else(|_| {
            self.process = Process::start(self.program, &self.voice)?;
            self.process.ask(&text)
        });
        let answer =
            answer.map_err(|e| ProviderError::new(NAME, FailureKind::Unavailable, format!("espeak-ng: {e}")))?;
        // A foreign word comes between language flags, as in `(fr)...(en)`.
        Ok(answer.split(['(', ')']).step_by(2).collect())
    }
}

/// As much as fits espeak-ng's line, without the control characters and brackets that are commands to it.
pub fn plain_text(clause: &str) -> String {
    let is_text = |c: char| !c.is_control() && !"[]<>{}()\"*_|\\^~`".contains(c);
    clause.chars().take(240).map(|c| if is_text(c) { c } else { ' ' }).collect()
}

/// Why espeak-ng did not start, and the cure.
pub fn start_failure(error: &io::Error, voice: &str) -> ProviderError {
    match error.kind() {
        ErrorKind::NotFound => refused("Piper needs espeak-ng: `apt install espeak-ng` or `brew install espeak-ng`"),
        _ => refused(format!("espeak-ng failed ({error}); check that `espeak-ng --voices` lists {voice:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_or_language_is_named_with_the_cure() {
        assert!(Espeak::start("/nonexistent/espeak-ng", "en").err().unwrap().cause.contains("apt install espeak-ng"));
        assert!(Espeak::start("espeak-ng", "zz-none").err().unwrap().cause.contains("espeak-ng --voices"));
    }

    #[test]
    fn it_is_restarted_when_it_dies() {
        let mut espeak = Espeak::start("espeak-ng", "en-us").unwrap();
        espeak.process.child.kill().unwrap();
        espeak.process.child.wait().unwrap();
        assert_eq!(espeak.phonemes("hello").unwrap(), "həlˈoʊ");
    }

    #[test]
    fn text_is_never_a_command_and_answers_stay_in_step() {
        let mut espeak = Espeak::start("espeak-ng", "en-us").unwrap();
        for text in [MARK, "--version", "one\ntwo\n\nthree", "\u{1}80S slow", "a; b! c… d", &"é".repeat(2_000)] {
            assert!(!espeak.phonemes(text).unwrap().is_empty(), "{text}");
            assert_eq!(espeak.phonemes("hello").unwrap(), "həlˈoʊ", "after {text}");
        }
        assert_eq!(espeak.phonemes("").unwrap(), "");
    }
}
