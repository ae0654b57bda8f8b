//! One file's text: reading it as people save it, and parsing its TOML.

use std::io::Read;
use std::path::{Path, PathBuf};

use toml::de::DeTable;

use crate::error::{AgentFileError, Result};

const MAX_BYTES: usize = 1 << 20;

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Source<'a> {
    path: &'a Path,
    text: String,
    pub environment: Environment<'a>,
}

impl<'a> Source<'a> {
    pub fn read(path: &'a Path, environment: Environment<'a>) -> Result<Self> {
        let error = |line, cause: String| AgentFileError { file: path.into(), line, cause };
        if path.is_dir() {
            let cause = format!("this is a folder; name the file in it, such as {}", path.join("agent.toml").display());
            return Err(error(None, cause));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| error(None, format!("cannot read the agent file: {cause}")))?;
        if bytes.len() > MAX_BYTES {
            return Err(error(None, "an agent file may be 1 MiB at most".into()));
        }
        let text = decode(&bytes).map_err(|(line, cause)| error(Some(line), format!("{cause}; save it as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path, text, environment })
    }

    pub fn parse(&self) -> Result<DeTable<'_>> {
        let (table, errors) = DeTable::parse_recoverable(&self.text);
        let offset = |error: &toml::de::Error| error.span().unwrap_or_default().start;
        // They do not come in the file's order, and the later ones often follow from the first.
        let Some(error) = errors.into_iter().min_by_key(offset) else { return Ok(table.into_inner()) };
        let line = self.text.split('\n').nth(self.line(offset(&error)) - 1).unwrap_or_default();
        // The parser's own report quotes the line, which may hold a key; its message alone does not.
        Err(self.error(offset(&error), explain(error.message(), line)))
    }

    /// An error at a byte offset.
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> AgentFileError {
        AgentFileError { file: self.path.into(), line: Some(self.line(offset)), cause: cause.into() }
    }

    /// What `path` names when it is written in this file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let joined = match (path.strip_prefix("~/"), (self.environment)("HOME")) {
            (Some(rest), Some(home)) => Path::new(&home).join(rest),
            _ => self.path.parent().unwrap_or(Path::new("")).join(path),
        };
        std::path::absolute(&joined).unwrap_or(joined)
    }

    fn line(&self, offset: usize) -> usize {
        line_at(self.text.as_bytes(), offset)
    }
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Takes UTF-8, and the UTF-16 that Notepad and PowerShell write.
pub(crate) fn decode(bytes: &[u8]) -> std::result::Result<String, (usize, &'static str)> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks::<2>();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or((1, "the file is damaged UTF-16"))
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes)?,
        _ => std::str::from_utf8(bytes)
            .map_err(|error| (line_at(bytes, error.valid_up_to()), "this line is not UTF-8 text"))?
            .to_owned(),
    };
    if text.contains('\0') { Err((1, "the file is not text")) } else { Ok(text) }
}

/// Words a syntax error, with the likeliest remedy for that line.
fn explain(message: &str, line: &str) -> String {
    let (name, value) = line.split_once('=').map_or((line.trim(), ""), |(name, value)| (name.trim(), value.trim()));
    let curly = ['“', '”', '‘', '’', '„'];
    let unclosed = value.matches('"').count() % 2 == 1 && value.contains(['“', '”']);
    if value.trim_start_matches(['[', ' ']).starts_with(curly) || name.contains(curly) || unclosed {
        return "curly quotes are not TOML; use straight ones (\")".into();
    }
    let invisible = |c: char| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{3000}' | '\u{feff}');
    if let Some(space) = line.split(['"', '\'']).next().and_then(|start| start.chars().find(|&c| invisible(c))) {
        return format!("this line holds an invisible character (U+{:04X}); retype its spaces", u32::from(space));
    }
    let remedy = if message.contains("duplicate") {
        "; each key and [table] may be given once"
    } else if message.contains("escape") {
        "; write a backslash as \\\\, or put the text in single quotes"
    } else if value.starts_with(|c: char| c.is_ascii_digit()) && value.ends_with(['s', 'm', 'h']) {
        return "a duration needs quotes; write it like \"500ms\"".into();
    } else if ["true", "false", "yes", "no", "on", "off"].contains(&value.to_lowercase().as_str()) {
        "; a switch is `true` or `false`"
    } else if value.starts_with(|c: char| c.is_alphabetic() || "$./~".contains(c)) {
        return "text needs quotes; write name = \"text\"".into();
    } else if !line.contains('=') && line.contains(':') {
        "; TOML is written name = \"text\""
    } else if value.starts_with('"') && !value.starts_with("\"\"\"") && value.matches('"').count() == 1 {
        "; close the quotes, or use \"\"\" for text of several lines"
    } else {
        ""
    };
    format!("invalid TOML: {message}{remedy}")
}
