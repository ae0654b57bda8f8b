//! Keeps what a recogniser made up from reaching the agent.

use std::time::Duration;

use super::reading::digits_in;
use super::{plain, plain_words};

/// What models trained on subtitles write when they hear no words.
const CAPTIONS: &[&str] = &[
    "thanks for watching",
    "thank you for watching",
    "subtitles by",
    "please subscribe",
    "subtítulos por",
    "subtítulos realizados",
    "gracias por ver",
    "suscríbete",
];
/// Nobody says more than this in a second.
const WORDS_A_SECOND: f64 = 8.0;
const LONGEST_LOOP: usize = 12;

/// `text` without sound effects and loops, or nothing if it cannot have been said in `spoken`.
pub(crate) fn without_inventions(text: &str, spoken: Duration) -> String {
    let text = without_brackets(text);
    let words = without_loops(text.split_whitespace().collect());
    let kept = words.join(" ");
    let plain = plain_words(&kept).join(" ");
    let caption = plain == "you" || (words.len() <= 8 && CAPTIONS.iter().any(|caption| plain.starts_with(caption)));
    let too_many = words.len() as f64 > 3.0 + WORDS_A_SECOND * spoken.as_secs_f64();
    if plain.is_empty() || caption || too_many { String::new() } else { kept }
}

/// Drops "[BLANK_AUDIO]", "(coughs)" and "*door slams*", and keeps an area code.
fn without_brackets(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(open) = rest.find(['[', '(', '*']) {
        let Some(length) = rest[open + 1..].find([']', ')', '*']) else { break };
        let end = open + length + 2;
        let numeric = rest[open..end].contains(|c: char| c.is_ascii_digit());
        kept.push_str(&rest[..if numeric { end } else { open }]);
        rest = &rest[end..];
    }
    kept + rest
}

/// Keeps one of each run of repeats that is longer than people make. Digits repeat in earnest.
fn without_loops(words: Vec<&str>) -> Vec<&str> {
    let plain: Vec<_> = words.iter().map(|word| plain(word)).collect();
    let (mut kept, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let looped = (1..=LONGEST_LOOP.min(words.len() - at)).find_map(|length| {
            let unit = &plain[at..at + length];
            let repeats = plain[at..].chunks(length).take_while(|chunk| *chunk == unit).count();
            let all_digits = unit.iter().all(|word| digits_in(word) > 0);
            let most = if all_digits {
                10
            } else if length == 1 {
                4
            } else {
                2
            };
            (repeats > most).then_some((length, repeats))
        });
        let (length, repeats) = looped.unwrap_or((1, 1));
        kept.extend(&words[at..at + length]);
        at += length * repeats;
    }
    kept
}
