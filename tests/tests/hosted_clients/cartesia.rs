//! Cartesia: each phrase gets its own audio and one `PhraseDone`, whatever the service does.

use antiphon_audio::SampleRate;
use antiphon_providers::{Cartesia, FailureKind, ProviderError, Tts, TtsEvent, TtsSession, Utterance};
use antiphon_tests::mocks::{Fault, Vendors};

use crate::{endpoint, job, ms, next, vendors};

/// The samples in one of the mock's words.
const WORD: usize = 1_600;

fn session(vendors: &Vendors) -> Box<dyn TtsSession> {
    Cartesia::new(endpoint(vendors.tts_url())).unwrap().session(SampleRate::NARROW)
}

/// Sends every phrase at once, and returns the audio of each.
async fn speak(session: &dyn TtsSession, texts: &[&str]) -> Result<Vec<Vec<i16>>, ProviderError> {
    let Utterance { phrases, mut events } = session.speak(job());
    texts.iter().for_each(|text| phrases.try_send(text.to_string()).unwrap());
    drop(phrases);
    let (mut done, mut audio) = (Vec::new(), Vec::new());
    while let Some(event) = next(&mut events).await {
        match event {
            TtsEvent::Audio(samples) => audio.extend(samples),
            TtsEvent::PhraseDone => done.push(std::mem::take(&mut audio)),
            TtsEvent::Failed(error) => return Err(error),
        }
    }
    assert!(audio.is_empty(), "audio after the last phrase");
    Ok(done)
}

async fn words(session: &dyn TtsSession, texts: &[&str]) -> Vec<usize> {
    speak(session, texts).await.unwrap().iter().map(|audio| audio.len() / WORD).collect()
}

/// Sends one phrase of an open utterance, and returns its words once it is done.
async fn say(utterance: &mut Utterance, text: &str) -> usize {
    utterance.phrases.try_send(text.into()).unwrap();
    let mut samples = 0;
    loop {
        match next(&mut utterance.events).await {
            Some(TtsEvent::Audio(audio)) => samples += audio.len(),
            Some(TtsEvent::PhraseDone) => return samples / WORD,
            other => panic!("{other:?}"),
        }
    }
}

const PHRASES: [&str; 3] = ["We open at", "eight.", "Come by."];

#[tokio::test]
async fn the_socket_opens_with_the_call_and_a_reply_is_one_context() {
    let vendors = vendors(|_| {}).await;
    let session = session(&vendors);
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
    let session = session(&vendors);
    let clean = speak(&*session, &PHRASES).await.unwrap();
    vendors.update(|script| (script.tts.unasked_flushes, script.tts.odd_chunks) = (true, true));
    assert!(speak(&*session, &PHRASES).await.unwrap() == clean);
}

#[tokio::test]
async fn a_reply_outlives_a_context_that_expires_while_the_llm_stalls() {
    let vendors = vendors(|script| script.tts.context_life = ms(0)).await;
    let session = session(&vendors);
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
    assert_eq!(words(&*session(&vendors), &PHRASES).await, [3, 1, 2]);
    assert_eq!(vendors.seen().tts_contexts.len(), 3);
}

#[tokio::test]
async fn late_chunks_of_a_cancelled_reply_stay_out_of_the_next() {
    let vendors = vendors(|script| script.tts.chunk_delay = ms(5)).await;
    let session = session(&vendors);
    let mut cancelled = session.speak(job());
    cancelled.phrases.try_send("word ".repeat(200)).unwrap();
    assert!(matches!(next(&mut cancelled.events).await, Some(TtsEvent::Audio(_))));
    drop(cancelled);
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    assert_eq!(vendors.until(|seen| seen.tts_cancels == 1).await.tts_connections, 1);
}

#[tokio::test]
async fn a_stalled_reply_does_not_hold_up_another() {
    let vendors = vendors(|script| script.tts.faults = Fault::Stall.once()).await;
    let session = session(&vendors);
    let stalled = session.speak(job());
    stalled.phrases.try_send("Never.".into()).unwrap();
    vendors.until(|seen| seen.tts_contexts.len() == 1).await;
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    assert!(stalled.events.is_empty());
}

#[tokio::test]
async fn a_socket_that_closes_while_idle_is_reopened_before_it_is_needed() {
    let vendors = vendors(|_| {}).await;
    let session = session(&vendors);
    let mut utterance = session.speak(job());
    assert_eq!(say(&mut utterance, "We open at").await, 3);
    vendors.cut_sockets();
    vendors.until(|seen| seen.tts_connections == 2).await;
    assert_eq!(say(&mut utterance, "eight.").await, 1);
}

#[tokio::test]
async fn a_drop_before_any_audio_is_tried_once_more() {
    let vendors = vendors(|script| script.tts.faults = Fault::DropAfter(0).once()).await;
    let session = session(&vendors);
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    vendors.update(|script| script.tts.faults = Fault::DropAfter(0).always());
    assert_eq!(speak(&*session, &PHRASES).await.unwrap_err().kind, FailureKind::Unavailable);
    assert_eq!(vendors.seen().tts_contexts.len(), 4);
}

#[tokio::test]
async fn a_fault_fails_that_reply_alone() {
    let faults = [
        (Fault::DropAfter(1), FailureKind::Unavailable),
        (Fault::ErrorAfter(1), FailureKind::Unavailable),
        (Fault::Refuse(400), FailureKind::Refused),
        (Fault::Garbage, FailureKind::Garbled),
        (Fault::Oversized, FailureKind::Garbled),
    ];
    let vendors = vendors(|_| {}).await;
    let session = session(&vendors);
    for (fault, kind) in faults {
        vendors.update(|script| script.tts.faults = fault.once());
        let mut utterance = session.speak(job());
        utterance.phrases.try_send(PHRASES[0].into()).unwrap();
        let error = loop {
            match next(&mut utterance.events).await {
                Some(TtsEvent::Audio(_)) => {}
                Some(TtsEvent::Failed(error)) => break error,
                other => panic!("{fault:?}: {other:?}"),
            }
        };
        assert_eq!(error.kind, kind, "{fault:?}");
        assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2], "after {fault:?}");
    }
}
