//! What the caller does when it is their turn.

use std::path::Path;

use crate::bench::Recording;

const LONGEST_TEXT: usize = 2_000;
const MOST_KEYS: usize = 64;
/// A word that ends so is a file that may be missing, and is not to be read out.
const SOUND_FILES: [&str; 8] = ["wav", "wave", "mp3", "m4a", "ogg", "opus", "flac", "aiff"];

pub(super) enum Turn {
    Play(Recording),
    Say(String),
    Press(String),
}

impl Turn {
    pub fn read(written: &str) -> Result<Self, String> {
        let written = written.trim_start_matches('\u{feff}').trim();
        if let Some(keys) = written.strip_prefix("/press") {
            let keys: String = keys.split_whitespace().collect();
            let fits =
                (1..=MOST_KEYS).contains(&keys.len()) && keys.chars().all(|key| "0123456789*#ABCD,".contains(key));
            let advice =
                format!("/press takes 1 to {MOST_KEYS} of 0-9, *, #, A-D and `,` for a pause, as in \"/press 1\"");
            return if fits { Ok(Self::Press(keys)) } else { Err(advice) };
        }
        // A terminal quotes the path of a file that is dropped on it.
        let path = Path::new(written.trim_matches(['\'', '"']));
        let is_sound =
            |extension: &std::ffi::OsStr| SOUND_FILES.iter().any(|known| extension.eq_ignore_ascii_case(known));
        if path.extension().is_some_and(is_sound) || (written.contains(['/', '.']) && path.is_file()) {
            return Recording::read(path).map(Self::Play);
        }
        match written.chars().count() {
            _ if !written.contains(char::is_alphanumeric) => Err("a turn has no words to say".into()),
            ..=LONGEST_TEXT => Ok(Self::Say(written.into())),
            _ => Err(format!("a turn may have {LONGEST_TEXT} characters at most")),
        }
    }
}
