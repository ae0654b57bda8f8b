//! Picking one of some options: by its place, its day or time, or its words.

use jiff::civil::{Date, DateTime, Time};
use serde::Deserialize;

use crate::answer::answer;
use crate::gist::stem;
use crate::name::{Likeness, likeness};
use crate::text::Text;
use crate::when::{BadDate, Bound, Kind, Mention, mentions, wanted};

/// Something that a caller can pick.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// Its label as it was spoken, then other words for it.
    pub words: Vec<String>,
    /// When it is. Left out, a day and a time are read from the label.
    pub at: Option<DateTime>,
}

/// Which options the caller's words point to, by their places in the list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// Just this one.
    One(usize),
    /// The words fit each of these.
    Several(Vec<usize>),
    /// They want none of them.
    Neither,
    /// The words say nothing about the options.
    Unclear,
}

impl Pick {
    pub(crate) fn of(places: Vec<usize>) -> Self {
        match places[..] {
            [] => Self::Neither,
            [only] => Self::One(only),
            _ => Self::Several(places),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    First,
    Middle,
    Last,
    Earliest,
    Latest,
}

/// An option, read.
struct Offer {
    phrases: Vec<Text>,
    date: Option<Date>,
    time: Option<Time>,
}

/// Something said that fits some of the options.
struct Clue {
    at: usize,
    fits: Vec<usize>,
    refused: bool,
}

pub fn choice(text: &Text, options: &[Choice], today: Date) -> Pick {
    let words = &text.language.choices;
    let offers: Vec<_> = options.iter().map(|option| offer(option, text, today)).collect();
    let all: Vec<usize> = (0..offers.len()).collect();
    let mut clues = word_clues(text, &offers);
    let by_name = clues.iter().any(|clue| !clue.refused);
    let (places, places_at) = place_clues(text, &offers);
    clues.extend(places);
    let named = clues.len();
    if offers.iter().any(|offer| offer.date.is_some() || offer.time.is_some()) {
        let said = mentions(text, true);
        // "My Tuesday visit" picks it, even when the sentence goes on to say where it should move.
        let any_held = said.iter().any(|mention| mention.held);
        let said = said.iter().filter(|mention| mention.held == any_held && !places_at.contains(&mention.span.start));
        clues.extend(said.map(|mention| Clue {
            at: mention.span.start,
            fits: those(&offers, |offer| is_then(mention, offer, &offers, today)),
            refused: mention.refused,
        }));
    }
    // A correction that picks something sets aside what came before it.
    let start = text
        .tries()
        .iter()
        .rev()
        .find(|range| clues.iter().any(|clue| !clue.refused && range.contains(&clue.at)))
        .map_or(0, |range| range.start);
    let fresh: Vec<_> = clues.iter().filter(|clue| clue.at >= start).collect();
    let narrowed = |clues: &[&Clue]| {
        // The halves of "not Tuesday at 3" refuse only the option that has both.
        let is_refused = |n: &usize| {
            clues.iter().any(|clue| clue.refused)
                && clues.iter().filter(|clue| clue.refused).all(|clue| clue.fits.contains(n))
        };
        let is_listed = text.has(&text.language.talk.or) || text.has(&text.language.talk.and);
        let is_out =
            |n: &usize| is_refused(n) || is_listed && clues.iter().any(|clue| clue.refused && clue.fits.contains(n));
        all.iter()
            .copied()
            .filter(|n| !is_out(n) && clues.iter().all(|clue| clue.refused || clue.fits.contains(n)))
            .collect::<Vec<_>>()
    };
    let mut left = narrowed(&fresh);
    if left.len() > 1 {
        // "Tuesday at 3, no, at 4" keeps Tuesday.
        for clue in clues.iter().filter(|clue| clue.at < start && !clue.refused) {
            if left.iter().any(|n| clue.fits.contains(n)) {
                left.retain(|n| clue.fits.contains(n));
            }
        }
    }
    if left.is_empty() && clues.len() == named {
        // "A checkup and a flu shot" names two, and refuses neither.
        left =
            all.iter().copied().filter(|n| fresh.iter().any(|clue| !clue.refused && clue.fits.contains(n))).collect();
    }
    let said_yes = answer(text, None);
    match () {
        () if text.has(&words.neither) && !by_name => Pick::Neither,
        () if fresh.iter().all(|clue| clue.refused) && !fresh.is_empty() && left.len() == all.len() => Pick::Neither,
        () if all.len() == 1 && said_yes == Some(false) => Pick::Neither,
        () if !fresh.is_empty() => Pick::of(left),
        () if text.has(&words.both) && said_yes != Some(false) => Pick::of(all),
        () if text.has(&words.either) && !all.is_empty() => Pick::One(0),
        () => said_yes.map_or(Pick::Unclear, |yes| Pick::of(if yes { all } else { Vec::new() })),
    }
}

fn those(offers: &[Offer], wanted: impl Fn(&Offer) -> bool) -> Vec<usize> {
    (0..offers.len()).filter(|&n| wanted(&offers[n])).collect()
}

fn offer(option: &Choice, said: &Text, today: Date) -> Offer {
    let mut phrases: Vec<_> = option.words.iter().map(|words| Text::new(words, said.language)).collect();
    let (mut date, mut time) = (option.at.map(|at| at.date()), option.at.map(|at| at.time()));
    if let Some(label) = phrases.first_mut() {
        let found = mentions(label, false);
        let day =
            wanted(label, &found, |kind| if let Kind::Day(day) = kind { Some(day.date(today, None)) } else { None });
        if let Some(Ok(day) | Err(BadDate::Past(day) | BadDate::WrongWeekday(day))) = day {
            date = date.or(Some(day));
        }
        time = time.or(wanted(
            label,
            &found,
            |kind| if let Kind::Clock(clock) = kind { Some(clock.time()) } else { None },
        ));
        // Days and times are compared by value, so their words are no clue.
        for mention in found.iter().rev().filter(|mention| matches!(mention.kind, Kind::Day(_) | Kind::Clock(_))) {
            label.words.drain(mention.span.clone());
        }
    }
    Offer { phrases, date, time }
}

fn is_then(mention: &Mention, offer: &Offer, offers: &[Offer], today: Date) -> bool {
    fn within<T: Ord>(value: T, [first, last]: [T; 2], bound: Option<Bound>) -> bool {
        match bound {
            Some(Bound::After) => value > last,
            Some(Bound::From) => value >= first,
            Some(Bound::Before) => value < first,
            Some(_) => value <= last,
            None => (first..=last).contains(&value),
        }
    }
    let bound = mention.bound.filter(|_| !mention.held);
    match (mention.kind, offer.date, offer.time) {
        (Kind::Day(day), Some(date), _) if bound.is_none() => day.matches(date, today),
        (Kind::Day(day), Some(date), _) => day.date(today, None).is_ok_and(|said| within(date, [said; 2], bound)),
        (Kind::Period(period), Some(date), _) => {
            within(date, period.days(today, offers.last().and_then(|last| last.date)), bound)
        }
        (Kind::Weekdays(set), Some(date), _) => within(date.weekday().to_monday_one_offset(), set, None),
        (Kind::Clock(clock), _, Some(time)) if bound.is_none() => {
            // "The three" is the 3:30, unless 3:00 is on offer too.
            let by_hour =
                clock.hour_only && !offers.iter().any(|other| other.time.is_some_and(|time| clock.matches(time)));
            clock.matches(time) || by_hour && clock.time().hour() % 12 == time.hour() % 12
        }
        (Kind::Clock(clock), _, Some(time)) => within(time, [clock.time(); 2], bound),
        (Kind::Part(part), _, Some(time)) => within(time, part, bound),
        _ => true,
    }
}

fn is_refused(text: &Text, at: usize) -> bool {
    let words = &text.language.when;
    text.follows(text.skip_back(text.skip_back(at, &text.language.choices.common), &words.refusal_gap), &words.refusals)
}

/// "The second one", "option 2", "the later one". Also gives the words that were read as places.
fn place_clues(text: &Text, offers: &[Offer]) -> (Vec<Clue>, Vec<usize>) {
    let (words, days) = (&text.language.choices, &text.language.days);
    let said = mentions(text, false);
    let by_time = |n: &usize| (offers[*n].date, offers[*n].time, *n);
    let mut clues = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let mention = said.iter().find(|mention| mention.span.contains(&at));
        let number = text.number(at);
        let place = text.find(at, &words.places).filter(|_| mention.is_none()).and_then(|(place, _)| match place {
            Place::First => Some(0),
            Place::Middle => (offers.len() == 3).then_some(1),
            Place::Last => offers.len().checked_sub(1),
            Place::Earliest => (0..offers.len()).min_by_key(by_time),
            Place::Latest => (0..offers.len()).max_by_key(by_time),
        });
        let numbered =
            number.filter(|number| (1..=offers.len()).contains(&(number.value as usize))).and_then(|number| {
                let is_alone = text.skip(0, &[&text.language.talk.fillers]) == at
                    && text.skip(number.end, &[&text.language.answers.courtesies]) == text.len();
                let as_hour =
                    those(offers, |offer| offer.time.is_some_and(|time| time.hour() % 12 == number.value as i8));
                let as_day = those(offers, |offer| offer.date.is_some_and(|date| date.day() == number.value as i8));
                let place = number.value as usize - 1;
                match (number.ordinal, mention) {
                    (false, _) if text.follows(at, &words.numbered) => Some(vec![place]),
                    (false, _) => (is_alone && as_hour.is_empty()).then(|| vec![place]),
                    (true, Some(mention)) if mention.span != (at..number.end) => None,
                    (true, _) if text.is(number.end, &days.counted) || [0, offers.len()].contains(&as_day.len()) => {
                        (!text.is(at.saturating_sub(1), &text.language.when.idioms)).then(|| vec![place])
                    }
                    // "The second" may be a place or a date.
                    (true, _) => Some(as_day.into_iter().chain([place]).collect()),
                }
            });
        if let Some(fits) = place.map(|place| vec![place]).or(numbered) {
            let end = text.skip(number.map_or(at + 1, |number| number.end), &[&days.counted]);
            clues.push(Clue {
                at,
                fits,
                refused: is_refused(text, at) || text.is(end, &text.language.when.refused_after),
            });
        }
        at = number.map_or(at + 1, |number| number.end);
    }
    let places = clues.iter().map(|clue| clue.at).collect();
    (clues, places)
}

/// Words that some options have and others lack. A whole phrase outweighs single words, and those outweigh sounds.
fn word_clues(text: &Text, offers: &[Offer]) -> Vec<Clue> {
    let language = text.language;
    let is_phrase_at = |phrase: &Text, at: usize| {
        phrase.len() > 0
            && text.words[at..].len() >= phrase.len()
            && phrase.words.iter().zip(&text.words[at..]).all(|(a, b)| a.text == b.text)
    };
    let (mut clues, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let longest =
            |offer: &Offer| offer.phrases.iter().filter(|phrase| is_phrase_at(phrase, at)).map(Text::len).max();
        let length = offers
            .iter()
            .filter_map(longest)
            .max()
            .filter(|length| *length > 1 || !text.is(at, &language.choices.common));
        let word = &text.words[at].text;
        let has = |offer: &Offer, is_like: &dyn Fn(&str) -> bool| {
            offer.phrases.iter().flat_map(|phrase| &phrase.words).any(|own| is_like(&own.text))
        };
        let is_content = !text.is(at, &language.choices.common)
            && !text.is(at, &language.talk.fillers)
            && !text.is(at, &language.talk.denials)
            && text.number(at).is_none();
        // "Check up" is "checkup".
        let pair = text.words.get(at + 1).map(|next| format!("{word}{}", next.text));
        let pair = pair.filter(|pair| offers.iter().any(|offer| has(offer, &|own| own == pair)));
        let root = |word: &str| stem(word, &language.gist.endings);
        let sounds = |least| {
            those(offers, |offer| has(offer, &|own| own.len() > 2 && likeness(word, own, language) >= Some(least)))
        };
        let is_grammar = text.is(at, &language.letters.around_names)
            || text.is(at, &language.answers.links)
            || text.is(at, &language.when.followers)
            || text.find(at, &language.answers.cues).is_some();
        let fits = match length {
            Some(_) => those(offers, |offer| longest(offer) == length),
            None if pair.is_some() => those(offers, |offer| has(offer, &|own| Some(own) == pair.as_deref())),
            None if !is_content => Vec::new(),
            None => {
                let exact = those(offers, |offer| has(offer, &|own| root(own) == root(word)));
                let by_sound =
                    [Likeness::Same, Likeness::Near].into_iter().filter(|_| word.len() > 2 && !is_grammar).map(sounds);
                [exact].into_iter().chain(by_sound).find(|fits| !fits.is_empty()).unwrap_or_default()
            }
        };
        if !fits.is_empty() && (fits.len() < offers.len() || length.is_some()) {
            clues.push(Clue { at, fits, refused: is_refused(text, at) });
        }
        at += length.unwrap_or(1);
    }
    clues
}
