//! Reads a call's file, and refuses what no engine could have been told.

use antiphon_core::{Event, Moment};
use serde::de::DeserializeOwned;

use crate::checksum::Checksum;
use crate::write::Entry;
use crate::{Ending, FORMAT, Header, Input};

const SIGNATURE: &[u8] = br#"{"antiphon_replay":"#;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Far more than an agent file allows. The engine keeps a list as long as the highest lane that it has heard from.
const MOST_LANES: usize = 256;

/// Why a file cannot be replayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// It is some other kind of file.
    #[error("it is not a replay file; a call keeps one when its agent file has `replay = true`")]
    Foreign,
    /// A later release wrote it.
    #[error("it has format {0}, and this release reads format {FORMAT}; use the release that took the call")]
    Newer(u64),
    /// Not even its settings are whole.
    #[error("it is cut short within its first line, so it holds nothing to replay")]
    NoHeader,
    /// A line is not as it was written.
    #[error("line {line} is damaged: {cause}")]
    Damaged {
        /// Counted from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
}

/// Whether a line must be as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksums {
    /// It must.
    Verify,
    /// The file has been edited on purpose.
    Ignore,
}

/// A call's file.
#[derive(Debug)]
pub struct Log {
    /// Whose call it was, and its settings.
    pub header: Header,
    /// Why the file ends where it does.
    pub ending: Ending,
    /// Each with its line's number.
    pub(crate) entries: Vec<(usize, Entry)>,
}

impl Log {
    /// Reads a file, up to the cut if its last line is not whole.
    pub fn read(bytes: &[u8], checksums: Checksums) -> Result<Self, ReadError> {
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        check_format(bytes)?;
        let mut checksum = (checksums == Checksums::Verify).then(Checksum::default);
        let mut lines =
            (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty());
        let (_, first) = lines.next().ok_or(ReadError::NoHeader)?;
        let header = parse(1, first, &mut checksum)?.ok_or(ReadError::NoHeader)?;
        let mut log = Self { header, ending: Ending::Cut, entries: Vec::new() };
        for (number, line) in lines {
            let Some(entry) = parse(number, line, &mut checksum)? else { break };
            log.add(number, entry).map_err(|cause| ReadError::Damaged { line: number, cause: cause.into() })?;
        }
        Ok(log)
    }

    /// The time of its last input, from the start of the call.
    pub fn last_moment(&self) -> Moment {
        self.entries.last().map(|(_, entry)| entry.at).unwrap_or_default()
    }

    fn add(&mut self, line: usize, entry: Entry) -> Result<(), &'static str> {
        match &entry.input {
            _ if self.ending != Ending::Cut => return Err("it follows the file's last line"),
            _ if entry.at < self.last_moment() => return Err("its time is before that of the line above"),
            Input::Event(Event::Transcript(lane, _)) if *lane >= MOST_LANES => return Err("it names no recogniser"),
            Input::Standing(_, standing) if standing.lineup.iter().any(|&lane| lane >= standing.lineup.len()) => {
                return Err("its lineup names a provider that the stage does not have");
            }
            Input::End(ending) => self.ending = *ending,
            _ => self.entries.push((line, entry)),
        }
        Ok(())
    }
}

/// The format is read by itself, since the rest of a later one may be anything.
fn check_format(bytes: &[u8]) -> Result<(), ReadError> {
    let Some(rest) = bytes.strip_prefix(SIGNATURE) else {
        return Err(if SIGNATURE.starts_with(bytes) { ReadError::NoHeader } else { ReadError::Foreign });
    };
    let rest = rest.trim_ascii_start();
    let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
    match serde_json::from_slice(digits) {
        Ok(FORMAT) => Ok(()),
        Ok(newer) if newer > FORMAT => Err(ReadError::Newer(newer)),
        _ if rest.is_empty() => Err(ReadError::NoHeader),
        _ => Err(ReadError::Damaged { line: 1, cause: "it names no format".into() }),
    }
}

/// `None` for a line that the writer did not get to finish.
fn parse<T: DeserializeOwned>(
    number: usize,
    line: &[u8],
    checksum: &mut Option<Checksum>,
) -> Result<Option<T>, ReadError> {
    let text = line.trim_ascii_end();
    let parsed = if checksum.as_mut().is_none_or(|checksum| checksum.accepts(text)) {
        serde_json::from_slice(text).map_err(|error| error.to_string().replace(" line 1 ", " "))
    } else {
        Err("its checksum is wrong, so it has been changed or a line above it is missing".into())
    };
    match parsed {
        Ok(parsed) => Ok(Some(parsed)),
        Err(_) if !line.ends_with(b"\n") => Ok(None),
        Err(cause) => Err(ReadError::Damaged { line: number, cause }),
    }
}
