//! Days and times: finds each mention of one, and what the sentence does with it.

mod clock;
mod day;
mod period;
mod range;

use std::ops::Range;

use jiff::civil::Time;
use serde::Deserialize;

pub use clock::{Clock, Half};
pub use day::{BadDate, Day};
pub use period::Period;
pub use range::{TimeRange, range};

use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Day(Day),
    Period(Period),
    /// The first and the last, with Monday as 1.
    Weekdays([i8; 2]),
    Clock(Clock),
    /// The first and last minute of a part of the day.
    Part([Time; 2]),
}

impl Kind {
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Clock(_) | Self::Part(_))
    }
}

/// How a mention limits a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    After,
    From,
    Before,
    Until,
    /// Only in word lists: it becomes `From` if an end follows.
    Between,
    /// Only in word lists: it becomes `Until` if a start came before.
    To,
}

#[derive(Clone, Debug)]
pub struct Mention {
    pub kind: Kind,
    pub span: Range<usize>,
    pub bound: Option<Bound>,
    /// "Not Tuesday", "Tuesday is no good".
    pub refused: bool,
    /// It names what the caller has, and not what they want: "my Tuesday visit".
    pub held: bool,
}

/// Every mention that stands, in the order said. A bare number counts as an hour if `expects_time`.
pub fn mentions(text: &Text, expects_time: bool) -> Vec<Mention> {
    let mut mentions = scan(text);
    // In "March 10th, if you have room that day", "that day" is no second date.
    if mentions.iter().any(|mention| matches!(mention.kind, Kind::Day(day) if !day.refers)) {
        mentions.retain(|mention| !matches!(mention.kind, Kind::Day(day) if day.refers));
    }
    clock::settle(text, &mut mentions, expects_time);
    mark_moves(text, &mut mentions);
    mark_bounds(text, &mut mentions);
    mark_refusals(text, &mut mentions);
    let last_hour = mentions.iter_mut().rfind(|mention| matches!(mention.kind, Kind::Clock(_)));
    if let Some(hour) = last_hour.filter(|hour| hour.bound.is_none())
        && let Some((bound, _)) = text.find_before(text.len(), &text.language.when.bounds_back)
    {
        (hour.bound, hour.refused) = (Some(bound), false);
    }
    drop_corrected(text, mentions)
}

/// The mention that is wanted among those of one kind: the last, unless it only comes as an aside.
pub fn wanted<T>(text: &Text, mentions: &[Mention], of_kind: impl Fn(&Kind) -> Option<T>) -> Option<T> {
    let of_kind: Vec<_> = mentions
        .iter()
        .filter(|mention| !mention.refused || mention.bound.is_some())
        .filter_map(|mention| Some((mention, of_kind(&mention.kind)?)))
        .collect();
    let any_new = of_kind.iter().any(|(mention, _)| !mention.held);
    let chosen = of_kind.into_iter().filter(|(mention, _)| !(any_new && mention.held)).reduce(|kept, next| {
        let is_aside = text.has_in(kept.0.span.end..next.0.span.start, &text.language.when.asides);
        if is_aside || next.0.bound == Some(Bound::Until) { kept } else { next }
    });
    chosen.map(|(_, value)| value)
}

fn scan(text: &Text) -> Vec<Mention> {
    let language = text.language;
    let (mut mentions, mut at) = (Vec::new(), 0);
    while at < text.len() {
        if let Some(end) = text.after(at, &language.when.idioms) {
            at = end;
            continue;
        }
        let part =
            || text.find(at, &language.clock.parts).map(|(part, end)| (Kind::Part(part.map(clock::from_hhmm)), end));
        let found = period::weekdays(text, at)
            .map(|(days, end)| (Kind::Weekdays(days), end))
            .or_else(|| day::read(text, at).map(|(day, end)| (Kind::Day(day), end)))
            .or_else(|| period::read(text, at).map(|(period, end)| (Kind::Period(period), end)))
            .or_else(|| clock::read(text, at).map(|(clock, end)| (Kind::Clock(clock), end)))
            .or_else(part);
        mentions.extend(found.map(|(kind, end)| Mention {
            kind,
            span: at..end,
            bound: None,
            refused: false,
            held: false,
        }));
        at = found.map(|(_, end)| end).or(text.number(at).map(|number| number.end)).unwrap_or(at + 1);
    }
    mentions
}

/// Whether a bare number that ends here can be a day or an hour, and does not count something: "3 please", "3 kids".
fn stands_alone(text: &Text, end: usize) -> bool {
    let days = &text.language.days;
    text.pause_before(end)
        || text.is(end, &text.language.when.followers)
        || text.find(end, &days.weekdays).is_some()
        || text.find(end, &days.relative).is_some()
        || text.find(end, &days.months).is_some()
}

/// Where a mention begins, with its article.
fn head(text: &Text, mention: &Mention) -> usize {
    text.skip_back(mention.span.start, &text.language.talk.articles)
}

/// In "move it from Tuesday at 3 to Friday", all before "to" is what the caller has.
fn mark_moves(text: &Text, mentions: &mut [Mention]) {
    let words = &text.language.when;
    let verb = (0..text.len()).find(|&at| text.is(at, &words.moves));
    let is_target = |mention: &Mention| {
        verb.is_some_and(|verb| verb < mention.span.start) && text.follows(head(text, mention), &words.move_to)
    };
    let target = mentions.iter().position(is_target).unwrap_or(0);
    for n in 0..mentions.len() {
        let continues = n > 0
            && n != target
            && mentions[n - 1].held
            && mentions[n].span.start <= mentions[n - 1].span.end + 1
            && !text.pause_before(mentions[n - 1].span.end);
        mentions[n].held = n < target || continues || text.follows(head(text, &mentions[n]), &words.owners);
    }
}

