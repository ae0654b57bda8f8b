//! The text of a file and of those that it includes: reading it as people save it, and parsing its TOML.
//!
//! Offsets run on from one file to the next, so an offset alone names a file and a line.

mod include;
pub(crate) mod merge;
mod vars;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use antiphon_core::speech::Language;
use ring::digest::{Context, SHA256};
use toml::de::DeTable;

use crate::error::{AgentFileError, Result};

const MAX_BYTES: usize = 1 << 20;
const BUILT_IN_TEXTS: [(Language, &str); 1] = [(Language::Spanish, include_str!("../words/es.toml"))];

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Source<'a> {
    /// The first is the one that was named.
    files: Vec<File>,
    environment: Environment<'a>,
    /// The offsets of the texts that have been read as something to say or to hear.
    spoken: RefCell<BTreeSet<usize>>,
}

struct File {
    path: PathBuf,
    text: String,
    /// The offset of its first byte.
    start: usize,
    includes: Vec<usize>,
    /// It is part of the program, and holds this language's default texts.
    built_in: Option<Language>,
}

/// Where a key is written.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    source: &'a Source<'a>,
    top: &'a DeTable<'a>,
    offset: usize,
    pub environment: Environment<'a>,
}

impl<'a> Source<'a> {
    /// Reads one file.
    pub fn read(path: &Path, environment: Environment<'a>) -> Result<Self> {
        let mut source = Self { files: Vec::new(), environment, spoken: RefCell::default() };
        source.add_file(path)?;
        Ok(source)
    }

    pub fn parse(&self) -> Result<DeTable<'_>> {
        self.parse_with_includes(0)
    }

    /// An error at a byte offset.
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> AgentFileError {
        let file = self.file_at(offset);
        let line = line_at(file.text.as_bytes(), offset - file.start);
        AgentFileError { file: file.path.clone(), line: Some(line), cause: cause.into() }
    }

    /// The default texts of a language other than English.
    pub fn built_in_texts(&self, language: Language) -> Result<DeTable<'_>> {
        let file = self.files.iter().position(|file| file.built_in == Some(language));
        file.map_or_else(|| Ok(DeTable::new()), |file| self.parse_file(file))
    }

    pub fn is_spoken(&self, offset: usize) -> bool {
        self.spoken.borrow().contains(&offset)
    }

    fn add_file(&mut self, path: &Path) -> Result<usize> {
        Ok(self.add(path.into(), read_text(path)?, None))
    }

    fn add_built_in_texts(&mut self) {
        for (language, text) in BUILT_IN_TEXTS {
            self.add(format!("(built-in {})", language.name()).into(), text.into(), Some(language));
        }
    }

    fn add(&mut self, path: PathBuf, text: String, built_in: Option<Language>) -> usize {
        let start = self.files.last().map_or(0, |last| last.start + last.text.len() + 1);
        self.files.push(File { path, text, start, includes: Vec::new(), built_in });
        self.files.len() - 1
    }

    fn file_at(&self, offset: usize) -> &File {
        self.files.iter().rfind(|file| file.start <= offset).unwrap_or(&self.files[0])
    }

    fn parse_file(&self, file: usize) -> Result<DeTable<'_>> {
        let File { text, start, .. } = &self.files[file];
        let (table, errors) = DeTable::parse_recoverable(text);
        let offset = |error: &toml::de::Error| error.span().unwrap_or_default().start;
        // They do not come in the file's order, and the later ones often follow from the first.
        let Some(error) = errors.into_iter().min_by_key(offset) else {
            return Ok(merge::shifted(table.into_inner(), *start));
        };
        let line = text.split('\n').nth(line_at(text.as_bytes(), offset(&error)) - 1).unwrap_or_default();
        // The parser's own report quotes the line, which may hold a key; its message alone does not.
        Err(self.error(start + offset(&error), explain(error.message(), line)))
    }
}

impl<'a> Origin<'a> {
    /// The start of the file that was named.
    pub fn top(source: &'a Source<'a>, top: &'a DeTable<'a>) -> Self {
        Self { source, top, offset: 0, environment: source.environment }
    }

    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// An error at a byte offset.
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> AgentFileError {
        self.source.error(offset, cause)
    }

    /// The file, as it was named.
    pub fn path(&self) -> &'a Path {
        &self.source.file_at(self.offset).path
    }

    /// What `path` names when it is written here.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let joined = match (path.strip_prefix("~/"), (self.environment)("HOME")) {
            (Some(rest), Some(home)) => Path::new(&home).join(rest),
            _ => self.path().parent().unwrap_or(Path::new("")).join(path),
        };
        std::path::absolute(&joined).unwrap_or(joined)
    }

    /// The SHA-256 of the text of all the files, in hexadecimal.
    pub fn hash(&self) -> String {
        let mut digest = Context::new(&SHA256);
        for (place, file) in self.source.files.iter().filter(|file| file.built_in.is_none()).enumerate() {
            // No text holds a NUL.
            digest.update(if place == 0 { b"" } else { b"\0" });
            digest.update(file.text.as_bytes());
        }
        digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Notes that the text here is said or heard, so that each language needs its own.
    pub fn mark_spoken(&self) {
        self.source.spoken.borrow_mut().insert(self.offset);
    }
}

fn read_text(path: &Path) -> Result<String> {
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
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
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
