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

/// One question of each kind, each begun by its own keys.
fn flow_of_each_kind() -> String {
    let flow = |(at, kind): (usize, &&str)| {
        let step = format!("{{ id = 'x', expect = {kind}, ask = 'Well?' }}");
        format!(
            "[flows.kind{at}]\nkeys = '7{at}'\non.fail = 'person'\nsteps = [{step}, {{ expect = 'time', ask = 'When?' }}]\n"
        )
    };
    KINDS.iter().enumerate().map(flow).collect()
}

#[rustfmt::skip]
const KINDS: &[&str] = &[
    "'yes_no'", "'date'", "'past_date'", "'time_range'", "'digits', length = 9", "'phone'", "'code', length = 9",
    "'name', options = ['Ana']", "'choice', options = ['red', 'green']", "'text'",
];
/// Each is noise, half an answer, or the answer to another question. Those that begin with `#` are keys.
#[rustfmt::skip]
const UNHELPFUL: &[&str] = &[
    "purple", "...", "um", "January 25, December 15", "March 4th", "June 2022", "February 30th", "yesterday", "at 3 pm",
    "one two", "9M 1 time 5M 1 4 3", "2 617 555 0142", "both", "red or green", "maybe", "I don't know", "#", "#8",
];

#[tokio::test]
async fn no_run_of_unhelpful_replies_loops() {
    let shop = Shop::with(&flow_of_each_kind(), None).await;
    for (kind, seed) in (0..KINDS.len()).flat_map(|kind| (0..UNHELPFUL.len() + 30).map(move |seed| (kind, seed))) {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut call = shop.call_on_line(random.bool());
        let mut talk = vec![call.press(&format!("7{kind}")).await];
        let mut turns_at_step = 0;
        while call.sequel != Some(Sequel::HangUp) {
            // First each reply for ever, then mixtures.
            let reply = UNHELPFUL.get(seed).unwrap_or(&UNHELPFUL[random.usize(..UNHELPFUL.len())]);
            let input = match reply.strip_prefix('#') {
                _ if call.sequel.is_some() => Input::TransferFailed,
                Some(keys) => Input::Keys(format!("{keys}#")),
                None => Input::Words((*reply).into()),
            };
            let step = call.state.step();
            talk.push(format!("{input:?}: {}", call.send(input.clone()).await));
            turns_at_step = if call.state.step() == step { turns_at_step + 1 } else { 0 };
            // Two more digits are progress.
            turns_at_step -= i32::from(turns_at_step > 0 && talk[talk.len() - 1].ends_with("one two\"): Go on."));
            assert!(turns_at_step <= 7 && talk.len() <= 30, "{}, seed {seed}: {talk:#?}", KINDS[kind]);
        }
    }
}
