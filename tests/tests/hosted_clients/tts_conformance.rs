//! What every hosted voice must do: each phrase gets its own audio and one `PhraseDone`, whatever the service does.

use std::time::Instant;

use antiphon_audio::SampleRate;
use antiphon_providers::{
    Endpoint, FailureKind, HostedTts, Provider, ProviderError, Secret, Tts, TtsEvent, TtsSession, Utterance, WordTime,
};
use antiphon_tests::harness::Sound;
use antiphon_tests::mocks::{Fault, Vendors};
use serde_json::json;

use crate::{endpoint, for_each, job, ms, next, vendors};

for_each!([cartesia, elevenlabs, deepgram, openai]:
    each_phrase_gets_its_own_audio,
    audio_comes_at_the_lines_rate_which_is_asked_for_where_offered,
    words_are_timed_from_their_phrases_start_where_the_vendor_says,
    a_cancelled_reply_stays_out_of_the_next,
    p3_many_interruptions_never_meet_a_limit,
    a_long_reply_never_meets_a_limit,
    a_fault_fails_that_reply_alone,
    retry_after_is_honoured,
    a_wrong_key_or_model_is_refused_at_start_up,
);
for_each!([cartesia, elevenlabs, deepgram]:
    a_socket_that_closes_while_idle_is_reopened_before_it_is_needed,
    a_drop_before_any_audio_is_tried_once_more,
    a_socket_that_takes_text_and_says_nothing_is_replaced,
);

/// The samples in one of the mock's words.
const WORD: usize = 1_600;
pub const PHRASES: [&str; 3] = ["We open at", "eight.", "Come by."];

pub fn client(name: &str, vendors: &Vendors, change: impl FnOnce(&mut Endpoint)) -> HostedTts {
    let mut settings = endpoint(vendors.url_of("tts", name));
    change(&mut settings);
    match name {
        "cartesia" => HostedTts::cartesia(settings),
        "elevenlabs" => HostedTts::elevenlabs(settings),
        "deepgram" => HostedTts::aura(settings),
        _ => HostedTts::openai(settings),
    }
    .unwrap()
}

pub fn session(name: &str, vendors: &Vendors) -> Box<dyn TtsSession> {
    client(name, vendors, |_| {}).session(SampleRate::NARROW)
}

#[derive(Debug, Default, PartialEq)]
pub struct Voiced {
    audio: Vec<i16>,
    times: Vec<WordTime>,
}

/// Sends every phrase at once, and returns what came for each.
pub async fn speak(session: &dyn TtsSession, texts: &[&str]) -> Result<Vec<Voiced>, ProviderError> {
    let Utterance { phrases, mut events } = session.speak(job());
    texts.iter().for_each(|text| phrases.try_send(text.to_string()).unwrap());
    drop(phrases);
    let (mut done, mut phrase) = (Vec::new(), Voiced::default());
    while let Some(event) = next(&mut events).await {
        match event {
            TtsEvent::Audio(samples) => phrase.audio.extend(samples),
            TtsEvent::Word(time) => phrase.times.push(time),
            TtsEvent::PhraseDone => done.push(std::mem::take(&mut phrase)),
            TtsEvent::Failed(error) => return Err(error),
        }
    }
    assert!(phrase == Voiced::default(), "something came after the last phrase");
    Ok(done)
}

/// How many of the mock's words came for each phrase. No sample may be missing or over.
pub async fn words(session: &dyn TtsSession, texts: &[&str]) -> Vec<usize> {
    let phrases = speak(session, texts).await.unwrap();
    assert!(phrases.iter().all(|phrase| phrase.audio.len() % WORD == 0));
    phrases.iter().map(|phrase| phrase.audio.len() / WORD).collect()
}

/// Sends one phrase of an open utterance, and returns its words once it is done.
pub async fn say(utterance: &mut Utterance, text: &str) -> usize {
    utterance.phrases.try_send(text.into()).unwrap();
    let mut samples = 0;
    loop {
        match next(&mut utterance.events).await {
            Some(TtsEvent::Audio(audio)) => samples += audio.len(),
            Some(TtsEvent::Word(_)) => {}
            Some(TtsEvent::PhraseDone) => return samples / WORD,
            other => panic!("{other:?}"),
        }
    }
}

/// Begins a reply, and drops it at its first sound.
pub async fn interrupt(session: &dyn TtsSession, words: usize) {
    let mut utterance = session.speak(job());
    utterance.phrases.try_send("word ".repeat(words)).unwrap();
    let first = next(&mut utterance.events).await;
    assert!(matches!(first, Some(TtsEvent::Audio(_) | TtsEvent::Word(_))), "{first:?}");
}

