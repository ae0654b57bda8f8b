//! Names, by their spelling and by their sound.

use rphonetic::DoubleMetaphone;

use crate::choice::Pick;
use crate::language::Lexicon;
use crate::letters::spellings;
use crate::text::Text;

/// No name has more, and a sentence that does is not an answer.
const MAX_WORDS: usize = 4;
/// Shorter names are often one letter apart, as Maria and Mario are.
const LONG_NAME: usize = 6;

/// How well a word that was heard matches a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Near,
    /// No listener could tell them apart: Sara and Sarah.
    Same,
}

fn sound(word: &str, language: &Lexicon) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    letters.dedup_by(|a, b| a == b && !"eo".contains(*a));
    let marked = letters.into_iter().chain(['$']).collect::<String>();
    language.spelling.sounds.iter().fold(marked, |word, (from, to)| word.replace(from, to)).replace('$', "")
}

pub fn likeness(heard: &str, name: &str, language: &Lexicon) -> Option<Likeness> {
    let (heard_sound, name_sound) = (sound(heard, language), sound(name, language));
    if heard_sound == name_sound {
        return Some(Likeness::Same);
    }
    // Metaphone knows only the English alphabet.
    let is_plain = |word: &str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    if !is_plain(heard) || !is_plain(name) {
        return None;
    }
    let encoder = DoubleMetaphone::new(Some(8));
    let (a, b) = (encoder.double_metaphone(heard), encoder.double_metaphone(name));
    let same_consonants = [a.primary(), a.alternate()].iter().any(|code| [b.primary(), b.alternate()].contains(code));
    // Metaphone drops the vowels, so by itself it would take Emma for Amy.
    let closeness = strsim::normalized_damerau_levenshtein(&heard_sound, &name_sound);
    (closeness >= if same_consonants { 0.5 } else { 0.8 }).then_some(Likeness::Near)
}

/// Up to half the letters are ones that sound like the name's, and in a long name one more may be any.
fn is_misspelled(letters: &str, name: &str, language: &Lexicon) -> bool {
    let is_alike = |&(a, b): &(char, char)| language.letters.alike.iter().any(|set| set.contains(a) && set.contains(b));
    let (alike, others): (Vec<_>, Vec<_>) =
        letters.chars().zip(name.chars()).filter(|(a, b)| a != b).partition(is_alike);
    letters.len() == name.len()
        && alike.len() + others.len() <= name.len() / 2
        && others.len() <= usize::from(name.len() >= LONG_NAME)
}

/// The places of the words that may be a name, after the last correction that has any.
fn candidates(text: &Text) -> Vec<usize> {
    let language = text.language;
    let around = [&language.letters.around_names, &language.talk.fillers];
    let of = |range: std::ops::Range<usize>| {
        let (mut found, mut at) = (Vec::new(), text.skip(range.start, &around));
        while at < range.end {
            if !text.words[at].is_figures() && !text.follows(at, &language.talk.negators) {
                found.push(at);
            }
            at = text.skip(at + 1, &around);
        }
        found
    };
    text.tries().into_iter().rev().map(of).find(|found| !found.is_empty()).unwrap_or_default()
}

pub fn name(text: &Text) -> Option<String> {
    let capitalized = |word: &str| {
        let keeps_case = word.chars().any(char::is_lowercase);
        let rest = word.chars().skip(1).collect::<String>();
        word.chars().take(1).flat_map(char::to_uppercase).collect::<String>()
            + &if keeps_case { rest } else { rest.to_lowercase() }
    };
    if let Some(spelled) = spellings(text).first() {
        return Some(capitalized(spelled));
    }
    let words: Vec<_> = candidates(text).into_iter().map(|at| capitalized(&text.words[at].written)).collect();
    (1..=MAX_WORDS).contains(&words.len()).then(|| words.join(" "))
}

pub fn among(text: &Text, names: &[&str]) -> Pick {
    let parts = |name: &&str| Text::new(name, text.language).words.into_iter().map(|word| word.text).collect();
    let names: Vec<Vec<String>> = names.iter().map(parts).collect();
    let those =
        |wanted: &dyn Fn(&[String]) -> bool| (0..names.len()).filter(|&n| wanted(&names[n])).collect::<Vec<_>>();
    let forms = |name: &[String]| name.iter().cloned().chain([name.concat()]).collect::<Vec<_>>();

    let spelled = spellings(text);
    let exact = those(&|name| forms(name).iter().any(|form| spelled.contains(form)));
    if !exact.is_empty() {
        return Pick::of(exact);
    }
    let is_misheard = |form: &String| spelled.iter().any(|letters| is_misspelled(letters, form, text.language));
    if let [only] = those(&|name| forms(name).iter().any(is_misheard))[..] {
        return Pick::One(only);
    }
    // A recognizer may cut a name in two, and at a word that is otherwise ignored: "Me a", "A den".
    let words = candidates(text);
    let mut heard: Vec<String> =
        words.iter().map(|&at| text.words[at].text.clone()).filter(|word| word.len() > 1).collect();
    let is_short = text.len() <= 3;
    let pairs = (1..text.len()).filter(|at| is_short || words.contains(at) && words.contains(&(at - 1)));
    heard.extend(
        pairs
            .filter(|&at| !text.pause_before(at))
            .map(|at| format!("{}{}", text.words[at - 1].text, text.words[at].text)),
    );
    heard.extend(spelled);
    let best = |form: &String| heard.iter().filter_map(|word| likeness(word, form, text.language)).max();
    // Each part that matches counts, so "Mia Lopez" picks her from among the other Lopezes.
    let score = |name: &[String]| {
        let points = |form: &String| best(form).map_or(0, |likeness| likeness as usize + 1);
        name.iter().map(points).sum::<usize>().max(points(&name.concat()) * name.len())
    };
    // "Hayden" sounds most like Aiden, and is one letter from Jayden.
    let distance = |name: &[String]| {
        let pairs = name.iter().flat_map(|part| heard.iter().map(move |word| strsim::levenshtein(word, part)));
        pairs.min().unwrap_or(usize::MAX)
    };
    match names.iter().map(|name| score(name)).max() {
        Some(top) if top > 0 => {
            let is_far = names.iter().all(|name| score(name) < top || distance(name) > 1);
            Pick::of(those(&|name| score(name) == top || is_far && score(name) > 0 && distance(name) == 1))
        }
        _ => Pick::Unclear,
    }
}
