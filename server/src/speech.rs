//! Words to sound and back, at a phone line's rate, for the commands that play a caller.

use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{Job, Stt, SttEvent, SttInput, SttStream, Transcript, Tts, TtsEvent, Urgency, Utterance};

/// Not an agent's own voice.
pub const USUAL_VOICE: &str = "en_US-john-medium";
const RATE: SampleRate = SampleRate::NARROW;
const QUIET_AROUND: Duration = Duration::from_millis(200);

/// What `stt` makes of some speech, when it expects `hint`.
pub async fn hear(stt: &dyn Stt, speech: &[i16], hint: String) -> Result<String, String> {
    let quiet = vec![0; RATE.samples(QUIET_AROUND)];
    let sound = [&quiet[..], speech, &quiet].concat();
    let SttStream { input, mut events } = stt.listen(RATE);
    let opening = [SttInput::Hint(hint), SttInput::SpeechBegan(QUIET_AROUND)];
    let sending = async {
        let frames = Frame::split(RATE, &sound).map(SttInput::Audio);
        for message in opening.into_iter().chain(frames).chain([SttInput::Finalize]) {
            // A stream that has failed says why in its events.
            let _ = input.send(message).await;
        }
    };
    let hearing = async {
        let (mut stretches, speech_ends) = (Vec::<Transcript>::new(), RATE.duration(sound.len()) - QUIET_AROUND);
        loop {
            let stretch = match events.recv().await.ok_or("the STT closed its stream")? {
                SttEvent::Transcript(stretch) => stretch,
                SttEvent::Signal(_) => continue,
                SttEvent::Failed(error) => return Err(error.to_string()),
            };
            let is_last = stretch.is_final && stretch.end >= speech_ends;
            stretches.retain(|earlier| earlier.start < stretch.start);
            stretches.push(stretch);
            if is_last {
                let words: Vec<_> = stretches.iter().flat_map(|stretch| stretch.text.split_whitespace()).collect();
                return Ok(words.join(" "));
            }
        }
    };
    tokio::join!(sending, hearing).1
}

pub async fn speak(voice: &dyn Tts, words: &str) -> Result<Vec<i16>, String> {
    let session = voice.session(RATE);
    let Utterance { phrases, mut events } = session.speak(Job::new(Urgency::Committed, None));
    let _ = phrases.send(words.into()).await;
    drop(phrases);
    let mut sound = Vec::new();
    while let Some(event) = events.recv().await {
        match event {
            TtsEvent::Audio(more) => sound.extend(more),
            TtsEvent::Word(_) | TtsEvent::PhraseDone => {}
            TtsEvent::Failed(error) => return Err(error.to_string()),
        }
    }
    Ok(sound)
}
