//! What `antiphon test` prints.

use std::io::Write;
use std::path::Path;

use antiphon_agent::scripted::{At, Ends};

use super::judge::Reply;
use crate::failure::Failure;

/// How a scripted call went.
#[derive(Default)]
pub struct Played {
    transcript: Vec<String>,
    pub faults: Vec<At<String>>,
}

impl Played {
    pub fn note(&mut self, who: &str, what: &str) {
        self.transcript.push(format!("{who:>7}: {what}"));
    }

    pub fn note_reply(&mut self, reply: &Reply) {
        for run in &reply.tools {
            self.note("tool", &format!("{} {} -> {}", run.name, run.arguments, run.result));
        }
        let named = |what: &str, name: &str| (!name.is_empty()).then(|| format!("{what} {name}"));
        let ends = match reply.ends {
            Ends::No => "",
            Ends::HangUp => "hang_up",
            Ends::Transfer => "transfer",
        };
        let facts = [("source", &*reply.source), ("step", &reply.step), ("outcome", &reply.outcome), ("ends", ends)];
        let facts: Vec<_> = facts.into_iter().filter_map(|(what, name)| named(what, name)).collect();
        self.note("agent", &format!("{}  [{}]", reply.text, facts.join(", ")));
    }

    pub fn fault(&mut self, line: usize, what: impl Into<Option<String>>) {
        self.faults.extend(what.into().map(|it| At { line, it }));
    }
}

pub struct Report {
    verbose: bool,
    passed: usize,
    failed: usize,
}

impl Report {
    pub fn new(verbose: bool) -> Self {
        Self { verbose, passed: 0, failed: 0 }
    }

    pub fn add(&mut self, script: &Path, name: &str, played: &Played) {
        let (passed, script) = (played.faults.is_empty(), script.display());
        *(if passed { &mut self.passed } else { &mut self.failed }) += 1;
        print(&format!("{} {script}: {name}", if passed { "ok  " } else { "FAIL" }));
        if self.verbose || !passed {
            played.transcript.iter().for_each(|line| print(&format!("    {line}")));
            played.faults.iter().for_each(|fault| print(&format!("{script}:{}: {}", fault.line, fault.it)));
            print("");
        }
    }

    pub fn finish(self) -> Result<(), Failure> {
        print(&format!("{} passed, {} failed", self.passed, self.failed));
        match self.failed {
            0 => Ok(()),
            1 => Err(Failure::Other("1 call failed".into())),
            failed => Err(Failure::Other(format!("{failed} calls failed"))),
        }
    }
}

/// A tool's rows or a model's words could hold a terminal escape. A closed pipe does not change the verdict.
fn print(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", line.replace(char::is_control, " "));
}