async fn each_phrase_gets_its_own_audio(name: &str) {
    let vendors = vendors(|script| (script.unknown_events, script.tts.odd_chunks) = (true, true)).await;
    let session = session(name, &vendors);
    assert_eq!(words(&*session, &["", "We open at", "...", "eight.", "!"]).await, [0, 3, 0, 1, 0]);
    assert!(words(&*session, &[]).await.is_empty());
    let mut utterance = session.speak(job());
    assert_eq!([say(&mut utterance, "Come by").await, say(&mut utterance, "soon.").await], [2, 1]);
    drop((utterance, session));
    let mut seen = vendors.until(|seen| seen.open_sockets == 0).await;
    seen.tts_texts.sort();
    assert_eq!(seen.tts_texts, ["Come by", "We open at", "eight.", "soon."]);
    assert!(seen.complaints.is_empty(), "{seen:#?}");
}

async fn audio_comes_at_the_lines_rate_which_is_asked_for_where_offered(name: &str) {
    let vendors = vendors(|_| {}).await;
    let tts = client(name, &vendors, |_| {});
    for (hz, offered) in [(8_000, name != "openai"), (16_000, name != "openai"), (24_000, true), (12_000, false)] {
        let voiced = speak(&*tts.session(SampleRate::new(hz).unwrap()), &["One two three four five"]).await.unwrap();
        assert_eq!(voiced[0].audio.len(), hz as usize);
        assert_eq!(vendors.seen().tts_rates.last(), Some(if offered { &hz } else { &24_000 }));
        let cycles = voiced[0].audio.windows(2).filter(|pair| pair[0] < 0 && pair[1] >= 0).count();
        assert!(cycles.abs_diff(440) <= 2, "{cycles} Hz at {hz}");
    }
}

async fn words_are_timed_from_their_phrases_start_where_the_vendor_says(name: &str) {
    let vendors = vendors(|_| {}).await;
    let voiced = speak(&*session(name, &vendors), &["We're open", "à huit", "h."]).await.unwrap();
    let times = voiced.iter().flat_map(|phrase| &phrase.times);
    let times: Vec<_> = times.map(|time| (time.letters, (time.middle.as_secs_f64() * 1e3).round() as u32)).collect();
    let expected = [(4, 100), (8, 300), (1, 100), (5, 300), (1, 100)];
    assert_eq!(times, if matches!(name, "cartesia" | "elevenlabs") { &expected[..] } else { &[] });
}

async fn a_cancelled_reply_stays_out_of_the_next(name: &str) {
    let vendors = vendors(|script| script.tts.chunk_delay = ms(5)).await;
    let session = session(name, &vendors);
    interrupt(&*session, 200).await;
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
}

async fn p3_many_interruptions_never_meet_a_limit(name: &str) {
    // A reply outlasts the whole test, unless it is cancelled.
    let vendors = vendors(|script| script.tts.chunk_delay = ms(10_000)).await;
    let session = session(name, &vendors);
    for _ in 0..60 {
        interrupt(&*session, 10).await;
    }
    vendors.update(|script| script.tts.chunk_delay = ms(0));
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    drop(session);
    let seen = vendors.until(|seen| seen.open_sockets == 0).await;
    assert!(seen.complaints.is_empty() && seen.tts_connections <= 20, "{seen:#?}");
}

async fn a_long_reply_never_meets_a_limit(name: &str) {
    let vendors = vendors(|_| {}).await;
    let long = "Pneumonoultramicroscopic ".repeat(60);
    let texts = [vec!["Yes."; 45], vec![&*long; 3]].concat();
    assert_eq!(words(&*session(name, &vendors), &texts).await, [vec![1; 45], vec![60; 3]].concat());
    assert_eq!(vendors.seen().complaints, [""; 0]);
}

async fn a_fault_fails_that_reply_alone(name: &str) {
    let faults = [
        (Fault::DropAfter(1), FailureKind::Unavailable),
        (Fault::ErrorAfter(1), FailureKind::Unavailable),
        (Fault::Garbage, FailureKind::Garbled),
        (Fault::Oversized, FailureKind::Garbled),
    ];
    let vendors = vendors(|_| {}).await;
    let session = session(name, &vendors);
    for (fault, kind) in faults {
        vendors.update(|script| script.tts.faults = fault.once());
        let error = speak(&*session, &PHRASES[..1]).await.unwrap_err();
        assert_eq!((error.provider, error.kind), (name, kind), "{fault:?}");
        assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2], "after {fault:?}");
    }
    vendors.kill();
    assert_eq!(speak(&*session, &PHRASES).await.unwrap_err().kind, FailureKind::Unavailable);
    vendors.revive();
    // A handshake that met the dead service may still be failing.
    let _ = speak(&*session, &PHRASES).await;
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
}

