//! The language in which [`Heard::new`](crate::Heard::new) reads, and the signs that a caller wants another.
//!
//! One reply reads its words in many places, all in one language. So the language is set around the whole reply, as a
//! locale is, and is English anywhere else.

use std::cell::Cell;

use antiphon_core::speech::Language;

use crate::language::Lexicon;
use crate::request::{alone, has_undenied};
use crate::text::Text;

thread_local! {
    static CURRENT: Cell<Language> = const { Cell::new(Language::English) };
}

/// The language that is being read.
pub fn language() -> Language {
    CURRENT.get()
}

/// Reads in `language` for as long as `work` runs.
pub fn in_language<T>(language: Language, work: impl FnOnce() -> T) -> T {
    struct Restore(Language);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _outer = Restore(CURRENT.replace(language));
    work()
}

/// The same for a future, on whichever threads it runs.
pub async fn await_in_language<T>(language: Language, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| in_language(language, || work.as_mut().poll(context))).await
}

/// How many of the words are common in this language, and are neither names nor words of another. A mark
/// that only it has counts as one more.
pub fn words_of(language: Language, said: &str) -> usize {
    let text = Text::new(said, Lexicon::of(language));
    let words = &text.language.identity;
    text.find_all(&words.common).len() + usize::from(said.contains(|mark| words.marks.contains(mark)))
}

/// Whether the caller asks to go on in this language, in that language or another.
pub fn asks_for(language: Language, said: &str) -> bool {
    let text = Text::new(said, Lexicon::of(language));
    let words = &text.language.identity;
    alone(&text, &words.names).is_some() || has_undenied(&text, &words.requests)
}
