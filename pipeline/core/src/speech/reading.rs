//! Decides how the next terms are said, looking no further ahead than it must.

use std::collections::VecDeque;

use super::abbreviations::{self, Kind};
use super::calendar::{self, MERIDIEMS, MONTHS, WEEKDAYS};
use super::numbers::{self, is_digits};
use super::term::{self, Term};
use super::{Diction, Language, Word, quantities, spelling};

/// Words after which a number names something, and is said digit by digit.
const LABELS: &[&str] = &[
    "number",
    "no",
    "code",
    "id",
    "pin",
    "order",
    "ticket",
    "reference",
    "confirmation",
    "account",
    "extension",
    "ext",
    "zip",
    "room",
    "flight",
    "call",
    "dial",
    "ending",
];
/// After "p.m." these go on with the sentence, although they are capitalized.
const ZONES: &[&str] =
    &["Eastern", "Central", "Mountain", "Pacific", "ET", "EST", "EDT", "CT", "CST", "PT", "PST", "GMT", "UTC"];
const MAX_DIGIT_GROUPS: usize = 6;

/// A word, or a mark that stood alone.
pub(super) struct Reading {
    pub word: Word,
    /// No phrase may end after it.
    pub bound: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Reader {
    /// Whole terms that are not read yet.
    pub terms: VecDeque<Term>,
    /// The last few terms of this sentence, the latest first.
    behind: VecDeque<Term>,
    pub diction: Diction,
}

impl Reader {
    /// The next word, once it is certain. `begun` is the term that is still arriving, and `None` at the reply's end.
    pub fn next(&mut self, begun: Option<&Term>) -> Option<Reading> {
        let view = View { terms: &self.terms, begun, behind: &self.behind };
        let Said { terms, mut words, bound, own_stop } = view.read(&self.diction).ok()?;
        let taken: Vec<_> = self.terms.drain(..terms).collect();
        let trail = &taken.last()?.trail;
        let mark = term::spoken_mark(if own_stop { trail.strip_prefix('.').unwrap_or(trail) } else { trail });
        words += mark;
        let mut written = taken.iter().map(Term::written).collect::<Vec<_>>().join(" ");
        if !words.contains(char::is_alphanumeric) {
            words = term::spoken_mark(&words).into();
            written.clone_from(&words);
        }
        taken.into_iter().for_each(|term| self.behind.push_front(term));
        self.behind.truncate(if mark.ends_with(term::is_stop) { 0 } else { 4 });
        Some(Reading { word: Word { written, spoken: words }, bound: bound && mark.is_empty() })
    }
}

/// How the first few terms are said.
pub(super) struct Said {
    terms: usize,
    words: String,
    bound: bool,
    /// The last term's full stop is an abbreviation's, and no pause.
    own_stop: bool,
}

impl Said {
    pub fn new(terms: usize, words: impl Into<String>) -> Self {
        Self { terms, words: words.into(), bound: false, own_stop: false }
    }

    pub fn leading(words: impl Into<String>) -> Self {
        Self { bound: true, own_stop: true, ..Self::new(1, words) }
    }
}

/// The answer depends on text that has not come.
pub(super) struct TooSoon;

/// `None` when the rule does not apply.
pub(super) type Rule = Result<Option<Said>, TooSoon>;

pub(super) struct View<'a> {
    /// Never empty.
    pub terms: &'a VecDeque<Term>,
    begun: Option<&'a Term>,
    behind: &'a VecDeque<Term>,
}

