//! What the words around a value, or the question before it, say that it is.

use super::words::Words;

const BIRTH: &str = "birth birthday birthdate born dob";
const APPOINTMENT: &str = "appointment visit book booked booking schedule reschedule reservation available come next";
const PHONE: &str = "phone telephone mobile cell callback call reach text";
const ACCOUNT: &str = "member membership card account policy insurance id pin ssn social security cvv cvc";
const NUMBER: &str = "number digits ending ends code keypad phone telephone mobile cell";
const AMOUNT: &str = "price amount total cost fee balance cents quantity count";
/// With "name", these make a tool's field a person's.
const PERSON: &str =
    "first last given family middle full maiden patient parent child customer caller guest member contact";

/// Where a piece of text comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    /// Someone said it, in answer to this.
    Said(&'a str),
    /// It is the value of this field of a tool's result or arguments.
    Field(&'a str),
}

pub(super) struct Cues {
    /// A name was asked for.
    pub name: bool,
    /// Every word is part of a person's name.
    pub only_names: bool,
    /// It is one word in lower case, in a field that is not about a person: a colour or a status.
    pub is_label: bool,
    /// Its field holds a price or a count.
    pub is_amount: bool,
    pub phone: bool,
    pub account: bool,
    /// Even a few digits are a secret.
    pub number: bool,
    /// The word from which a birth is spoken of.
    birth: Option<usize>,
}

impl Cues {
    pub fn new(words: &Words, origin: Origin) -> Self {
        let (context, is_field) = match origin {
            Origin::Said(asked) => (asked.to_owned(), false),
            Origin::Field(key) => (spaced(key), true),
        };
        let asked = Words::new(&context);
        let (is_asked, is_named) = (|list| asked.find(list).is_some(), |list| words.find(list).is_some());
        let question = asked.sentences().pop().unwrap_or_default();
        let asks_a_name = |at| asked.is(at, "name surname who whom") && !asked.is(at + 1, "of");
        let account = is_named(ACCOUNT) || is_asked(ACCOUNT);
        Self {
            name: question.into_iter().any(asks_a_name),
            only_names: is_field && (is_asked("surname firstname lastname") || is_asked("name") && is_asked(PERSON)),
            is_label: is_field
                && matches!(&words.all[..], [word] if word.text == word.lower)
                && !(is_asked(PERSON) || is_asked("name names surname firstname lastname who by user owner")),
            is_amount: is_field && is_asked(AMOUNT) && !is_asked(NUMBER) && words.all.len() <= 3,
            phone: is_named(PHONE) || is_asked(PHONE),
            account,
            // A row's short `id` is no secret, and the LLM must tell rows apart.
            number: says_last_four(words)
                || says_last_four(&asked)
                || is_named(NUMBER)
                || is_asked(NUMBER)
                || account && !(is_field && is_asked("id")),
            birth: if is_asked(BIRTH) { Some(0) } else { words.find(BIRTH) },
        }
    }

    /// Whether a date at the word `at` is likely to be of a birth: no talk of an appointment has come between.
    pub fn is_about_birth(&self, words: &Words, at: usize) -> bool {
        self.birth.is_some_and(|cue| {
            let since = if cue <= at { cue..at } else { 0..at };
            !words.all[since].iter().rev().take(40).any(|word| word.is(APPOINTMENT))
        })
    }
}

fn says_last_four(words: &Words) -> bool {
    (0..words.all.len()).any(|at| words.is(at, "last") && words.is(at + 1, "four 4"))
}

/// "dateOfBirth" as words. An underscore parts words already.
fn spaced(key: &str) -> String {
    let mut after_lower = false;
    let space = |c: char| (std::mem::replace(&mut after_lower, c.is_lowercase()) && c.is_uppercase()).then_some(' ');
    key.chars().zip(key.chars().map(space)).flat_map(|(c, space)| space.into_iter().chain([c])).collect()
}
