//! What callers say about the talk itself, in place of an answer.

use serde::Deserialize;

use crate::answer::Cue;
use crate::language::{List, Table};
use crate::text::Text;

/// Something that a caller may ask at any step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// "Say that again."
    Repeat,
    /// "Never mind."
    GiveUp,
    /// "Hold on."
    Wait,
    /// "I don't have it."
    DontKnow,
    /// "That's all, thanks."
    Goodbye,
}

pub fn request(text: &Text) -> Option<Request> {
    let words = &text.language.requests;
    // "A second opinion" and "a repeat prescription" ask for nothing of the kind.
    let is_meant = |(request, span): &(Request, std::ops::Range<usize>)| match request {
        Request::Wait => {
            !text.is(span.end - 1, &text.language.when.idioms) && !text.is(span.end, &text.language.days.counted)
        }
        // "No se puede" is not "no sé".
        Request::DontKnow => !text.is(span.start, &text.language.requests.look_alikes),
        Request::Repeat => !text.follows(span.start, &text.language.talk.articles),
        _ => true,
    };
    let mut anywhere = text.find_all(&words.anywhere).into_iter().filter(is_meant).map(|(request, _)| request);
    // "Never mind, bye" ends the call, and "I don't know, hold on" waits.
    let is_yes =
        || matches!(text.find_before(text.len(), &text.language.answers.cues), Some((Cue::Yes | Cue::Good, _)));
    anywhere.next_back().or_else(|| alone(text, &words.alone).filter(|_| !is_yes()))
}

/// The phrase that is all that was said, apart from courtesies.
pub fn alone<T: Copy>(text: &Text, table: &Table<T>) -> Option<T> {
    let padding = [&text.language.answers.courtesies, &text.language.talk.fillers];
    let mut at = 0;
    loop {
        let found = text.find(at, table);
        match found {
            Some((value, end)) if text.skip(end, &padding) == text.len() => return Some(value),
            _ => at = found.map(|(_, end)| end).or_else(|| padding.iter().find_map(|list| text.after(at, list)))?,
        }
    }
}

/// Whether a question begins at this word.
pub fn opens_question(text: &Text, at: usize) -> bool {
    let talk = &text.language.talk;
    text.is(text.skip(at, &[&talk.fillers, &talk.question_gap]), &talk.question_openers)
}

pub fn is_question(text: &Text) -> bool {
    (0..text.len()).any(|at| text.words[at].asks || text.pause_before(at) && opens_question(text, at))
}

pub fn has_phrase(text: &Text, phrase: &str) -> bool {
    if let Some(equivalents) = text.language.equivalents.get(phrase) {
        return has_undenied(text, equivalents);
    }
    let phrase = Text::new(phrase, text.language).words;
    let is_at =
        |at: usize| phrase.iter().zip(&text.words[at..]).filter(|(a, b)| a.text == b.text).count() == phrase.len();
    !phrase.is_empty() && (0..text.len()).any(|at| is_at(at) && !is_denied(text, at))
}

pub fn has_undenied(text: &Text, phrases: &List) -> bool {
    (0..text.len()).any(|at| text.is(at, phrases) && !is_denied(text, at))
}

/// "No" denies only what comes straight after it: "no I need an ambulance" is a request. "No no respira" is a stammer.
fn is_denied(text: &Text, at: usize) -> bool {
    let talk = &text.language.talk;
    let is_stammer = at > 0 && text.words[at - 1].text == text.words[at].text;
    !is_stammer
        && (text.follows(at, &talk.denials) || text.follows(text.skip_back(at, &talk.denial_gap), &talk.negators))
}
