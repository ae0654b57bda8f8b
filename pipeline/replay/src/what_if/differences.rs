//! Says how a turn under one budget differs from the same turn under another.

use std::time::Duration;

use antiphon_core::{Moment, Stage};
use serde::Serialize;

use super::caller::input_began;
use super::fork::Outcome;
use super::{Lived, is_joined};

/// What a difference is about. Those of a single moment are in the order in which a turn usually makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// A standby recogniser is asked.
    SttStandby,
    /// The last attempt at the reply begins.
    Request,
    /// The request goes without its optional steps.
    SkipOptional,
    /// A standby language model is asked.
    LlmStandby,
    /// A standby voice is asked.
    TtsStandby,
    /// The caller is taken to have finished.
    Commit,
    /// An acknowledgement plays.
    Acknowledgement,
    /// A tool that writes may run.
    Write,
    /// The reply is handed to the line.
    Reply,
    /// An apology is handed to the line.
    Apology,
    /// A reply that the caller's sound had paused goes on.
    Resume,
    /// The agent answers in a pause that the caller went on from.
    CutOff,
    /// The caller speaks again before the reply would begin.
    HeardOut,
    /// The turn is committed in a pause that the caller went on from.
    EarlyCommit,
    /// An acknowledgement plays in such a pause.
    EarlyAcknowledgement,
    /// The number of attempts.
    Attempts,
    /// The words that are answered.
    Words,
    /// The first phrase that the voice is given.
    FirstPhrase,
    /// The file cannot tell.
    Unknown,
}

/// One thing that would have gone otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// What it is about.
    pub decision: Decision,
    /// When it is made under the call's budget, from the caller's last sound. `None` if it is not, or has no time.
    pub recorded_ms: Option<u64>,
    /// The same under the other budget.
    pub replayed_ms: Option<u64>,
    /// The difference in words.
    pub text: String,
}

/// The caller's next input after a turn.
#[derive(Clone, Copy)]
pub(super) struct Next {
    began: Moment,
    /// The engine took it for the rest of the turn, so the reply had cut the caller off.
    is_joined: bool,
}

impl Next {
    pub(super) fn of(turn: &[Lived]) -> Self {
        let first = &turn[0].step;
        Self { began: input_began(first.at, &first.input).unwrap_or(first.at), is_joined: is_joined(turn) }
    }
}

/// The decisions of a single moment: what each is called when it moves, when it is new, and when it is gone.
const WORDING: [(Decision, &str, &str, &str); 11] = [
    (
        Decision::SttStandby,
        "the STT's standby is asked",
        "the STT's standby would have been asked",
        "the STT's standby would not have been asked, as it was",
    ),
    (
        Decision::Request,
        "the reply is asked for",
        "a reply would have been asked for",
        "no reply would have been asked for, as one was",
    ),
    (
        Decision::SkipOptional,
        "the optional steps are skipped",
        "the request would have gone without its optional steps",
        "the optional steps would have had longer, which may delay the reply; they were skipped",
    ),
    (
        Decision::LlmStandby,
        "the LLM's standby is asked",
        "the LLM's standby would have been asked",
        "the LLM's standby would not have been asked, as it was",
    ),
    (
        Decision::TtsStandby,
        "the TTS's standby is asked",
        "the TTS's standby would have been asked",
        "the TTS's standby would not have been asked, as it was",
    ),
    (
        Decision::Commit,
        "commit",
        "the turn would have been committed",
        "the turn would not have been committed, as it was",
    ),
    (
        Decision::Acknowledgement,
        "the acknowledgement plays",
        "an acknowledgement would have played",
        "no acknowledgement would have played, as one did",
    ),
    (Decision::Write, "the tool may write", "", ""),
    (
        Decision::Reply,
        "the reply starts",
        "the reply would have started",
        "the reply would not have started, as it did",
    ),
    (
        Decision::Apology,
        "the apology starts",
        "an apology would have played",
        "no apology would have played, as one did",
    ),
    (
        Decision::Resume,
        "the paused reply goes on",
        "the paused reply would have gone on",
        "the paused reply would not have gone on, as it did",
    ),
];

pub(super) fn differences(before: &Outcome, after: &Outcome, next: Option<Next>) -> Vec<Difference> {
    if let Some(went_on) = after.went_on.filter(|&at| before.went_on.is_none_or(|other| at < other)) {
        return vec![closed_early(before, after, went_on)];
    }
    let mut found: Vec<_> = WORDING.into_iter().filter_map(|wording| moved(before, after, wording)).collect();
    found.extend(next.and_then(|next| heard_out(before, after, next)));
    found.extend(in_earlier_pauses(before, after));
    if before.course.is_over && after.course.is_over {
        found.extend(other_work(before, after));
    }
    if !found.is_empty() || before.doubt != after.doubt || before.course.is_over != after.course.is_over {
        found.extend(unknown(after));
    }
    found
}

