//! Takes the caller's turns on a line, and prints both sides.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_providers::{Stt, Tts};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::turn::Turn;
use crate::bench::{Caller, Recording};
use crate::speech;

const RATE: SampleRate = SampleRate::NARROW;
const TRANSCRIPT_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Conversation<'a> {
    pub caller: Caller<'a>,
    /// `None` if every turn is known to be a file or keys.
    pub voice: Option<Arc<dyn Tts>>,
    /// `None` if the agent's words are not wanted.
    pub stt: Option<Arc<dyn Stt>>,
    /// How much of what the caller has heard has been printed.
    pub printed: usize,
}

/// Whoever reads our output may have gone, and the call is still to be saved.
pub(super) fn print(who: &str, what: &str) {
    let _ = writeln!(std::io::stdout(), "{who:>6}: {what}");
}

impl Conversation<'_> {
    /// With no `turns`, each line of standard input is one.
    pub async fn hold(&mut self, turns: Vec<Turn>) -> Result<(), String> {
        self.caller.hear_greeting().await;
        self.print_reply(None).await;
        if turns.is_empty() {
            return self.follow_input().await;
        }
        for (taken, turn) in turns.iter().enumerate() {
            if !self.take(turn).await? {
                return Err(format!("the call ended with {} of its {} turns left", turns.len() - taken, turns.len()));
            }
        }
        Ok(())
    }

    async fn follow_input(&mut self) -> Result<(), String> {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(line) = self.caller.carry_while(lines.next_segment()).await {
            let Some(line) = line.map_err(|cause| format!("cannot read standard input: {cause}"))? else { break };
            match String::from_utf8_lossy(&line).trim() {
                "" => {}
                line => match Turn::read(line) {
                    Ok(turn) => _ = self.take(&turn).await?,
                    Err(cause) => eprintln!("error: {cause}"),
                },
            }
        }
        self.print_reply(None).await;
        Ok(())
    }

    /// Says whether the call lasted until the turn had been taken.
    async fn take(&mut self, turn: &Turn) -> Result<bool, String> {
        if self.caller.was_dropped() {
            return Ok(false);
        }
        let timing = match turn {
            Turn::Play(recording) => {
                print("caller", &format!("({})", recording.name));
                self.caller.ask(recording).await
            }
            Turn::Say(words) => {
                print("caller", words);
                let voice = self.voice.clone().ok_or("no voice is loaded")?;
                let Some(sound) = self.caller.carry_while(speech::speak(&*voice, words)).await else {
                    return Ok(false);
                };
                self.caller.ask(&Recording::of(words.clone(), sound?)?).await
            }
            Turn::Press(keys) => {
                print("keys", keys);
                self.caller.press(keys).await
            }
        };
        if !self.print_reply(timing.as_ref().and_then(|timing| timing.latency_ms)).await && timing.is_some() {
            print("agent", "(no reply)");
        }
        Ok(timing.is_some())
    }

    /// Prints what the agent has said since this was last called, and says whether that was anything.
    async fn print_reply(&mut self, latency_ms: Option<f64>) -> bool {
        let from = std::mem::replace(&mut self.printed, self.caller.tape().len());
        let Some(sound) = audible(&self.caller.tape()[from..]) else { return false };
        let mut said = format!("({:.1} s of sound)", RATE.duration(sound.len()).as_secs_f64());
        if let Some(stt) = self.stt.clone() {
            let hearing = tokio::time::timeout(TRANSCRIPT_PATIENCE, speech::hear(&*stt, &sound, String::new()));
            let mut hearing = std::pin::pin!(hearing);
            let heard = match self.caller.carry_while(&mut hearing).await {
                Some(heard) => heard,
                None => hearing.await,
            };
            said = heard.ok().and_then(Result::ok).filter(|words| !words.is_empty()).unwrap_or(said);
        }
        print("agent", &(said + &latency_ms.map(|ms| format!("  [after {ms:.0} ms]")).unwrap_or_default()));
        true
    }
}

/// The sound without the silence at its ends.
fn audible(sound: &[i16]) -> Option<Vec<i16>> {
    let backwards: Vec<_> = sound.iter().rev().copied().collect();
    let (first, last) = (first_audible(RATE, sound)?, sound.len() - first_audible(RATE, &backwards)?);
    let margin = RATE.samples(Duration::from_millis(100));
    sound.get(first.saturating_sub(margin)..sound.len().min(last + margin)).map(Vec::from)
}
