//! The recording notice, and a flow that stops the recording.

use antiphon_tests::harness::Sound;

use crate::desk::{PITCH, desk, ms, text, words, words_in};
use crate::{said, tone};

const NOTICE: &str = "This call is recorded so that we can check what was agreed.";
const SCRIPT: &str = r#"
record = true
rules.pay = { keys = "1", goto = "pay" }
flows.pay.steps = [{ stop_recording = true }, { say = "The recording is off." }]
"#;

#[tokio::test]
async fn the_notice_is_played_in_full_and_nothing_is_recorded_once_a_flow_says_so() {
    let (_vendors, antiphon) = desk(&format!("recording_notice = \"{NOTICE}\"{SCRIPT}")).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.first_sound().await;
    call.say(&words()).await;
    let record = call.until(|record| said(record).len() == 2).await;
    assert_eq!(said(&record), [NOTICE, crate::desk::ANSWER]);
    assert_eq!(words_in(&call.all_heard().stretches()[0], PITCH).min(12), 12);
    call.say(&tone(700.0, 600)).await;
    call.press("1").await;
    call.until(|record| said(record).iter().any(|said| said.starts_with("The recording is off."))).await;
    call.say(&tone(1_100.0, 600)).await;
    let record = call.hang_up().await;
    let path = format!("/api/calls/{}/recording", text(&record["id"]));
    let wav = server.api.request(&path).send().await.unwrap().bytes().await.unwrap();
    let caller = Sound::decode(hound::WavReader::new(&*wav).unwrap(), 0);
    assert!(record["recorded"] == true && caller.at_pitch(700.0) >= ms(400) && caller.at_pitch(1_100.0) < ms(100));
}
