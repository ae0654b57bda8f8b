//! When a synthesiser says that the words of a phrase sound.

use std::time::Duration;

/// For each word: the phrase's letters and digits up to its end, and the middle of its sound.
#[derive(Clone, Debug, Default)]
pub(crate) struct WordTimes(Vec<(usize, Duration)>);

impl WordTimes {
    pub(crate) fn add(&mut self, letters: usize, middle: Duration) {
        self.0.push((letters, middle));
    }

    /// How many of `words` are said in the first `part` of their sound. `None` if the times do not reach that far.
    pub(crate) fn said<'a>(&self, words: impl Iterator<Item = &'a str> + Clone, part: Duration) -> Option<usize> {
        let letters = |word: &str| word.chars().filter(|c| c.is_alphanumeric()).count();
        let &(timed, last) = self.0.last()?;
        if last <= part && timed < words.clone().map(letters).sum() {
            return None;
        }
        let mut left = self.0.iter().take_while(|(_, middle)| *middle <= part).last().map_or(0, |(said, _)| *said);
        Some(words.map_while(|word| left.checked_sub(letters(word)).map(|rest| left = rest)).count())
    }
}
