//! Finds people's names: those that the model labels, those that the talk points to, and those that are spelled.

use std::collections::HashMap;
use std::ops::Range;

use antiphon_local::{Entity, NameFinder};
use antiphon_providers::{Job, ProviderError};

use super::cues::Cues;
use super::numerals::Numeral;
use super::words::{Shape, Word, Words};

/// Words that are never taken for a name.
const PLAIN: &str = "a about actually again also am an and are as at be born but by bye call calling can could course did do does \
    doctor dr first for from full good goodbye had has have hello her here hers hey hi him his hmm hold i if in is it its just keypad \
    last ll me mine miss mm moment mr mrs ms my name no nope not of ok okay on or our pardon please re right she so sorry speaking \
    spelled spelt sure surname thank thanks that the their there they this to uh um ve wait was we well what when why with yeah \
    yep yes you your";
/// Names that are everyday words as well. In lower case they count only where the model or a cue finds them.
const EVERYDAY: &str = "will may mark bill grace hope rose art pat sue rob jack frank drew ray don dawn joy faith grant chase \
    long young stone woods fields hill bell lane moss white brown black green gray day best price park hall wood king love case page ward church cook he";
/// Words that a person's name often follows. The model takes a first name alone for a place's, or for none.
const INTRODUCING: &str = "daughter son child baby wife husband mother father mom mum dad brother sister patient named book \
    doctor dr mr mrs ms miss";
/// Words with a capital that follow names and are none.
const DAYS: &str = "monday tuesday wednesday thursday friday saturday sunday today tomorrow";

/// A model that finds names.
#[async_trait::async_trait]
pub trait Names: Send + Sync {
    /// What each word of each sentence is part of.
    async fn label(&self, sentences: Vec<Vec<String>>, job: Job) -> Result<Vec<Vec<Entity>>, ProviderError>;
}

#[async_trait::async_trait]
impl Names for NameFinder {
    async fn label(&self, sentences: Vec<Vec<String>>, job: Job) -> Result<Vec<Vec<Entity>>, ProviderError> {
        NameFinder::label(self, sentences, job).await
    }
}

/// The model's findings, by [`key`]: one for each word that is no mark.
pub(super) type Labels = HashMap<String, Vec<Entity>>;

/// Each sentence that could hold a name, with its key.
pub(super) fn sentences(words: &Words) -> Vec<(String, Range<usize>)> {
    let sentences = words.sentences().into_iter().filter(|sentence| sentence.clone().any(|at| could_be_one(words, at)));
    sentences.map(|sentence| (key(&words.all[sentence.clone()]), sentence)).collect()
}

/// Leaves out punctuation and the first capital, which is how a final transcript differs from its last partial.
fn key(sentence: &[Word]) -> String {
    let words = sentence.iter().filter(|word| word.shape != Shape::Mark).enumerate();
    words.flat_map(|(at, word)| [if at == 0 { &word.lower } else { word.text }, " "]).collect()
}

fn could_be_one(words: &Words, at: usize) -> bool {
    words.all.get(at).is_some_and(|word| word.shape == Shape::Letters && !word.is_letter() && !word.is(PLAIN))
        && Numeral::at(words, at).is_none()
        && !(words.touches(at) && words.has_shape(at - 1, Shape::Figures))
}

/// For each word, whether it is a name by the evidence of this text alone.
pub(super) fn find(words: &Words, cues: &Cues, labels: &Labels) -> Vec<bool> {
    let mut entities = vec![Entity::None; words.all.len()];
    for (key, sentence) in sentences(words) {
        let places = sentence.filter(|&at| !words.has_shape(at, Shape::Mark));
        places.zip(labels.get(&key).into_iter().flatten()).for_each(|(at, &entity)| entities[at] = entity);
    }
    let counts = |&entity: &Entity| entity == Entity::Person || entity == Entity::Other && cues.name;
    let mut found: Vec<_> = entities.iter().map(counts).collect();
    let is_caseless = words.is_caseless();
    let looks_like_one = |at: &usize| could_be_one(words, *at) && (is_caseless || words.all[*at].has_capital());
    for at in (0..found.len()).filter(|&at| words.is(at, "name surname")) {
        let verb = words.past(at + 1, "'");
        if words.is(verb, "is s was") {
            let first = (verb + 1..).find(|&at| !words.is(at, ", uh um")).unwrap_or(verb);
            (first..first + 2).take_while(looks_like_one).for_each(|at| found[at] = true);
        }
    }
    for at in (1..found.len()).filter(|&at| could_be_one(words, at) && !words.is(at, DAYS)) {
        let word = &words.all[at];
        let is_introduced =
            words.follows(at, INTRODUCING) || words.follows(at, ", is") && words.follows(at - 1, INTRODUCING);
        let stands_out = entities[at] != Entity::None || !is_caseless && word.has_capital();
        let is_surname = found[at - 1] && (stands_out || is_caseless && word.is(EVERYDAY) && !word.is("will may he"));
        found[at] |= (is_introduced && stands_out || is_surname) && super::dates::Date::at(words, at, false).is_none();
    }
    // One word alone gives the model little to go on.
    let spoken = words.all.iter().filter(|word| word.shape != Shape::Mark && !word.is_letter()).count();
    if cues.name && spoken <= 5 && words.find("?").is_none() {
        let candidates: Vec<_> = (0..found.len()).filter(|&at| could_be_one(words, at)).collect();
        if candidates.len() <= 3 && candidates.iter().all(looks_like_one) {
            candidates.into_iter().for_each(|at| found[at] = true);
        }
    }
    let is_name = |(at, found): (usize, bool)| {
        let word = &words.all[at];
        // "Do" and "An" are surnames too, where the model finds them with a capital in mid-sentence.
        let is_marked = at > 0 && word.has_capital() && !is_caseless && words.has_shape(at - 1, Shape::Letters);
        let may_be = could_be_one(words, at) || is_marked && !word.is_letter() && !word.is("doctor dr mr mrs ms miss");
        found && may_be && !cues.is_label || cues.only_names && word.shape == Shape::Letters && !word.is_letter()
    };
    found.into_iter().enumerate().map(is_name).collect()
}

/// Whether a word that has been a name elsewhere in the call is that name here.
pub(super) fn recurs(word: &Word) -> bool {
    word.has_capital() || !word.is(EVERYDAY) && !word.is(PLAIN)
}

/// A word that is spelled from `at`, as "S-M-I-T-H" or "b e double l", and where it ends.
pub(super) fn spelled(words: &Words, at: usize) -> Option<(String, usize)> {
    let is_time =
        words.is(at, "a p") && words.is(words.past(at + 1, "."), "m") && at > 0 && Numeral::at(words, at - 1).is_some();
    let first = words.all.get(at).filter(|first| first.is_letter() && !is_time && !words.follows(at, "'"))?;
    let (mut letters, mut end) = (first.lower.clone(), at + 1);
    loop {
        // "B as in boy"
        let past_example =
            if words.is(end, "as") && words.is(end + 1, "in") { (end + 3).min(words.all.len()) } else { end };
        let next = words.past(past_example, "- . ,");
        let letter_at = words.past(next, "double");
        let is_alike = |letter: &&Word| {
            letter.is_letter() && (letter.has_capital() == first.has_capital() || words.touches(letter_at))
        };
        match words.all.get(letter_at).filter(is_alike).filter(|_| !words.is(letter_at + 1, "'")) {
            Some(letter) => {
                letters += &letter.lower.repeat(1 + letter_at - next);
                end = letter_at + 1;
            }
            None => return (letters.chars().count() >= 3).then_some((letters, past_example)),
        }
    }
}
