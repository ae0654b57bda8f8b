//! Keeps what Whisper invents from reaching the agent (T12).

const DIGITS: [&str; 11] = ["zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/// Whether no 20 ms of 16 kHz audio is louder than about -60 dBFS.
pub fn is_silent(audio: &[i16]) -> bool {
    const QUIET_RMS: f32 = 30.0;
    audio.chunks(320).all(|block| energy(block) < QUIET_RMS.powi(2) * 320.0)
}

/// The sum of squares.
pub fn energy(audio: &[i16]) -> f32 {
    audio.iter().map(|&sample| i64::from(sample).pow(2)).sum::<i64>() as f32
}

/// Whether words that Whisper was this sure of are more likely made up than heard in 16 kHz `audio`.
///
/// Its doubt alone would also drop a short word in a strong accent, so a sound with a pitch is given more room.
pub fn is_invented(audio: &[i16], no_speech: f32, mean_log_probability: f32) -> bool {
    (no_speech > 0.5 && mean_log_probability < -1.2) || (no_speech > 0.35 && !has_a_voice(audio))
}

/// Whether any loud 30 ms repeats itself at a voice's pitch, from 70 to 400 Hz.
fn has_a_voice(audio: &[i16]) -> bool {
    const BLOCK: usize = 240;
    const LAGS: std::ops::Range<usize> = 20..115;
    let narrow: Vec<i32> = audio.iter().step_by(2).map(|&sample| sample.into()).collect();
    let dot = |a: &[i32], b: &[i32]| a[..BLOCK].iter().zip(b).map(|(a, b)| i64::from(a * b)).sum::<i64>() as f32;
    let blocks = || narrow.windows(BLOCK + LAGS.end).step_by(BLOCK / 2);
    let loudest = blocks().map(|block| dot(block, block)).fold(0.0, f32::max);
    blocks().any(|block| {
        let own = dot(block, block);
        let repeats = |later: &[i32]| dot(block, later) > 0.7 * (own * dot(later, later)).sqrt();
        own > loudest / 100.0 && LAGS.map(|lag| &block[lag..]).any(repeats)
    })
}

/// If the decoder is going round in circles, how many of `tokens` to keep. `full` says that there are more of them
/// than anyone could say in the time.
pub fn before_loop(tokens: &[u32], full: bool, text: impl Fn(&[u32]) -> String) -> Option<usize> {
    for period in 1..=tokens.len() / 2 {
        let repeated = tokens.iter().rev().zip(tokens.iter().rev().skip(period)).take_while(|(a, b)| a == b).count();
        if repeated >= period && (full || is_a_phrase(&text(&tokens[tokens.len() - period..]))) {
            return Some(tokens.len() - repeated);
        }
    }
    full.then_some(tokens.len())
}

/// People do repeat digits, letters and a word or two, but hardly three different words.
fn is_a_phrase(text: &str) -> bool {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1 && !DIGITS.contains(word));
    words.collect::<std::collections::BTreeSet<_>>().len() >= 3
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is left of `said` when each word is a token and the audio has room for 12.
    fn kept(said: &str) -> String {
        let words: Vec<&str> = said.split(' ').collect();
        let tokens: Vec<u32> = words.iter().map(|word| words.iter().position(|w| w == word).unwrap() as u32).collect();
        let text = |tokens: &[u32]| tokens.iter().map(|&token| words[token as usize]).collect::<Vec<_>>().join(" ");
        let cut = (1..=tokens.len()).find_map(|len| before_loop(&tokens[..len], len >= 12, text));
        text(&tokens[..cut.unwrap_or(tokens.len())])
    }

    #[test]
    fn a_looping_phrase_is_kept_once() {
        assert_eq!(kept("well book the visit book the visit book the"), "well book the visit");
        assert_eq!(kept(&["yes"; 20].join(" ")), "yes");
    }

    #[test]
    fn what_people_repeat_survives() {
        for said in ["five five five five five five", "one two three one two three", "no no no no", "A B C A B C"] {
            assert_eq!(kept(said), said);
        }
    }
}
