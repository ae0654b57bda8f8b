//! Things for a caller to say, at 8 kHz with no silence at either end.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_local::Models;
use antiphon_providers::{Job, TtsEvent, Urgency, Utterance};

use super::Sound;

/// An American man.
pub const JOHN: &str = "en_US-john-medium";
/// A British woman.
pub const CORI: &str = "en_GB-cori-high";

/// A person's recording from Asterisk's English prompts, by its name, such as `hello-world` or `digits/7`.
pub fn recording(name: &str) -> Vec<i16> {
    let folder = std::env::var_os("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let path = PathBuf::from(folder).join(format!("{name}.wav"));
    let advice = "install asterisk-core-sounds-en-wav, or set ASTERISK_SOUNDS to its folder";
    assert!(path.is_file(), "{} is missing: {advice}", path.display());
    trimmed(Sound::read(&path, 0).0)
}

/// Any text in a Piper voice, which is downloaded once. It differs a little each time.
pub async fn spoken(voice: &str, text: &str) -> Vec<i16> {
    static MODELS: LazyLock<Models> = LazyLock::new(Models::new);
    let session = MODELS.tts(Some(voice)).await.expect("the voice loads").session(SampleRate::NARROW);
    let Utterance { phrases, mut events } = session.speak(Job::new(Urgency::Committed, None));
    phrases.send(text.into()).await.expect("the voice listens");
    drop(phrases);
    let mut samples = Vec::new();
    while let Some(event) = events.recv().await {
        match event {
            TtsEvent::Audio(more) => samples.extend(more),
            TtsEvent::Word(_) | TtsEvent::PhraseDone => {}
            TtsEvent::Failed(error) => panic!("{error}"),
        }
    }
    trimmed(samples)
}

/// A pause, to put between other things.
pub fn silence(length: Duration) -> Vec<i16> {
    vec![0; SampleRate::NARROW.samples(length)]
}

/// Cuts what is well under the threshold of hearing, which keeps a soft first or last consonant.
fn trimmed(mut samples: Vec<i16>) -> Vec<i16> {
    for _ in 0..2 {
        let louder: Vec<_> = samples.iter().map(|sample| sample.saturating_mul(2)).collect();
        samples.drain(..first_audible(SampleRate::NARROW, &louder).expect("it has sound"));
        samples.reverse();
    }
    samples
}
