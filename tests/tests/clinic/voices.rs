//! The parents' lines, voiced once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use antiphon_tests::harness::{Sound, speech};

/// What a voice has said, by the line and its take. Nobody says a line twice in the same way, and nor does Piper.
#[derive(Clone, Default)]
pub struct Voiced {
    takes: HashMap<(String, usize), Vec<i16>>,
    /// Where they are kept between runs.
    pub folder: Option<PathBuf>,
}

impl Voiced {
    pub async fn sound(&mut self, voice: &str, line: &str, take: usize) -> Vec<i16> {
        let key = (line.to_owned(), take);
        if !self.takes.contains_key(&key) {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            let start: String = line.chars().filter(char::is_ascii_alphanumeric).take(48).collect();
            let name = format!("{voice}-{start}-{:016x}.wav", hasher.finish());
            let file = self.folder.as_ref().map(|folder| folder.join(name));
            let samples = match file {
                Some(file) if file.is_file() => Sound::read(&file, 0).0,
                Some(file) => keep(speak(voice, line, take).await, &file),
                None => speak(voice, line, take).await,
            };
            self.takes.insert(key.clone(), samples);
        }
        self.takes[&key].clone()
    }
}

async fn speak(voice: &str, line: &str, take: usize) -> Vec<i16> {
    match voice {
        "john" => speech::spoken(speech::JOHN, line).await,
        "cori" => speech::spoken(speech::CORI, line).await,
        _ => espeak(line, 150 - 10 * take).await,
    }
}

async fn espeak(line: &str, words_a_minute: usize) -> Vec<i16> {
    let wav = tempfile::NamedTempFile::new().unwrap();
    let mut command = tokio::process::Command::new("espeak-ng");
    command.args(["-z", "-v", "en-us", "-s", &words_a_minute.to_string(), "-w"]).arg(wav.path()).arg(line);
    assert!(command.status().await.is_ok_and(|status| status.success()), "espeak-ng runs");
    Sound::read(wav.path(), 0).0
}

/// A run that is stopped leaves no half-written file.
fn keep(samples: Vec<i16>, file: &Path) -> Vec<i16> {
    let folder = file.parent().unwrap();
    std::fs::create_dir_all(folder).unwrap();
    let draft = tempfile::NamedTempFile::new_in(folder).unwrap();
    let sound = Sound(samples);
    sound.write(draft.path(), 8_000);
    draft.persist(file).unwrap();
    sound.0
}
