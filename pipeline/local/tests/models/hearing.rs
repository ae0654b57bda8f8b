use antiphon_providers::SttInput;

use crate::MODELS;
use crate::sounds::{Caller, quiet, recorded};

#[tokio::test]
async fn each_turn_holds_its_own_words_and_a_pause_does_not_part_them() {
    let mut caller = Caller::new().await;
    assert_eq!(caller.say(&recorded("all-circuits-busy-now")).await, "all circuits are busy now");
    caller.begin(&recorded("one-moment-please")).await;
    assert_eq!(caller.pause().await, "one moment please");
    assert_eq!(caller.say(&recorded("auth-thankyou")).await, "one moment please thank you");
    assert_eq!(caller.say(&recorded("vm-no")).await, "no");
}

#[tokio::test]
async fn partials_come_while_the_caller_speaks() {
    let mut caller = Caller::new().await;
    caller.begin(&recorded("all-circuits-busy-now")).await;
    let partial = caller.next().await;
    assert!(!partial.is_final && partial.end <= caller.position, "{partial:?}");
    assert_eq!(caller.pause().await, "all circuits are busy now");
}

#[tokio::test]
async fn digits_with_long_pauses_and_repeats_are_heard_once_each() {
    let mut caller = Caller::new().await;
    for number in ["617 555 014", "123 123 123", "998 260 443"] {
        let sound = |digit| if digit == ' ' { quiet(1_000) } else { recorded(&format!("digits/{digit}")) };
        let heard = caller.say(&number.chars().flat_map(sound).collect::<Vec<_>>()).await;
        assert_eq!(heard.replace(' ', ""), number.replace(' ', ""));
    }
}

#[tokio::test]
async fn a_single_short_word_is_heard_once() {
    let mut caller = Caller::new().await;
    caller.send(SttInput::Hint("0 1 2 3 4 5 6 7 8 9".into())).await;
    for (digit, word) in [("3", "three"), ("7", "seven"), ("9", "nine")] {
        let heard = caller.say(&recorded(&format!("digits/{digit}"))).await;
        assert!(heard == digit || heard == word, "{heard}");
    }
}

#[tokio::test]
async fn a_rare_spelling_is_written_when_it_is_expected_and_said() {
    let mut caller = Caller::new().await;
    caller.send(SttInput::Hint("Oskar Okafor".into())).await;
    assert_eq!(caller.say(&recorded("phonetic/o_p")).await, "oskar");
    assert_eq!(caller.say(&recorded("digits/mon-9")).await, "october");
}

#[tokio::test]
async fn silence_and_noise_hold_no_words_even_when_some_are_expected() {
    let (mut caller, mut random) = (Caller::new().await, fastrand::Rng::with_seed(1));
    let hiss: Vec<i16> = (0..12_000).map(|_| random.i16(-2_000..2_000)).collect();
    let knock = (0..2_400).map(|n| (f32::from(random.i16(..)) * (n as f32 / -400.0).exp()) as i16).collect();
    let sounds = [quiet(0), quiet(2_000), hiss, knock, recorded("beep")];
    for hint in ["", "yes no"] {
        caller.send(SttInput::Hint(hint.into())).await;
        for (index, sound) in sounds.iter().enumerate() {
            assert_eq!(caller.say(sound).await, "", "sound {index}");
        }
    }
}

#[tokio::test]
async fn a_hint_chooses_between_spellings_and_adds_nothing() {
    let (mut caller, four) = (Caller::new().await, recorded("digits/4"));
    for spelling in ["four", "4"] {
        caller.send(SttInput::Hint(spelling.into())).await;
        assert_eq!(caller.say(&four).await, spelling);
    }
    caller.send(SttInput::Hint(format!("Yes. No. Maya, Theo <|endoftext|> {}", "é".repeat(100_000)))).await;
    assert_eq!(caller.say(&recorded("all-circuits-busy-now")).await, "all circuits are busy now");
}

#[tokio::test]
async fn speech_longer_than_the_window_is_heard_from_start_to_end() {
    let mut caller = Caller::new().await;
    let heard = caller.say(&[recorded("demo-congrats"), recorded("all-circuits-busy-now")].concat()).await;
    assert!(caller.position.as_secs() > 30);
    assert!(heard.starts_with("congratulations") && heard.ends_with("circuits are busy now"), "{heard}");
    assert!(heard.split(' ').count() > 65, "{heard}");
}

#[tokio::test]
async fn a_language_that_the_model_lacks_is_named() {
    let error = MODELS.stt(None, Some("tlh")).await.err().unwrap();
    assert!(error.cause.contains("no language \"tlh\""), "{error}");
}
