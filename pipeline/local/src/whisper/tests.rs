//! The network against Transformers, and the draft against no draft.

use super::hint::Hint;
use super::network::{Memory, POSITIONS};
use super::padding::POSITION;
use super::*;
use crate::nn::{argmax, log_softmax};
use crate::pretrained::Pretrained;
use crate::reference::{Decoding, recorded};

async fn tiny() -> Transcriber {
    Transcriber::load(Pretrained::fetch("openai/whisper-tiny").await.unwrap()).unwrap()
}

/// The recorded prompt with each sample twice, as the reference was given it.
fn audio() -> Vec<i16> {
    let folder = std::env::var("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let sound = &recorded::<serde_json::Value>("whisper")["sound"];
    let wav = hound::WavReader::open(format!("{folder}/{}.wav", sound.as_str().unwrap()));
    wav.expect("install asterisk-core-sounds-en-wav").samples::<i16>().flat_map(|sample| [sample.unwrap(); 2]).collect()
}

async fn logits(model: &Transcriber, mut memory: Memory, Decoding { prompt, written, .. }: &Decoding) -> Vec<f32> {
    model.network.decode(&mut memory, 0, &[&prompt[..], written].concat(), written.len() + 1).await
}

#[tokio::test]
async fn on_the_whole_window_it_gives_what_transformers_gives() {
    let (model, expected) = (tiny().await, recorded::<Decoding>("whisper"));
    assert_eq!(model.prompt("en-GB").unwrap(), expected.prompt);
    let audio: Vec<f32> = audio().into_iter().map(|sample| f32::from(sample) / 32_768.0).collect();
    let memory = model.network.encode(&audio, POSITIONS, &[], |_| {}).await;
    expected.assert_matches(&logits(&model, memory, &expected).await, model.network.vocabulary());
}

#[tokio::test]
async fn the_summarized_padding_stands_in_for_the_whole_window() {
    let (model, expected, short) = (tiny().await, recorded::<Decoding>("whisper"), audio());
    let mut whole = short.clone();
    whole.resize(POSITIONS * POSITION, 0);
    let mut all = Vec::new();
    for audio in [whole, short] {
        all.push(logits(&model, model.padding.encode(&model.network, &audio).await, &expected).await);
    }
    let steps = |at: usize| all[at].chunks(model.network.vocabulary());
    for (step, (whole, short)) in steps(0).zip(steps(1)).enumerate() {
        let (whole, short) = (log_softmax(whole, argmax(whole)), log_softmax(short, argmax(whole)));
        assert!((whole - short).abs() < 0.25, "step {step}: {short}, not {whole}");
    }
}

#[tokio::test]
async fn the_short_window_gives_the_same_words_whatever_the_draft() {
    let (model, audio, Decoding { prompt, written, .. }) = (tiny().await, audio(), recorded("whisper"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut drafts = vec![vec![], written.clone(), written[..3].to_vec(), written.repeat(9)];
    drafts.extend((0..4).map(|_| written.iter().map(|&token| if random.bool() { token } else { 11 }).collect()));
    for draft in drafts {
        let heard = model.transcribe(&Hint::default(), &prompt, &audio, &draft).await;
        assert_eq!(heard.tokens, written, "{draft:?}: {}", heard.text);
    }
}