fn mark_bounds(text: &Text, mentions: &mut [Mention]) {
    let language = text.language;
    for n in 0..mentions.len() {
        let head = head(text, &mentions[n]);
        let before =
            text.find_before(head, &language.when.bounds).filter(|_| !text.pause_before(head)).map(|(bound, _)| bound);
        let after = text
            .find(mentions[n].span.end, &language.when.bounds_after)
            .filter(|(_, end)| mentions.get(n + 1).is_none_or(|next| next.span.start > *end));
        let start = n.checked_sub(1).filter(|&start| {
            let start = &mentions[start];
            !start.held && start.kind.is_time() == mentions[n].kind.is_time() && head <= start.span.end + 1
        });
        let closes = |start: usize| {
            let dashed = head == mentions[start].span.end && text.gap(head) == crate::text::Gap::Dash;
            let between = mentions[start].bound == Some(Bound::Between) && text.follows(head, &language.talk.and);
            dashed || between || matches!(before, Some(Bound::To | Bound::Until))
        };
        if let Some(start) = start.filter(|&start| closes(start)) {
            mentions[start].bound = Some(Bound::From);
            mentions[n].bound = Some(Bound::Until);
        } else {
            mentions[n].bound = before.filter(|bound| *bound != Bound::To).or(after.map(|(bound, _)| bound));
        }
    }
    for mention in mentions {
        mention.bound = mention.bound.filter(|bound| *bound != Bound::Between);
    }
}

fn mark_refusals(text: &Text, mentions: &mut [Mention]) {
    let (words, talk) = (&text.language.when, &text.language.talk);
    for mention in mentions.iter_mut() {
        let bound = text.find_before(head(text, mention), &words.bounds).filter(|_| mention.bound.is_some());
        let lead = text.skip_back(bound.map_or(mention.span.start, |(_, start)| start), &words.refusal_gap);
        // "Any day but Friday" refuses it; "any day, but Friday is best" and "any day but after 3" do not.
        let all_but = text.follows(lead, &talk.but) && text.has_in(0..lead, &words.any) && mention.bound.is_none();
        let is_narrowing = mention.kind.is_time() && text.follows(mention.span.start, &words.refusal_gap);
        mention.refused = text.follows(lead, &words.refusals) && !opens_suggestion(text, lead)
            || all_but && !is_narrowing && !text.is(mention.span.end, &words.preferred)
            || !text.pause_before(mention.span.end) && text.is(mention.span.end, &words.refused_after);
    }
    // A refusal covers a list, "not Monday, Tuesday or Friday", and both halves of "not Tuesday at 3".
    let joined = |a: &Mention, b: &Mention| {
        let next = text.skip(
            a.span.end,
            &[&talk.or, &talk.and, &talk.articles, &text.language.days.on, &text.language.clock.half_gap],
        );
        next >= b.span.start
    };
    let is_listed = |a: &Mention, b: &Mention| {
        joined(a, b)
            && text.has_in(a.span.end..b.span.start, &talk.or) | text.has_in(a.span.end..b.span.start, &talk.and)
    };
    let covers = |mentions: &[Mention], n: usize| {
        let (a, b) = (&mentions[n], &mentions[n + 1]);
        let list_goes_on = mentions.get(n + 2).is_some_and(|c| is_listed(b, c));
        let same_family = a.kind.is_time() == b.kind.is_time();
        b.bound.is_none()
            && joined(a, b)
            && (!text.pause_before(a.span.end) || same_family && (is_listed(a, b) || list_goes_on))
            && (same_family || !is_listed(a, b))
            || a.bound == Some(Bound::From) && b.bound == Some(Bound::Until)
    };
    for n in 1..mentions.len() {
        mentions[n].refused |= mentions[n - 1].refused
            && !text.is(mentions[n - 1].span.end, &words.refused_after)
            && covers(mentions, n - 1);
    }
    for n in (1..mentions.len()).rev() {
        mentions[n - 1].refused |= mentions[n].refused && covers(mentions, n - 1);
    }
}

/// "Why not Tuesday?" proposes it.
fn opens_suggestion(text: &Text, after_not: usize) -> bool {
    text.find_before(after_not, &text.language.answers.cues).is_some_and(|(cue, _)| cue == crate::answer::Cue::Good)
}

/// "March 3rd, no, the 4th" leaves one mention: March 4th.
fn drop_corrected(text: &Text, mentions: Vec<Mention>) -> Vec<Mention> {
    let (talk, words) = (&text.language.talk, &text.language.when);
    let corrects = |at| {
        text.is(at, &words.consequences) || text.is(at, &talk.corrections) && text.find(at, &words.bounds).is_none()
    };
    let mut kept: Vec<Mention> = Vec::new();
    for mut mention in mentions {
        let same = |earlier: &Mention| earlier.kind.is_time() == mention.kind.is_time() && !earlier.refused;
        let is_corrected = |earlier: &Mention| same(earlier) && (earlier.span.end..mention.span.start).any(corrects);
        if let Some(place) = kept.iter().rposition(same).filter(|&place| !mention.refused && is_corrected(&kept[place]))
        {
            let earlier = kept.remove(place);
            mention.bound = mention.bound.or(earlier.bound);
            if let (Kind::Day(day), Kind::Day(corrected)) = (&mut mention.kind, earlier.kind) {
                day.inherit(corrected);
            }
        }
        kept.push(mention);
    }
    kept
}
