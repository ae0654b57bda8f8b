//! Cartesia's contexts and flushes.

use antiphon_tests::mocks::Fault;

use crate::tts_conformance::{PHRASES, say, session, speak, words};
use crate::{job, ms, next, vendors};

#[tokio::test]
async fn the_socket_opens_with_the_call_and_a_reply_is_one_context() {
    let vendors = vendors(|_| {}).await;
    let session = session("cartesia", &vendors);
    vendors.until(|seen| seen.tts_connections == 1).await;
    assert_eq!(words(&*session, &["", "We open at", "...", "eight.", "!"]).await, [0, 3, 0, 1, 0]);
    assert!(words(&*session, &[]).await.is_empty());
    drop(session);
    let seen = vendors.until(|seen| seen.open_sockets == 0).await;
    assert_eq!(seen.tts_texts, ["We open at", "eight."]);
    assert_eq!((seen.tts_connections, seen.tts_contexts.len(), seen.tts_cancels, seen.complaints.len()), (1, 1, 0, 0));
    assert_eq!(seen.tts_contexts[0]["transcript"], "We open at ");
}

#[tokio::test]
async fn unasked_flushes_and_chunks_cut_inside_a_sample_change_nothing() {
    let vendors = vendors(|_| {}).await;
    let session = session("cartesia", &vendors);
    let clean = speak(&*session, &PHRASES).await.unwrap();
    vendors.update(|script| (script.tts.unasked_flushes, script.tts.odd_chunks) = (true, true));
    assert!(speak(&*session, &PHRASES).await.unwrap() == clean);
}

#[tokio::test]
async fn a_reply_outlives_a_context_that_expires_while_the_llm_stalls() {
    let vendors = vendors(|script| script.tts.context_life = ms(0)).await;
    let session = session("cartesia", &vendors);
    let mut utterance = session.speak(job());
    assert_eq!(say(&mut utterance, "We open at").await, 3);
    tokio::time::sleep(ms(50)).await;
    assert_eq!(say(&mut utterance, "eight sharp.").await, 2);
    drop(utterance.phrases);
    assert!(next(&mut utterance.events).await.is_none());
    assert_eq!(vendors.seen().tts_contexts.len(), 2);
}

#[tokio::test]
async fn a_phrase_that_meets_an_expiring_context_is_sent_again() {
    let vendors = vendors(|script| script.tts.expires_in_flight = true).await;
    assert_eq!(words(&*session("cartesia", &vendors), &PHRASES).await, [3, 1, 2]);
    assert_eq!(vendors.seen().tts_contexts.len(), 3);
}

#[tokio::test]
async fn a_stalled_reply_does_not_hold_up_another() {
    let vendors = vendors(|script| script.tts.faults = Fault::Stall.once()).await;
    let session = session("cartesia", &vendors);
    let stalled = session.speak(job());
    stalled.phrases.try_send("Never.".into()).unwrap();
    vendors.until(|seen| seen.tts_contexts.len() == 1).await;
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    assert!(stalled.events.is_empty());
}