async fn retry_after_is_honoured(name: &str) {
    let vendors =
        vendors(|script| (script.tts.faults, script.retry_after) = (Fault::Refuse(429).once(), Some("1".into()))).await;
    let (tts, began) = (client(name, &vendors, |_| {}), Instant::now());
    assert_eq!(words(&*tts.session(SampleRate::NARROW), &["Yes."]).await, [1]);
    assert!(began.elapsed() >= ms(1_000));

    vendors.update(|script| (script.tts.faults, script.retry_after) = (Fault::Refuse(429).once(), Some("120".into())));
    for _ in 0..2 {
        let error = speak(&*tts.session(SampleRate::NARROW), &["No."]).await.unwrap_err();
        assert_eq!(error.kind, FailureKind::Unavailable);
    }
}

async fn a_wrong_key_or_model_is_refused_at_start_up(name: &str) {
    let vendors = vendors(|_| {}).await;
    let wrong_key = client(name, &vendors, |settings| settings.key = Some(Secret::new("wrong-4f9Q")));
    let wrong_model = client(name, &vendors, |settings| settings.model = Some(Vendors::NO_SUCH.into()));
    for (tts, cause) in [(wrong_key, "check the key"), (wrong_model, "no such model")] {
        let error = tts.warm().await.unwrap_err();
        assert_eq!((error.provider, error.kind), (name, FailureKind::Refused));
        assert!(error.cause.ends_with(cause) && !error.cause.contains("4f9Q"), "{error}");
    }
    let right = client(name, &vendors, |_| {});
    right.warm().await.and(right.warm().await).unwrap();
    vendors.until(|seen| seen.tts_texts == ["Hi."]).await;
}

async fn a_socket_that_closes_while_idle_is_reopened_before_it_is_needed(name: &str) {
    let vendors = vendors(|_| {}).await;
    let session = session(name, &vendors);
    let mut utterance = session.speak(job());
    assert_eq!(say(&mut utterance, "We open at").await, 3);
    vendors.cut_sockets();
    vendors.until(|seen| seen.tts_connections == 2).await;
    assert_eq!(say(&mut utterance, "eight.").await, 1);
}

async fn a_drop_before_any_audio_is_tried_once_more(name: &str) {
    let vendors = vendors(|script| script.tts.faults = Fault::DropAfter(0).once()).await;
    let session = session(name, &vendors);
    assert_eq!(words(&*session, &["We open at"]).await, [3]);
    vendors.update(|script| script.tts.faults = Fault::DropAfter(0).always());
    assert_eq!(speak(&*session, &PHRASES).await.unwrap_err().kind, FailureKind::Unavailable);
    assert_eq!(vendors.seen().tts_contexts.len(), 4);
}

async fn a_socket_that_takes_text_and_says_nothing_is_replaced(name: &str) {
    let vendors = vendors(|_| {}).await;
    let session = session(name, &vendors);
    assert_eq!(words(&*session, &["Yes."]).await, [1]);
    vendors.update(|script| script.tts.faults = Fault::Stall.once());
    let stalled = session.speak(job());
    stalled.phrases.try_send("Never.".into()).unwrap();
    vendors.until(|seen| seen.tts_connections == 2).await;
    drop(stalled);
    assert_eq!(words(&*session, &PHRASES).await, [3, 1, 2]);
    vendors.until(|seen| seen.open_sockets == 1).await;
}

#[tokio::test]
async fn the_language_passes_through_without_its_accent() {
    for (name, field) in [("cartesia", "language"), ("elevenlabs", "language_code")] {
        let vendors = vendors(|_| {}).await;
        let tts = client(name, &vendors, |settings| settings.language = Some("pt-BR".into()));
        words(&*tts.session(SampleRate::NARROW), &["Olá."]).await;
        assert_eq!(vendors.seen().tts_contexts[0][field], "pt");
    }
}

#[tokio::test]
async fn a_speech_endpoint_may_answer_in_wav_but_not_in_mp3() {
    let vendors = vendors(|_| {}).await;
    let voice = async |format| {
        let tts = client("openai", &vendors, |settings| {
            drop(settings.extra.body.insert("response_format".into(), json!(format)))
        });
        speak(&*tts.session(SampleRate::NARROW), &["One two three four five"]).await
    };
    let audio = voice("wav").await.unwrap().remove(0).audio;
    assert!(audio.len() == 5 * WORD && Sound(audio).at_pitch(440.0) >= ms(900));
    assert!(voice("mp3").await.unwrap_err().cause.contains("`response_format`"));
}
