//! Yes and no. A wrong yes can write a wrong row, so any doubt after a yes takes it back.

use std::ops::Range;

use serde::Deserialize;

use crate::request::{Request, alone, is_question, opens_question, request};
use crate::text::Text;
use crate::when::mentions;

/// What a phrase says about the answer. The word list describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    Yes,
    No,
    Good,
    Change,
    Done,
    DoneOrGood,
    Unsure,
    None,
}

pub fn answer(text: &Text, asked: Option<&Text>) -> Option<bool> {
    let (words, talk) = (&text.language.answers, &text.language.talk);
    if request(text) == Some(Request::Repeat) {
        return None;
    }
    let offered_more = asked.is_some_and(|asked| asked.has(&words.offers_more));
    let cues: Vec<_> = text
        .find_all(&words.cues)
        .into_iter()
        .filter_map(|(cue, span)| Some((in_context(text, cue, &span)?, span)))
        .collect();
    let has = |wanted: &[Cue]| cues.iter().any(|(cue, _)| wanted.contains(cue));
    let last = |wanted: Cue| cues.iter().rev().find(|(cue, _)| *cue == wanted).map(|(_, span)| span);

    if !cues.is_empty() && cues.iter().all(|(cue, span)| *cue == Cue::No && is_correction(text, span)) {
        return None;
    }
    if let Some(no) = last(Cue::No) {
        // Only a plain yes that is marked as a correction overturns a no: "no, sorry, I mean yes".
        let overturns =
            |yes: &Range<usize>| text.has_in(no.end..yes.start, &talk.corrections) && !has_objection(text, yes.end);
        return Some(last(Cue::Yes).is_some_and(overturns));
    }
    if offered_more {
        let is_over = request(text) == Some(Request::Goodbye)
            || alone(text, &words.cues).is_some_and(|cue| cue != Cue::Yes && cue != Cue::Good);
        let wants_more =
            (0..text.len()).any(|at| text.pause_before(at) && opens_question(text, at)) || text.has(&talk.but);
        return match (has(&[Cue::Yes, Cue::Good]), has(&[Cue::Done, Cue::DoneOrGood]) && !wants_more) {
            _ if has(&[Cue::Unsure]) => None,
            (true, _) if request(text) != Some(Request::Goodbye) => Some(true),
            (_, done) if is_over || done && (is_all_cues(text, &cues) || has(&[Cue::Done]) && is_only_thanks(text)) => {
                Some(false)
            }
            _ => alone(text, &words.alone),
        };
    }
    if has(&[Cue::Change]) {
        return (request(text) != Some(Request::Wait) || has(&[Cue::Yes])).then_some(false);
    }
    if has(&[Cue::Unsure]) {
        return None;
    }
    match cues.iter().find(|(cue, _)| matches!(cue, Cue::Yes | Cue::Good | Cue::DoneOrGood)) {
        Some(_) if text.before(text.len(), &talk.but).is_some() && !has(&[Cue::Done]) => None,
        Some(_)
            if text.before(text.len(), &talk.dangling).is_some()
                && !has(&[Cue::Yes])
                && cues.last().is_some_and(|(_, span)| (1..=2).contains(&(text.len() - span.end))) =>
        {
            None
        }
        Some((_, yes)) => Some(!has_objection(text, yes.end)),
        None if request(text) == Some(Request::Goodbye) => Some(false),
        None => alone(text, &words.alone),
    }
}

/// The "no" of "Tuesday, no, Wednesday" answers nothing.
fn is_correction(text: &Text, no: &Range<usize>) -> bool {
    let language = text.language;
    let ends_value = |at: usize| text.number(at).is_some() || text.find(at, &language.days.weekdays).is_some();
    let goes_on = (no.end..text.len()).any(ends_value);
    text.after(no.start, &language.talk.corrections) == Some(no.end)
        && no.start > 0
        && ends_value(no.start - 1)
        && goes_on
}

pub fn has_plain_yes(text: &Text) -> bool {
    text.find_all(&text.language.answers.cues).iter().any(|(cue, _)| *cue == Cue::Yes)
}

/// Thanks, with no question, wish, day or time beside them.
pub fn is_only_thanks(text: &Text) -> bool {
    let cues = text.find_all(&text.language.answers.cues);
    let is_wish =
        |at: usize| text.is(at, &text.language.answers.wants) && !cues.iter().any(|(_, span)| span.contains(&at));
    cues.iter().any(|(cue, _)| *cue == Cue::Done)
        && !is_question(text)
        && !(0..text.len()).any(is_wish)
        && mentions(text, false).is_empty()
}

/// "Good" is a yes in "that sounds good", a no in "that's not good", and nothing in "I need a good dentist".
fn in_context(text: &Text, cue: Cue, span: &Range<usize>) -> Option<Cue> {
    let (words, talk) = (&text.language.answers, &text.language.talk);
    if !matches!(cue, Cue::Good | Cue::DoneOrGood) {
        return Some(cue);
    }
    let head = text.skip_back(span.start, &words.links);
    if text.follows(head, &talk.negators) {
        return Some(Cue::No);
    }
    let clause = (0..=span.start).rev().find(|&at| text.pause_before(at)).unwrap_or(0);
    let after_cue = text.find_before(head, &words.cues).is_some() || text.follows(head, &talk.fillers);
    // "Tuesday works" and "3:30 is fine" have a subject of their own.
    let has_subject = text.pause_before(span.end)
        && (head < span.start || cue == Cue::Good)
        && !text.follows(span.start, &talk.dangling)
        && !text.has_in(clause..span.start, &words.conditions);
    let is_asked = clause < span.start && opens_question(text, clause)
        || span.end == text.len() && clause > 0 && text.words[span.end - 1].asks;
    ((text.pause_before(head) || after_cue || has_subject) && !is_asked).then_some(cue)
}

/// A "but" that brings no question, or a "not" that has no subject: "yes, but with Dr. Lee", "yes, just not then".
fn has_objection(text: &Text, from: usize) -> bool {
    let talk = &text.language.talk;
    (from..text.len()).any(|at| {
        let but = text.after(at, &talk.but).is_some_and(|next| next < text.len() && !opens_question(text, next));
        let head = text.skip_back(at, &talk.fillers);
        let bare_not = text.is(at, &talk.negators) && (head == from || text.pause_before(head));
        but || bare_not && text.find(at, &text.language.answers.cues).is_none()
    })
}

/// Whether nothing of substance was said beside the cues: "thanks, I need to cancel too" is not the end of the call.
fn is_all_cues(text: &Text, cues: &[(Cue, Range<usize>)]) -> bool {
    let words = &text.language.answers;
    let padding = [&words.courtesies, &words.links, &text.language.talk.fillers];
    let mut at = 0;
    while at < text.len() {
        let cue = cues.iter().find(|(_, span)| span.contains(&at)).map(|(_, span)| span.end);
        match cue.into_iter().chain(padding.iter().filter_map(|list| text.after(at, list))).max() {
            Some(end) => at = end,
            None => return false,
        }
    }
    true
}