impl View<'_> {
    fn read(&self, diction: &Diction) -> Result<Said, TooSoon> {
        if let Some(said) = self.respelled(diction)? {
            return Ok(said);
        }
        if diction.language == Language::Spanish {
            return self.read_in_spanish();
        }
        let rules = [Self::sign, Self::list_number, Self::abbreviation, Self::date, Self::phone_number, Self::figure];
        for rule in rules {
            if let Some(said) = rule(self, &self.terms[0])? {
                return Ok(said);
            }
        }
        Ok(Said::new(1, spelling::say(&self.terms[0].core)))
    }

    /// The term at `index`, whole or only begun.
    fn glimpse(&self, index: usize) -> Result<Option<&Term>, TooSoon> {
        match (self.terms.get(index), self.begun) {
            (None, Some(begun)) if begun.core.is_empty() => Err(TooSoon),
            (whole, begun) => Ok(whole.or(begun)),
        }
    }

    /// The whole term at `index`, if its start is one that `may_fit`. One that cannot is not waited for.
    pub fn whole(&self, index: usize, may_fit: impl Fn(&Term) -> bool) -> Result<Option<&Term>, TooSoon> {
        match self.glimpse(index)?.filter(|term| may_fit(term)) {
            Some(_) if index >= self.terms.len() => Err(TooSoon),
            term => Ok(term),
        }
    }

    /// The term at `index`, if it is one of `names`.
    pub fn among(&self, index: usize, names: &[&str]) -> Result<Option<&Term>, TooSoon> {
        let term = self.whole(index, |term| names.iter().any(|name| name.starts_with(&term.core)))?;
        Ok(term.filter(|term| names.contains(&term.core.as_str())))
    }

    /// Words that end in an abbreviation, whose stop ends the sentence too if a new one follows.
    pub fn abbreviated(&self, terms: usize, words: impl Into<String>) -> Rule {
        let own_stop = match self.terms[terms - 1].trail.as_str() {
            "." => {
                self.glimpse(terms)?.is_some_and(|next| !next.is_capitalized() && !next.core.is_empty())
                    || self.among(terms, &[&WEEKDAYS[..], &MONTHS, ZONES].concat())?.is_some()
            }
            _ => false,
        };
        Ok(Some(Said { own_stop, ..Said::new(terms, words) }))
    }

    pub fn follows(&self, words: &[&str]) -> bool {
        let last = self.behind.front().filter(|last| !last.trail.contains([',', ';']));
        last.is_some_and(|last| words.iter().any(|word| word.eq_ignore_ascii_case(&last.core)))
    }

    /// A sign that stands alone means one thing between numbers, and another or nothing between words.
    fn sign(&self, term: &Term) -> Rule {
        if !["-", "–", "*", "x", "/"].contains(&term.core.as_str()) {
            return Ok(None);
        }
        let is_figure =
            |term: &Term| term.core.trim_start_matches(['$', '€', '£']).starts_with(|c: char| c.is_ascii_digit());
        let after_figure = self.behind.front().is_some_and(is_figure) || self.follows(&MERIDIEMS);
        let between = after_figure && self.glimpse(1)?.is_some_and(is_figure);
        let words = match (term.core.as_str(), between) {
            ("*" | "x", true) => "times",
            ("/", true) => "divided by",
            (_, true) if self.whole(1, |_| true)?.is_some() && self.among(2, &["=", "equals", "is"])?.is_some() => {
                "minus"
            }
            (_, true) => "to",
            ("x", false) => "x",
            ("*", false) => "",
            _ if self.follows(&WEEKDAYS) && self.among(1, &WEEKDAYS)?.is_some() => "to",
            _ => ",",
        };
        Ok(Some(Said { bound: between, ..Said::new(1, words) }))
    }

    fn list_number(&self, term: &Term) -> Rule {
        let marked = term.starts_line && term.lead.is_empty() && [".", ")"].contains(&term.trail.as_str());
        let Some(number) = numbers::value(&term.core).filter(|&number| marked && number < 100) else { return Ok(None) };
        let has_item = self.glimpse(1)?.is_some_and(|next| !next.core.is_empty());
        Ok(has_item.then(|| Said::leading(numbers::cardinal(number) + ",")))
    }

    fn abbreviation(&self, term: &Term) -> Rule {
        let in_name = |last: &Term| last.is_capitalized() && (last.trail == "." || self.behind.len() > 1);
        if abbreviations::is_initial(&term.core) && term.trail == "." && term.core != "I" {
            let is_initial = self.behind.front().is_none_or(in_name) || self.follows(&["by", "with"]);
            return Ok(
                (is_initial && self.glimpse(1)?.is_some_and(Term::is_capitalized)).then(|| Said::leading(&term.core))
            );
        }
        if abbreviations::is_initialism(&term.core) && !MERIDIEMS.contains(&term.core.as_str()) {
            // "The U.S. Army" is more common than a sentence that ends in "the U.S."; a missed pause costs little.
            let goes_on = term.trail == "." && self.glimpse(1)?.is_some_and(|next| !next.core.is_empty());
            return Ok(Some(Said { own_stop: goes_on, ..Said::new(1, spelling::spelled(&term.core)) }));
        }
        let Some((words, kind)) = abbreviations::expand(&term.core) else { return Ok(None) };
        let open = ["", "."].contains(&term.trail.as_str());
        match kind {
            Kind::Leading => Ok(Some(Said::leading(words))),
            Kind::Trailing => self.abbreviated(1, words),
            // "No. 5 is too many" is an answer.
            Kind::BeforeNumber if term.core == "No" && (self.behind.is_empty() || term.trail.is_empty()) => Ok(None),
            Kind::BeforeNumber => {
                Ok((open && self.glimpse(1)?.is_some_and(Term::is_numeric)).then(|| Said::leading(words)))
            }
            Kind::TitleOr(street) => {
                let after_name = self.behind.front().is_some_and(|last| {
                    let is_date = calendar::weekday(&last.core).or(calendar::month(&last.core)).is_some();
                    last.trail.is_empty() && !is_date && (in_name(last) || numbers::ordinal_value(&last.core).is_some())
                });
                let is_street = after_name && (term.core == "St" || self.behind.iter().any(Term::is_numeric));
                if !is_street && open && self.glimpse(1)?.is_some_and(Term::is_capitalized) {
                    return Ok(Some(Said::leading(words)));
                }
                self.abbreviated(1, if after_name { street } else { words })
            }
        }
    }

    /// "March 5, 2019", "March 2019" or "5 March 2019".
    fn date(&self, term: &Term) -> Rule {
        let open = |term: &Term, month: &str| term.trail.is_empty() || (term.trail == "." && term.core != month);
        let (words, is_open) = if let Some(month) = calendar::month(&term.core).filter(|month| open(term, month)) {
            let Some(next) = self.whole(1, Term::is_numeric)? else { return Ok(None) };
            if let Some(year) = calendar::full_year(&next.core) {
                return Ok(Some(Said::new(2, format!("{month} {year}"))));
            }
            let Some(days) = calendar::days(&next.core) else { return Ok(None) };
            (format!("{month} {days}"), next.trail.is_empty())
        } else if let Some(days) = calendar::days(&term.core).filter(|_| term.trail.is_empty()) {
            let next = self.whole(1, |next| MONTHS.iter().any(|month| month.starts_with(&next.core)))?;
            let Some((next, month)) = next.and_then(|next| Some((next, calendar::month(&next.core)?))) else {
                return Ok(None);
            };
            (format!("{}{days} of {month}", if self.follows(&["the"]) { "" } else { "the " }), open(next, month))
        } else {
            return Ok(None);
        };
        let year = if is_open || self.terms[1].trail == "," { self.whole(2, Term::is_numeric)? } else { None };
        Ok(Some(match year.and_then(|year| calendar::full_year(&year.core)) {
            Some(year) => Said::new(3, format!("{words}, {year}")),
            None => Said::new(2, words),
        }))
    }

    /// Groups of digits with spaces between them: "(555) 555-0100", "+44 20 7946 0958".
    fn phone_number(&self, first: &Term) -> Rule {
        let is_group =
            |term: &Term| term.core.len() <= 14 && term.core.trim_start_matches('+').split('-').all(is_digits);
        let may_start = first.core.starts_with(['+', '0'])
            || first.core == "1"
            || (is_digits(&first.core) && first.core.len() >= 3);
        if !is_group(first) || !may_start {
            return Ok(None);
        }
        let mut count = 1;
        while count < MAX_DIGIT_GROUPS
            && matches!((&*self.terms[count - 1].lead, &*self.terms[count - 1].trail), (_, "") | ("(", ")"))
            && self.whole(count, Term::is_numeric)?.is_some_and(is_group)
        {
            count += 1;
        }
        let text = self.terms.iter().take(count).map(|term| &*term.core).collect::<Vec<_>>().join("-");
        Ok((count > 1 && spelling::is_phone_number(&text)).then(|| Said::new(count, numbers::digit_groups(&text))))
    }

    /// A number with what follows it ("3.5 mg", "9 a.m.", "$2 million") or what comes before it ("code 4417").
    fn figure(&self, term: &Term) -> Rule {
        let text = term.core.as_str();
        if !text.contains(char::is_numeric) {
            return Ok(None);
        }
        if term.trail.is_empty() {
            if quantities::price(text, None).is_some() {
                let scale = self.among(1, &quantities::SCALES)?;
                return Ok(scale
                    .and_then(|scale| quantities::price(text, Some(&scale.core)))
                    .map(|said| Said::new(2, said)));
            }
            if calendar::times(&format!("{text}pm")).is_some()
                && let Some(mark) = self.among(1, &MERIDIEMS)?
                && let Some(time) = calendar::times(&format!("{text}{}", mark.core))
            {
                return if mark.core.contains('.') { self.abbreviated(2, time) } else { Ok(Some(Said::new(2, time))) };
            }
            if is_digits(text)
                && let Some(mixed) = self.whole(1, Term::is_numeric)?.and_then(|part| numbers::mixed(text, &part.core))
            {
                return self.with_unit(2, &mixed, false).map(|said| said.or(Some(Said::new(2, mixed))));
            }
            if let Some(amount) = quantities::amounts(text)
                && let Some(said) = self.with_unit(1, &amount, text == "1" || numbers::fraction(text).is_some())?
            {
                return Ok(Some(said));
            }
        }
        if let Some(time) = calendar::times(text).filter(|_| text.to_ascii_lowercase().ends_with(".m")) {
            return self.abbreviated(1, time);
        }
        let date = text.split_once('/').filter(|_| self.follows(&["on", "until", "from", "due"]));
        let date = date.and_then(|(month, day)| calendar::month_and_day(month, day));
        let year = || calendar::full_year(text).filter(|_| self.follows(&["in", "since", "year"]));
        Ok(self
            .is_code(text)
            .then(|| numbers::digit_groups(text))
            .or(date)
            .or_else(year)
            .map(|said| Said::new(1, said)))
    }

    /// An amount of `terms` terms, with the unit that follows it.
    fn with_unit(&self, terms: usize, amount: &str, one: bool) -> Rule {
        if !self.terms[terms - 1].trail.is_empty() {
            return Ok(None);
        }
        let next = self.whole(terms, |next| quantities::may_be_unit(&next.core))?;
        match next.and_then(|next| quantities::unit(&next.core, one)) {
            Some(unit) => self.abbreviated(terms + 1, format!("{amount} {unit}")),
            None => Ok(None),
        }
    }

    fn is_code(&self, text: &str) -> bool {
        let is_label = |term: &Term| LABELS.iter().any(|label| label.eq_ignore_ascii_case(&term.core));
        // "The number is 144" is more likely a sum's answer.
        let linked = text.len() >= 4
            && self.behind.get(1).is_some_and(|label| {
                (self.follows(&["is"]) && is_label(label)) || (self.follows(&["in", "with"]) && label.core == "ending")
            });
        is_digits(text) && text.len() >= 3 && !text.ends_with("00") && (linked || self.follows(LABELS))
    }
}
