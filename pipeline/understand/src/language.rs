//! The word lists of a language, read from a file in `words/`, whose comments say what each list is for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::LazyLock;

use antiphon_core::speech::Language;
use serde::Deserialize;

use crate::answer::Cue;
use crate::choice::Place;
use crate::request::Request;
use crate::when::{Bound, Half};

static ENGLISH: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::parse(include_str!("../words/en.toml")));
static SPANISH: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::parse(include_str!("../words/es.toml")));

impl Lexicon {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::English => &ENGLISH,
            Language::Spanish => &SPANISH,
        }
    }

    fn parse(file: &str) -> Self {
        toml::from_str(file).expect("the tests read each of these files")
    }
}

/// Phrases, and what each stands for.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, T>", bound = "T: Copy + Deserialize<'de>")]
pub struct Table<T>(HashMap<String, Vec<(Vec<String>, T)>>);

impl<T: Copy> Table<T> {
    /// The phrases that begin with a word, longest first.
    pub fn starting(&self, word: &str) -> &[(Vec<String>, T)] {
        self.0.get(word).map_or(&[], Vec::as_slice)
    }
}

impl<T: Copy> From<BTreeMap<String, T>> for Table<T> {
    fn from(patterns: BTreeMap<String, T>) -> Self {
        let mut table: HashMap<String, Vec<_>> = HashMap::new();
        for (pattern, value) in patterns {
            for phrase in expand(&pattern) {
                table.entry(phrase[0].clone()).or_default().push((phrase, value));
            }
        }
        table.values_mut().for_each(|phrases| phrases.sort_by_key(|(phrase, _)| Reverse(phrase.len())));
        Self(table)
    }
}

/// `a|b c` is "a c" and "b c".
fn expand(pattern: &str) -> Vec<Vec<String>> {
    pattern.split(' ').fold(vec![Vec::new()], |heads, words| {
        heads.iter().flat_map(|head| words.split('|').map(move |word| [&head[..], &[word.into()]].concat())).collect()
    })
}

/// Phrases that all mean the same.
#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
pub struct List(Table<()>);

impl From<Vec<String>> for List {
    fn from(patterns: Vec<String>) -> Self {
        Self(patterns.into_iter().map(|pattern| (pattern, ())).collect::<BTreeMap<_, _>>().into())
    }
}

impl Deref for List {
    type Target = Table<()>;

    fn deref(&self) -> &Table<()> {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lexicon {
    pub identity: Identity,
    #[serde(default)]
    pub equivalents: HashMap<String, List>,
    pub spelling: Spelling,
    pub talk: Talk,
    pub requests: Requests,
    pub answers: Answers,
    pub numbers: Numbers,
    pub letters: Letters,
    pub when: When,
    pub days: Days,
    pub clock: Clock,
    pub choices: Choices,
    pub gist: Gist,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub names: List,
    pub requests: List,
    pub common: List,
    #[serde(default)]
    pub marks: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spelling {
    #[serde(default)]
    pub after: Vec<(Vec<String>, String, String)>,
    pub clitics: BTreeMap<String, String>,
    pub rewrites: HashMap<String, String>,
    pub sounds: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Talk {
    pub fillers: List,
    pub articles: List,
    pub and: List,
    pub or: List,
    pub but: List,
    pub negators: List,
    pub denials: List,
    pub denial_gap: List,
    pub corrections: List,
    pub dangling: List,
    pub leading: List,
    pub question_openers: List,
    pub question_gap: List,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub look_alikes: List,
    pub anywhere: Table<Request>,
    pub alone: Table<Request>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    pub courtesies: List,
    pub offers_more: List,
    pub wants: List,
    pub conditions: List,
    pub asks_to_confirm: List,
    pub links: List,
    pub harmless: Option<List>,
    pub cues: Table<Cue>,
    pub alone: Table<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Numbers {
    pub ordinal_suffixes: List,
    pub zero_letter: List,
    pub hundred: List,
    pub thousand: List,
    pub joint: Option<List>,
    pub rounds: Option<Table<u32>>,
    pub repeats: Table<usize>,
    pub homophones: Table<u32>,
    pub separators: List,
    pub asks_for_digits: List,
    pub plus: List,
    pub national_length: usize,
    pub country_code: String,
    pub cardinals: Table<u32>,
    pub ordinals: Table<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Letters {
    pub as_in: List,
    pub alike: Vec<String>,
    pub labels: List,
    pub around_names: List,
    pub plain: Table<char>,
    pub doubtful: Table<char>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct When {
    pub idioms: List,
    pub landmarks: List,
    pub landmarks_in_passing: List,
    pub followers: List,
    pub refusals: List,
    pub refusal_gap: List,
    pub refused_after: List,
    pub preferred: List,
    pub asides: List,
    pub consequences: List,
    pub moves: List,
    pub move_to: List,
    pub owners: List,
    pub any: List,
    pub bounds: Table<Bound>,
    pub bounds_after: Table<Bound>,
    pub bounds_back: Table<Bound>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Days {
    pub month_first: bool,
    pub before_number: Option<List>,
    pub of: List,
    pub on: List,
    pub within: List,
    pub r#in: List,
    pub from: List,
    pub now: List,
    pub this: List,
    pub every: List,
    pub doubtful_months: List,
    pub counted: List,
    pub asks_for_day: List,
    pub birth: List,
    pub units: Table<i32>,
    pub month_units: List,
    pub amounts: Table<u32>,
    pub relative: Table<i32>,
    pub referred: Table<i32>,
    pub weekday_leads: Table<i32>,
    pub weeks: Table<i32>,
    pub week_of: List,
    pub referred_weeks: Table<i32>,
    pub after_next: List,
    pub relative_months: Table<i32>,
    pub last: List,
    pub relative_years: Table<i16>,
    pub stretches: Table<usize>,
    pub the_week: List,
    pub the_month: List,
    pub weekend: List,
    pub weekdays: Table<i8>,
    pub weekday_sets: Table<[i8; 2]>,
    pub months: Table<i8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clock {
    pub leads: List,
    pub pointers: List,
    pub oclock: List,
    pub minutes: List,
    pub past: List,
    pub to: List,
    pub then_minutes: Option<Table<i32>>,
    pub fractions: Table<u32>,
    pub named: Table<u32>,
    pub half_gap: List,
    pub asks_for_time: List,
    pub halves: Table<Half>,
    pub parts: Table<[u32; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    pub numbered: List,
    pub neither: List,
    pub both: List,
    pub either: List,
    pub places: Table<Place>,
    pub common: List,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gist {
    pub empty: List,
    pub endings: Vec<String>,
    pub directions: List,
    pub personal: List,
    pub dated: List,
    pub refers_back: List,
    pub alike: Vec<List>,
    pub decisive: Vec<List>,
}
