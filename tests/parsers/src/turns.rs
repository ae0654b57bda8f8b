//! A turn's text, as the engine, `antiphon call` and the embedded models read it.

use std::time::Duration;

use self::typed::Turn;
use self::vocabulary::{MOST_PIECES, Vocabulary};
use crate::words;

#[allow(dead_code, reason = "the voice uses the rest")]
#[path = "../../../pipeline/local/src/piper/clauses.rs"]
mod clauses;

#[path = "../../../pipeline/core/src/conversation/pickup/cues.rs"]
mod cues;

#[path = "../../../server/src/call/turn.rs"]
mod typed;

#[path = "../../../pipeline/local/src/ner/vocabulary.rs"]
mod vocabulary;

/// A turn on the first line, and a `vocab.txt` on the others.
pub fn turns(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (said, pieces) = text.split_once('\n').unwrap_or((&text, ""));
    hear(said);
    match Turn::read(said) {
        Ok(Turn::Press(keys)) => assert!(!keys.is_empty() && keys.chars().all(|key| "0123456789*#ABCD,".contains(key))),
        Ok(Turn::Say(words)) => assert!(!clauses::clauses(&words).is_empty()),
        Ok(Turn::Play(crate::bench::Recording)) | Err(_) => {}
    }
    split(said, pieces);
}

fn hear(said: &str) {
    let cue = cues::Cue::in_words(said);
    assert!(!cues::is_only_hello(said) || [cues::Cue::None, cues::Cue::Listener].contains(&cue));
    assert!(!words::is_backchannel(said) || !(words::is_a_call_to_stop(said) || words::is_clear_interruption(said)));
    words::Reading::of(said);
    for seconds in [0, 1, 60] {
        words::without_inventions(said, Duration::from_secs(seconds));
    }
}

fn split(said: &str, pieces: &str) {
    const SIZE: u32 = 256;
    let Ok(vocabulary) = Vocabulary::read(pieces, SIZE) else { return };
    assert!(vocabulary.start.max(vocabulary.end) < SIZE);
    let words: Vec<_> = said.split(' ').map(String::from).collect();
    let pieces = vocabulary.pieces(&words);
    assert_eq!(pieces.len(), words.len());
    assert!(pieces.iter().all(|ids| (1..=MOST_PIECES).contains(&ids.len()) && ids.iter().all(|&id| id < SIZE)));
}
