//! What is wrong with an agent file, and what was probably meant.

use std::fmt::{self, Write};
use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, AgentFileError>;

/// A mistake in an agent file. It prints as one line, `FILE:LINE: cause; suggestion`, and never holds a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentFileError {
    /// The file, as it was named.
    pub file: PathBuf,
    /// The line, from 1. It is `None` when the file could not be read at all.
    pub line: Option<usize>,
    /// What is wrong, then what to do where we know.
    pub cause: String,
}

impl fmt::Display for AgentFileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        // A quoted TOML key can hold a line break or a terminal escape.
        format!("{}{line}: {}", self.file.display(), self.cause)
            .chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

impl std::error::Error for AgentFileError {}

/// The known name that `written` most likely misspells.
pub(crate) fn nearest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written: String = written.chars().take(64).flat_map(char::to_lowercase).collect();
    let distance = |name: &str| strsim::osa_distance(&written, name);
    let misspelt =
        known.iter().filter(|name| distance(name) <= (name.len() / 3).max(1)).min_by_key(|name| distance(name));
    // Other products say `api_key`, `base_url`, `system_prompt` and `voice_id`.
    misspelt.or_else(|| known.iter().find(|name| written.split(['_', '-']).any(|part| part == **name))).copied()
}

/// Names as prose: "`a`, `b` or `c`".
pub(crate) fn one_of(names: &[&str]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("`{}` or `{last}`", rest.join("`, `")),
        _ => format!("`{}`", names.concat()),
    }
}

/// A value, for an error. One long enough to be a key that was pasted in the wrong place is left out.
pub(crate) fn shown(value: &str) -> String {
    if value.chars().count() <= 20 { format!("{value:?}") } else { "a long text".into() }
}
