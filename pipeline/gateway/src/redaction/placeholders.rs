//! What stands for each of a call's secrets, and how it is put back.

use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Birth,
    Phone,
    Card,
    Number,
}

/// By [`Kind`].
const LABELS: [&str; 5] = ["NAME", "DOB", "PHONE", "CARD", "NUMBER"];

/// A secret, in the forms in which it is put back.
#[derive(Clone, Debug)]
pub(super) struct Secret {
    pub kind: Kind,
    /// What is the same however it is said: a name in lower case, a date in ISO 8601, or bare digits.
    pub key: String,
    pub for_speech: String,
    pub for_tools: String,
}

#[derive(Clone, Default)]
pub(super) struct Placeholders {
    /// By [`Kind`]. A placeholder's number is its place here, from 1.
    secrets: [Vec<Secret>; LABELS.len()],
    by_key: HashMap<String, (Kind, usize)>,
    /// Each one's kind and key, in the order in which they were learned.
    pub learned: Vec<(Kind, String)>,
}

/// How some text begins.
enum Start {
    Plain,
    /// More text could make it a placeholder, or a longer one.
    Undecided,
    Placeholder {
        label: usize,
        number: usize,
        length: usize,
    },
}

impl Placeholders {
    /// The placeholder for a secret, which keeps its first one for the whole call. With `is_exact`, tools get this form
    /// of it from now on.
    pub fn of(&mut self, secret: Secret, is_exact: bool) -> String {
        let own = &mut self.secrets[secret.kind as usize];
        let (kind, index) = *self.by_key.entry(secret.key.clone()).or_insert_with(|| {
            own.push(secret.clone());
            self.learned.push((secret.kind, secret.key.clone()));
            (secret.kind, own.len() - 1)
        });
        if is_exact {
            self.secrets[kind as usize][index].for_tools = secret.for_tools;
        }
        format!("[{}_{}]", LABELS[kind as usize], index + 1)
    }

    pub fn knows(&self, key: &str) -> bool {
        self.by_key.contains_key(key)
    }

    /// Whether these are some of a known number's digits, as when a read-back is cut short.
    pub fn has_digits(&self, digits: &str) -> bool {
        self.secrets[Kind::Phone as usize..].iter().flatten().any(|secret| secret.key.contains(digits))
    }

    /// The same for the beginning of a date of birth.
    pub fn has_birth(&self, written: &str) -> bool {
        self.secrets[Kind::Birth as usize].iter().any(|secret| secret.for_speech.starts_with(written))
    }

    /// Takes from `held` all that cannot be the start of a placeholder, or everything if it `is_whole`, and returns it
    /// with its secrets put back. A placeholder that stands for nothing is dropped, and the result is then an `Err`.
    pub fn restore(&self, held: &mut String, is_whole: bool, form: fn(&Secret) -> &str) -> Result<String, String> {
        let (mut restored, mut at, mut are_known) = (String::new(), 0, true);
        while let Some(next) = held[at..].chars().next() {
            at += match start(&held[at..], is_whole) {
                Start::Undecided => break,
                Start::Placeholder { label, number, length } => {
                    let secret = number.checked_sub(1).and_then(|index| self.secrets[label].get(index));
                    restored.extend(secret.map(form));
                    are_known &= secret.is_some();
                    length
                }
                Start::Plain => {
                    restored.push(next);
                    next.len_utf8()
                }
            };
        }
        held.drain(..at);
        if are_known { Ok(restored) } else { Err(restored) }
    }
}

/// Models also write `NAME_1`, `[name 1]` and `[NAME\_1]`.
fn start(text: &str, is_whole: bool) -> Start {
    let inside = text.strip_prefix('[');
    let (is_bracketed, rest) = (inside.is_some(), inside.unwrap_or(text));
    for (label, name) in LABELS.iter().enumerate() {
        let same = |(a, b): (u8, u8)| a == b || is_bracketed && a.to_ascii_uppercase() == b;
        if !rest.bytes().zip(name.bytes()).all(same) {
            continue;
        }
        let after = rest.get(name.len()..).unwrap_or_default();
        let joints: &[&str] = if is_bracketed { &["_", "\\_", " "] } else { &["_", "\\_"] };
        let joint = joints.iter().find_map(|joint| after.strip_prefix(joint));
        let digits = joint.unwrap_or_default();
        let tail = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let has_ended = if joint.is_some() { tail.is_empty() } else { after.is_empty() || after == "\\" };
        return match digits[..digits.len() - tail.len()].parse() {
            _ if has_ended && !is_whole => Start::Undecided,
            Ok(number) => {
                let closes = is_bracketed && tail.starts_with(']');
                Start::Placeholder { label, number, length: text.len() - tail.len() + usize::from(closes) }
            }
            // The reply ran out of tokens inside it.
            Err(_) if has_ended && is_bracketed => Start::Placeholder { label, number: 0, length: text.len() },
            Err(_) => Start::Plain,
        };
    }
    Start::Plain
}
