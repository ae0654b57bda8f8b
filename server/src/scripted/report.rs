//! What `antiphon test` prints.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use antiphon_agent::scripted::{At, Ends};

use super::judge::{Reply, shown_message};
use crate::failure::Failure;

/// How a scripted call went.
#[derive(Default)]
pub struct Played {
    transcript: Vec<String>,
    pub faults: Vec<At<String>>,
    /// For each turn that an LLM answered, whether its checks held.
    pub llm_replies: Vec<At<bool>>,
}

impl Played {
    pub fn note(&mut self, who: &str, what: &str) {
        self.transcript.push(format!("{who:>7}: {what}"));
    }

    pub fn note_reply(&mut self, reply: &Reply) {
        for run in &reply.tools {
            self.note("tool", &format!("{} {} -> {}", run.name, run.arguments, run.result));
        }
        reply.messages.iter().for_each(|message| self.note("message", &shown_message(message).to_string()));
        let named = |what: &str, name: &str| (!name.is_empty()).then(|| format!("{what} {name}"));
        let ends = match reply.ends {
            Ends::No => "",
            Ends::HangUp => "hang_up",
            Ends::Transfer => "transfer",
        };
        let facts = [
            ("source", &*reply.source),
            ("step", &reply.step),
            ("outcome", &reply.outcome),
            ("ends", ends),
            ("transfers_to", reply.target.first().map_or("", String::as_str)),
            ("sends_keys", &reply.keys_sent),
        ];
        let facts: Vec<_> = facts.into_iter().filter_map(|(what, name)| named(what, name)).collect();
        self.note("agent", &format!("{}  [{}]", reply.text, facts.join(", ")));
    }

    pub fn fault(&mut self, line: usize, what: impl Into<Option<String>>) {
        self.faults.extend(what.into().map(|it| At { line, it }));
    }
}

/// How often something passed.
#[derive(Clone, Copy, Default)]
struct Rate {
    passed: usize,
    tries: usize,
}

impl Rate {
    fn count(&mut self, passed: bool) {
        self.passed += usize::from(passed);
        self.tries += 1;
    }

    /// Rounded down, so that 100 means every time.
    fn percent(self) -> usize {
        100 * self.passed / self.tries.max(1)
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} ({}%)", self.passed, self.tries, self.percent())
    }
}

#[derive(Default)]
pub struct Report {
    verbose: bool,
    /// The percentage of its runs that a call must pass.
    least: usize,
    passed: usize,
    failed: usize,
    llm_replies: Rate,
}

impl Report {
    pub fn new(verbose: bool, least: usize) -> Self {
        Self { verbose, least, ..Self::default() }
    }

    /// One call, which was made once or more.
    pub fn add(&mut self, script: &Path, name: &str, runs: &[Played]) {
        let (mut rate, script, is_repeated) = (Rate::default(), script.display(), runs.len() > 1);
        runs.iter().for_each(|run| rate.count(run.faults.is_empty()));
        let passed = rate.percent() >= self.least;
        *(if passed { &mut self.passed } else { &mut self.failed }) += 1;
        let shown_rate = if is_repeated { format!(": passed {rate}") } else { String::new() };
        print(&format!("{} {script}: {name}{shown_rate}", if passed { "ok  " } else { "FAIL" }));

        let mut replies = BTreeMap::<_, Rate>::new();
        for reply in runs.iter().flat_map(|run| &run.llm_replies).filter(|_| is_repeated) {
            replies.entry(reply.line).or_default().count(reply.it);
            self.llm_replies.count(reply.it);
        }
        replies.iter().for_each(|(line, rate)| print(&format!("     line {line}: the LLM's reply passed {rate}")));

        let failure = runs.iter().find(|run| !run.faults.is_empty());
        let Some(shown) = failure.or(runs.first()).filter(|_| self.verbose || !passed) else { return };
        shown.transcript.iter().for_each(|line| print(&format!("    {line}")));
        let faults: Vec<_> = runs.iter().flat_map(|run| &run.faults).collect();
        for (_, fault) in faults.iter().enumerate().filter(|(at, fault)| !faults[..*at].contains(fault)) {
            let times = faults.iter().filter(|other| *other == fault).count();
            let times = if is_repeated { format!(" (in {times} of {})", runs.len()) } else { String::new() };
            print(&format!("{script}:{}: {}{times}", fault.line, fault.it));
        }
        print("");
    }

    pub fn finish(self) -> Result<(), Failure> {
        if self.llm_replies.tries > 0 {
            print(&format!("Replies from an LLM passed {}", self.llm_replies));
        }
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