fn moved(before: &Outcome, after: &Outcome, wording: (Decision, &str, &str, &str)) -> Option<Difference> {
    let (decision, name, is_new, is_gone) = wording;
    let time = |it: &Outcome| it.course.decided.get(&decision).map(|&at| ms(at - it.course.last_sound));
    let (recorded_ms, replayed_ms) = (time(before), time(after));
    let text = match (recorded_ms, replayed_ms) {
        (Some(old), Some(new)) if old != new => {
            let way = if new < old { "sooner" } else { "later" };
            format!("{name} {} ms {way}: at {new} ms, not {old}", old.abs_diff(new))
        }
        // A fork ends as the reply starts, and a tool may write after that.
        _ if decision == Decision::Write => return None,
        (None, Some(new)) if before.course.is_over => format!("{is_new}, at {new} ms"),
        (Some(old), None) if after.course.is_over => format!("{is_gone} at {old} ms"),
        _ => return None,
    };
    Some(Difference { decision, recorded_ms, replayed_ms, text })
}

/// What follows would have been another conversation, so this is the turn's only difference.
fn closed_early(before: &Outcome, after: &Outcome, went_on: Moment) -> Difference {
    let course = &after.course;
    let (pause, said) = (ms(went_on - course.last_sound), &course.said);
    let sounds = [Decision::Acknowledgement, Decision::Reply, Decision::Apology, Decision::Resume];
    let first = sounds.iter().filter_map(|sound| course.decided.get(sound)).min();
    let replayed_ms = first.map(|&at| ms(at - course.last_sound));
    let at = replayed_ms.unwrap_or_default();
    let (decision, text) = match course.answered() {
        Some(_) if *said != before.course.said => {
            let input = format!("{} {}", said.words, said.keys);
            let text = format!("the agent speaks {at} ms into a pause of {pause} ms, after {:?}", input.trim());
            (Decision::CutOff, format!("would have cut the caller off: {text}"))
        }
        Some(_) => {
            let text = format!("the agent would have spoken {at} ms into a pause of {pause} ms");
            (Decision::Reply, format!("{text}; the sound that followed added no words"))
        }
        None if first.is_some() => {
            let text = format!("the paused reply would have gone on {at} ms into a pause of {pause} ms");
            (Decision::Resume, format!("{text}, and what followed would have been another turn"))
        }
        None => (Decision::Words, format!("the sound before a pause of {pause} ms would have been dropped as noise")),
    };
    Difference { decision, recorded_ms: None, replayed_ms, text }
}

fn heard_out(before: &Outcome, after: &Outcome, next: Next) -> Option<Difference> {
    let (old, new) = (before.course.answered()?, after.course.answered()?);
    let pause = ms(next.began - after.course.last_sound);
    let text = if next.is_joined {
        format!("would not have cut the caller off: they went on at {pause} ms, before the reply")
    } else {
        format!(
            "the caller spoke again at {pause} ms, before the reply: the two turns would have been one, unless they \
             were answering what they had heard"
        )
    };
    (old < next.began && next.began <= new).then(|| untimed(Decision::HeardOut, text))
}

fn in_earlier_pauses(before: &Outcome, after: &Outcome) -> impl Iterator<Item = Difference> {
    let kinds = [
        (Decision::Commit, Decision::EarlyCommit, "the turn is committed"),
        (Decision::Acknowledgement, Decision::EarlyAcknowledgement, "an acknowledgement plays"),
    ];
    kinds.into_iter().filter_map(move |(overtaken, decision, what)| {
        let [old, new] = [before, after].map(|outcome| outcome.course.times_overtaken(overtaken));
        let text = format!("{what} in {new} of the pauses that the caller went on from, not {old}");
        (old != new).then(|| untimed(decision, text))
    })
}

fn other_work(before: &Outcome, after: &Outcome) -> Vec<Difference> {
    let (old, new, mut found) = (&before.course, &after.course, Vec::new());
    if old.attempts.len() != new.attempts.len() {
        let text = format!("attempts at the reply: {}, not {}", new.attempts.len(), old.attempts.len());
        found.push(untimed(Decision::Attempts, text));
    }
    if old.said != new.said && new.answered().is_some() {
        let text = format!("the reply would have answered {:?}, not {:?}", new.said.words, old.said.words);
        found.push(untimed(Decision::Words, text));
    } else if let (Some((old, _)), Some((new, _))) = (&old.first_phrase, &new.first_phrase)
        && old != new
    {
        found.push(untimed(Decision::FirstPhrase, format!("the voice is first given {new:?}, not {old:?}")));
    }
    found
}

fn unknown(after: &Outcome) -> Option<Difference> {
    let provider = match after.doubt {
        Some(Stage::Stt) => "an STT",
        Some(Stage::Tts) => "a TTS",
        Some(_) => "an LLM",
        None if after.course.is_over => return None,
        None => return Some(untimed(Decision::Unknown, "how the turn would have ended is not known".into())),
    };
    let effect = if after.course.is_over { "the reply may have come sooner" } else { "the rest is not known" };
    let text = format!("{effect}: it waits on {provider} request that the call never made, or cancelled");
    Some(untimed(Decision::Unknown, text))
}

fn untimed(decision: Decision, text: String) -> Difference {
    Difference { decision, recorded_ms: None, replayed_ms: None, text }
}

fn ms(duration: Duration) -> u64 {
    (duration.as_secs_f64() * 1e3).round() as u64
}
