//! What holds whatever a caller does.

use antiphon_dialog::{Input, Sequel};

use crate::call::Shop;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "yes", "yes", "yes", "no", "123456", "123456", "999999", "12", "Ana", "Ana", "no, Bruno", "Tuesday", "Monday at four", "at 3",
    "March 20th at 11:15", "February 30th", "hold on", "say that again", "never mind", "goodbye", "I don't know",
    "what does it cost", "fire", "purple", "{{day}}", "é😀", "...", "0",
];
const KEYS: &[&str] = &["1", "1", "1", "2", "0", "#", "*", "0312", "9999", "262#", "123456"];

#[tokio::test]
async fn every_turn_is_answered_and_every_write_follows_a_yes_to_a_read_back_heard_whole() {
    let (shop, mut writes) = (Shop::open().await, 0);
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut call = if seed % 2 == 0 { shop.call() } else { shop.call_about("a flat").await };
        let mut heard_read_back = false;
        for _ in 0..40 {
            let input = match call.sequel {
                Some(Sequel::HangUp) => break,
                Some(Sequel::Transfer(_)) => Input::TransferFailed,
                None if random.u8(..4) == 0 => Input::Keys(KEYS[random.usize(..KEYS.len())].into()),
                None => Input::Words(WORDS[random.usize(..WORDS.len())].into()),
            };
            let is_yes = input == Input::Words("yes".into()) || input == Input::Keys("1".into());
            let reply = call.send(input.clone()).await;
            assert!(!reply.is_empty(), "seed {seed}: {input:?}");
            if call.line.runs.lock().drain(..).any(|run| run.writes) {
                assert!(is_yes && heard_read_back, "seed {seed}: {input:?}");
                writes += 1;
            }
            let is_cut = random.u8(..5) == 0;
            if is_cut {
                call.state.cut_short();
            }
            if !call.state.is_waiting() {
                heard_read_back = !is_cut && reply.contains("M?");
            }
        }
    }
    assert!(writes > 10, "{writes}");
}
