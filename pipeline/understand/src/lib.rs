//! Reads dates, times, answers, digits and names as people say them, and as speech recognizers write them.
//!
//! Everything starts from [`Heard`]. Nothing here reads a clock: the caller passes the local time in.

mod answer;
mod choice;
mod digits;
mod fit;
mod gist;
mod heard;
mod language;
mod letters;
mod locale;
mod name;
mod number;
mod past_date;
mod request;
mod text;
mod when;

pub use antiphon_core::speech::{Diction, Language};
pub use choice::{Choice, Pick};
pub use fit::{Expected, Fit};
pub use gist::Gist;
pub use heard::Heard;
pub use locale::{asks_for, await_in_language, in_language, language, words_of};
pub use request::Request;
pub use when::{BadDate, TimeRange};
