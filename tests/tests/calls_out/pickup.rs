//! Who answers, on the mocks. Their voice is a tone, so what the far end has heard can be counted in words.

use antiphon_tests::harness::speech::{recording, silence};
use antiphon_tests::harness::{Server, Sound};
use antiphon_tests::mocks::Vendors;

use crate::desk::{PITCH, desk, ms, words_in};
use crate::{OPENING, REMINDER, VOICEMAIL, answered, ended, said, tone, until};

async fn hearing(words: &[&str]) -> (Vendors, Server) {
    let (vendors, antiphon) = desk(REMINDER).await;
    vendors.update(|script| script.stt.hears = words.iter().map(|&words| words.into()).collect());
    (vendors, antiphon.serve().await)
}

/// Plays a machine's greeting, and checks that it then gets the message and nothing else.
async fn gets_only_the_message(server: &Server, greeting: &[i16]) {
    let (callee, id) = answered(server).await;
    let over = callee.says(greeting).await;
    callee.gets("BYE").await;
    let record = ended(server, &id).await;
    assert_eq!([&record["answered_by"], &record["end_cause"]], ["machine", "voicemail_left"], "{record:#}");
    assert_eq!(said(&record), [VOICEMAIL]);
    let words = |sound: Sound| words_in(&sound, PITCH) as usize;
    assert_eq!([words(callee.heard_since(over)), words(callee.heard())], [VOICEMAIL.split(' ').count(); 2]);
}

#[tokio::test]
async fn a_person_who_says_hello_gets_the_flow() {
    let (_vendors, server) = hearing(&["Hello?", "Yes."]).await;
    let (callee, id) = answered(&server).await;
    let hello = callee.says(&[silence(ms(700)), recording("hello")].concat()).await;
    until(&server, &id, |record| said(record) == [OPENING]).await;
    assert_eq!(callee.heard().audible(), callee.heard_since(hello).audible());
    callee.says(&recording("hello")).await;
    until(&server, &id, |record| said(record).iter().any(|said| said.starts_with("Your visit is tomorrow."))).await;
    callee.hangs_up().await;
    let record = ended(&server, &id).await;
    assert_eq!([&record["answered_by"], &record["end_cause"]], ["person", "caller_hung_up"]);
    assert_eq!(record["turns"][0]["caller_text"], "Hello?");
}

#[tokio::test]
async fn somebody_who_says_nothing_is_spoken_to() {
    let (_vendors, server) = hearing(&[""]).await;
    let (callee, id) = answered(&server).await;
    assert!(until(&server, &id, |record| said(record) == [OPENING]).await["answered_by"].is_null());
    callee.hears(PITCH, ms(2_000)).await;
}

#[tokio::test]
async fn a_beep_of_any_pitch_gives_a_machine_away_when_its_words_do_not() {
    let (_vendors, server) = hearing(&["It's Sam, you know what to do."]).await;
    let machine = async |beep: Vec<i16>| {
        gets_only_the_message(&server, &[recording("vm-nobodyavail"), silence(ms(300)), beep].concat()).await;
    };
    tokio::join!(machine(recording("beep")), machine(tone(440.0, 500)), machine(tone(1_400.0, 250)));
}

#[tokio::test]
async fn a_machine_with_no_beep_is_known_by_its_words() {
    let (_vendors, server) = hearing(&["Please leave your name and number."]).await;
    gets_only_the_message(&server, &recording("vm-nobodyavail")).await;
}
