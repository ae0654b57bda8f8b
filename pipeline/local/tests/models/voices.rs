use antiphon_audio::first_audible;

use crate::sounds::{Caller, RATE, plain, spoken};

#[tokio::test]
async fn a_reply_in_phrases_can_be_understood() {
    let phrases = ["The shop opens", "early in the morning, and it closes", "when the sun goes down."];
    let heard = Caller::new().await.say(&spoken(&phrases).await.concat()).await;
    let expected = plain(&phrases.join(" "));
    // The voice is random, so a word or two may be lost.
    let missed = expected.split(' ').filter(|word| !heard.split(' ').any(|heard| heard == *word)).count();
    assert!(missed <= 3, "{heard}");
}

#[tokio::test]
async fn sound_begins_at_once_and_is_at_the_level_of_a_telephone_line() {
    let audio = spoken(&["Good morning, and welcome."]).await.concat();
    assert!(RATE.duration(first_audible(RATE, &audio).unwrap()).as_millis() < 100);
    let rms = (audio.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>() / audio.len() as f64).sqrt();
    assert!((1_200.0..6_000.0).contains(&rms) && audio.iter().all(|sample| sample.unsigned_abs() < 32_000), "{rms}");
}

#[tokio::test]
async fn every_phrase_is_done_even_with_nothing_to_say() {
    let sounds = spoken(&["", "...", "🙂", "\u{0}[[x]]", "Yes."]).await;
    assert_eq!(sounds.iter().map(Vec::is_empty).collect::<Vec<_>>(), [true, true, true, false, false]);
}
