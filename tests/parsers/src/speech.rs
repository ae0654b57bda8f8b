//! What callers say, and what the agent is to say.

use antiphon_core::speech::{Diction, Language, Phraser};
use antiphon_understand::{Choice, Expected, Heard, Pick, asks_for, in_language};
use jiff::civil::{DateTime, datetime};

/// The eve of a leap day.
pub(crate) const NOW: DateTime = datetime(2028, 2, 28, 23, 30, 0, 0);

fn languages() -> impl Iterator<Item = Language> {
    ["en", "es"].into_iter().map(|tag| Language::of_tag(tag).unwrap())
}

/// A caller's words, read in every way and language. A question that they answer may come first, before a tab.
pub fn understanding(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (asked, said) = text.split_once('\t').unwrap_or(("", &text));
    for language in languages() {
        asks_for(language, said);
        in_language(language, || read(&Heard::new(said).after(asked)));
    }
}

fn read(heard: &Heard) {
    let choice = |word: &str, at| Choice { words: vec![word.into()], at };
    let choices = [choice("Okafor", Some(datetime(2028, 2, 29, 9, 0, 0, 0))), choice("flu shot", None)];
    let (lengths, names) = ([4, 10], ["Ana Ruiz", "Sean O'Neill"]);
    for expected in [
        Expected::YesNo,
        Expected::Date,
        Expected::PastDate,
        Expected::Time,
        Expected::TimeRange,
        Expected::Digits(&lengths),
        Expected::Phone,
        Expected::Code(&lengths),
        Expected::Name(&names),
        Expected::Choice(&choices),
        Expected::Text,
    ] {
        heard.fit(expected, NOW);
    }
    let _ = (heard.confirmation(NOW), heard.date(NOW), heard.time_range(NOW), heard.time(), heard.unasked_digits());
    let _ = (heard.name(), heard.request(), heard.is_question(), heard.is_harmless(), heard.gist());
    assert!(heard.past_date(NOW).and_then(Result::ok).is_none_or(|date| date <= NOW.date()));
    assert!(heard.digits(&lengths).is_none_or(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())));
    for pick in [heard.choice(&choices, NOW), heard.name_among(&names)] {
        assert!(!matches!(pick, Pick::One(place) if place >= 2));
    }
}

/// A model's text, streamed in the tokens between its `|`s.
pub(crate) fn speak(text: &str) {
    for language in languages() {
        let mut phraser = Phraser::default();
        phraser.set_diction(Diction::new(language, vec![("Nguyen Clinic".into(), "win clinic".into())]));
        let mut phrases = Vec::new();
        for token in text.split('|') {
            phrases.extend(phraser.push(token));
            phrases.extend(token.is_empty().then(|| phraser.words_in_hand()).flatten());
        }
        phrases.extend(phraser.finish());
        phrases.iter().for_each(|phrase| drop((phrase.written(), phrase.spoken())));
    }
}
