//! What a replay found, as text and as JSON.

use std::fmt;
use std::time::Duration;

use antiphon_replay::{Divergence, Ending, Log, MOST_BYTES, Reproduced, TurnComparison};
use antiphon_runtime::Budget;
use serde_json::{Map, Value, json};

use super::budget::keys;

const THIS_RELEASE: &str = env!("CARGO_PKG_VERSION");

pub struct Findings<'a> {
    log: &'a Log,
    outcome: Result<Reproduced, Box<Divergence>>,
    /// Another budget is tried only on a call that reproduces.
    what_if: Option<(Budget, Vec<TurnComparison>)>,
}

impl<'a> Findings<'a> {
    pub fn of(log: &'a Log, budget: Option<Budget>) -> Self {
        let outcome = log.reproduce();
        let what_if = budget.filter(|_| outcome.is_ok()).map(|budget| (budget, log.what_if(budget)));
        Self { log, outcome, what_if }
    }

    pub fn failure(&self) -> Option<String> {
        let (line, theirs) = (self.outcome.as_ref().err()?.line, &self.log.header.antiphon);
        let cause = format!("the call does not reproduce: the decision at line {line} differs");
        Some(if theirs == THIS_RELEASE {
            cause
        } else {
            format!("{cause}; release {} took the call, and this is {THIS_RELEASE}", theirs.escape_debug())
        })
    }

    pub fn json(&self) -> Value {
        let header = &self.log.header;
        let same = self.outcome.as_ref().unwrap_or_else(|divergence| &divergence.before);
        let divergence = self.outcome.as_ref().err().map(|it| {
            let Divergence { line, at, input, recorded, replayed, .. } = &**it;
            json!({"line": line, "at_ms": ms(at.0), "input": input, "recorded": recorded, "replayed": replayed})
        });
        let what_if = self.what_if.as_ref().map(|(budget, turns)| {
            json!({
                "budget_ms": budget_json(*budget),
                "turns_compared": turns.len(),
                "turns": differing(turns).map(turn_json).collect::<Vec<_>>(),
            })
        });
        json!({
            "call": header.call,
            "agent": header.agent,
            "antiphon": header.antiphon,
            "ending": self.log.ending,
            "duration_ms": ms(self.log.last_moment().0),
            "budget_ms": budget_json(header.start.settings.budget),
            "exact": self.outcome.is_ok(),
            "inputs": same.inputs,
            "decisions": same.decisions,
            "turns": same.turns,
            "divergence": divergence,
            "what_if": what_if,
        })
    }

    fn write_what_if(&self, out: &mut fmt::Formatter<'_>, budget: Budget, turns: &[TurnComparison]) -> fmt::Result {
        let pairs = keys(self.log.header.start.settings.budget).into_iter().zip(keys(budget));
        let changes = pairs.filter(|(old, new)| old != new);
        let changes: Vec<_> =
            changes.map(|((key, old), (_, new))| format!("{key} {} -> {}", ms(old), ms(new))).collect();
        if changes.is_empty() {
            return writeln!(out, "\nThat is the call's own budget, so no decision would differ.");
        }
        writeln!(out, "\nWith {} (ms):", changes.join(", "))?;
        for turn in differing(turns) {
            let keys =
                if turn.keys.is_empty() { String::new() } else { format!(", keys {}", turn.keys.escape_debug()) };
            let part = if turn.went_on { " goes on" } else { "" };
            writeln!(
                out,
                "\nturn {}{part} at {:.1} s: {:?}{keys}",
                turn.turn.0,
                turn.began.0.as_secs_f64(),
                turn.words
            )?;
            turn.differences.iter().try_for_each(|difference| writeln!(out, "  {}", difference.text))?;
            if !turn.is_faithful {
                writeln!(out, "  (rough: with punctual timers, this turn goes otherwise under its own budget too)")?;
            }
        }
        match differing(turns).count() {
            0 => writeln!(out, "No decision would differ in the caller's turns, of which there are {}.", turns.len()),
            count => writeln!(
                out,
                "\n{count} of the caller's {} turns would differ. Times count from the caller's last sound.\n\
                 Each turn starts from the call as it really went; how the caller would have reacted is not known.",
                turns.len()
            ),
        }
    }
}

impl fmt::Display for Findings<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (header, seconds) = (&self.log.header, self.log.last_moment().0.as_secs_f64());
        writeln!(out, "call {} to {}, {seconds:.1} s", header.call.escape_debug(), header.agent.escape_debug())?;
        if let Some(cause) = early_end(self.log.ending) {
            writeln!(out, "The file ends before the call did: {cause}.")?;
        }
        match &self.outcome {
            Ok(Reproduced { inputs, decisions, turns }) => {
                let turns = if *turns == 1 { "1 turn".to_owned() } else { format!("{turns} turns") };
                writeln!(out, "Reproduced exactly: all {decisions} decisions, from {inputs} inputs in {turns}.")?;
            }
            Err(divergence) => {
                let Divergence { line, at, input, recorded, replayed, before } = &**divergence;
                let (seconds, same) = (at.0.as_secs_f64(), before.decisions);
                writeln!(out, "Differs at line {line}, {seconds:.3} s in, after {same} decisions that were the same.")?;
                writeln!(out, "  input     {}", json!(input))?;
                for (whose, decision) in [("recorded", recorded), ("replayed", replayed)] {
                    writeln!(out, "  {whose}  {}", decision.as_ref().map_or("nothing more".into(), Value::to_string))?;
                }
            }
        }
        self.what_if.iter().try_for_each(|(budget, turns)| self.write_what_if(out, *budget, turns))
    }
}

fn early_end(ending: Ending) -> Option<String> {
    Some(match ending {
        Ending::CallEnded => return None,
        Ending::RecordingStopped => "a flow stopped the recording".into(),
        Ending::TooLarge => format!("it reached its limit of {} MiB", MOST_BYTES >> 20),
        Ending::DiskTooSlow => "the disk was too slow".into(),
        Ending::Cut => "it is cut short, as when the call is still going on or its server was killed".into(),
    })
}

fn differing(turns: &[TurnComparison]) -> impl Iterator<Item = &TurnComparison> {
    turns.iter().filter(|turn| !turn.differences.is_empty())
}

fn turn_json(turn: &TurnComparison) -> Value {
    json!({
        "turn": turn.turn.0,
        "went_on": turn.went_on,
        "began_ms": ms(turn.began.0),
        "caller_text": turn.words,
        "keys": turn.keys,
        "faithful": turn.is_faithful,
        "differences": turn.differences,
    })
}

fn budget_json(budget: Budget) -> Map<String, Value> {
    keys(budget).into_iter().map(|(key, time)| (key.into(), ms(time).into())).collect()
}

/// To a tenth.
fn ms(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e4).round() / 10.0
}
