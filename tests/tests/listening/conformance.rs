//! What every recogniser must do, whoever makes it.

use std::time::Instant;

use antiphon_audio::SampleRate;
use antiphon_providers::{Endpoint, FailureKind, Secret, SttSignal};
use antiphon_tests::mocks::{Fault, Interims, Vendors, sdk_verdict};

use crate::stream::{Stream, client};
use crate::{PROVIDERS, assert_no_complaints, endpoint, for_each, ms, next, vendors};

fn hears(vendors: &Vendors, sentence: &str) {
    vendors.update(|script| script.stt.hears = vec![sentence.into()]);
}

#[tokio::test]
async fn each_turn_is_heard_whole_and_once_at_any_rate_from_before_the_connection_opens() {
    for rate in [SampleRate::NARROW, SampleRate::WIDE, SampleRate::SUPER_WIDE] {
        for_each(&PROVIDERS, |provider| async move {
            let vendors = vendors(|script| script.unknown_events = true).await;
            let mut stream = Stream::new(client(provider, endpoint(&vendors, provider)).listen(rate), rate);
            for (sentence, length) in [("Is the shop open?", 600), ("Zoë's, \"please\".", 400), ("No.", 100)] {
                hears(&vendors, sentence);
                stream.say(length);
                assert_eq!(stream.words().await.unwrap(), sentence);
                let heard = *vendors.seen().stt_heard.last().unwrap();
                assert!(heard.abs_diff(ms(length)) <= ms(40), "{heard:?} of {length} ms reached the service");
                stream.settle();
                stream.silence(1_400);
            }
            assert!(stream.signals.iter().any(|signal| matches!(signal, SttSignal::FinalizeSent(_))));
            assert_no_complaints(&vendors);
        })
        .await;
    }
}

#[tokio::test]
async fn a_turn_with_pauses_loses_no_words_and_repeats_none() {
    for seed in 0..6 {
        for_each(&PROVIDERS, |provider| async move {
            let mut random = fastrand::Rng::with_seed(seed);
            let parts = ["One two.", "Three.", "Four five six.", "Seven."][..random.usize(2..=4)].to_vec();
            let vendors = vendors(|script| {
                script.stt.hears = parts.iter().map(|&part| part.into()).collect();
                script.stt.final_delay = ms(random.u64(0..30));
            })
            .await;
            let mut stream = Stream::open(provider, &vendors);
            for _ in &parts {
                stream.silence(20 * random.u64(20..40));
                stream.say(20 * random.u64(6..30));
                if random.bool() {
                    stream.words().await.unwrap();
                }
            }
            assert_eq!(stream.words().await.unwrap(), parts.join(" "), "seed {seed}");
            assert_no_complaints(&vendors);
        })
        .await;
    }
}

#[tokio::test]
async fn a_sound_with_no_words_gets_an_empty_final() {
    for_each(&PROVIDERS, |provider| async move {
        let vendors = vendors(|script| script.stt.hears = vec![String::new()]).await;
        let mut stream = Stream::open(provider, &vendors);
        stream.say(160);
        assert_eq!(stream.words().await.unwrap(), "");
        assert_no_complaints(&vendors);
    })
    .await;
}

#[tokio::test]
async fn settled_words_never_come_again_though_they_had_no_final() {
    for_each(&PROVIDERS, |provider| async move {
        let vendors =
            vendors(|script| (script.stt.hears, script.stt.interims) = (vec!["Hello there.".into()], Interims::Whole))
                .await;
        let mut stream = Stream::open(provider, &vendors);
        stream.sound(400);
        if client(provider, endpoint(&vendors, provider)).keeps_pace() {
            stream.until(|stream| stream.text() == "Hello there.").await.unwrap();
        }
        stream.settle();
        hears(&vendors, "Are you open?");
        stream.silence(400);
        stream.say(400);
        assert_eq!(stream.words().await.unwrap(), "Are you open?");
        assert_no_complaints(&vendors);
    })
    .await;
}

#[tokio::test]
async fn the_language_and_the_key_terms_reach_the_service() {
    for_each(&PROVIDERS, |provider| async move {
        let vendors = vendors(|_| {}).await;
        let keyterms = vec!["R&D = 1".into(), "Zoë".into()];
        let mut stream = Stream::with(
            provider,
            Endpoint { language: Some("fr-CA".into()), keyterms, ..endpoint(&vendors, provider) },
        );
        stream.say(400);
        stream.words().await.unwrap();
        let seen = vendors.seen();
        let mut sent: Vec<_> = seen.stt_streams[0].iter().map(|(name, value)| format!("{name}={value}")).collect();
        let settings =
            seen.realtime.first().and_then(|it| it["session"]["audio"]["input"]["transcription"].as_object());
        sent.extend(settings.into_iter().flatten().map(|(name, value)| format!("{name}={}", value.as_str().unwrap())));
        let expected: &[&str] = match provider {
            "deepgram" => &["language=fr-CA", "keyterm=R&D = 1", "keyterm=Zoë"],
            "deepgram-flux" => &["model=flux-general-multi", "language_hint=fr", "keyterm=R&D = 1", "keyterm=Zoë"],
            "assemblyai" => &[
                "speech_model=universal-streaming-multilingual",
                r#"language_codes=["fr"]"#,
                r#"keyterms_prompt=["R&D = 1","Zoë"]"#,
            ],
            _ => &["language=fr", "prompt=R&D = 1, Zoë"],
        };
        assert!(expected.iter().all(|pair| sent.iter().any(|sent| sent == pair)), "{sent:?}");
        assert_no_complaints(&vendors);
    })
    .await;
}

#[tokio::test]
async fn start_up_refuses_a_wrong_key_or_model_by_name_and_shows_no_key() {
    for_each(&PROVIDERS, |provider| async move {
        let vendors = vendors(|_| {}).await;
        let right = endpoint(&vendors, provider);
        client(provider, right.clone()).warm().await.unwrap();
        let wrong_key = Endpoint { key: Some(Secret::new("wrong-4f9Q")), ..right.clone() };
        for wrong in [wrong_key, Endpoint { model: Some(Vendors::NO_SUCH.into()), ..right }] {
            let error = client(provider, wrong).warm().await.unwrap_err();
            assert_eq!((error.provider, error.kind), (provider, FailureKind::Refused), "{error}");
            assert!(!error.cause.contains("4f9Q"), "{error}");
        }
        assert_no_complaints(&vendors);
    })
    .await;
}

#[tokio::test]
async fn each_fault_ends_that_stream_with_its_kind_and_the_next_works() {
    let faults = [
        (Fault::Refuse(402), FailureKind::Refused),
        (Fault::Refuse(503), FailureKind::Unavailable),
        (Fault::DropAfter(0), FailureKind::Unavailable),
        (Fault::ErrorAfter(0), FailureKind::Unavailable),
        (Fault::Garbage, FailureKind::Garbled),
        (Fault::Oversized, FailureKind::Garbled),
    ];
    for (fault, kind) in faults {
        for_each(&PROVIDERS, |provider| async move {
            let vendors = vendors(|script| script.stt.faults = fault.always()).await;
            let client = client(provider, endpoint(&vendors, provider));
            let mut stream = Stream::new(client.listen(SampleRate::NARROW), SampleRate::NARROW);
            stream.say(400);
            let error = stream.words().await.unwrap_err();
            assert_eq!((error.provider, error.kind), (provider, kind), "{fault:?}: {error}");
            assert!(next(&mut stream.raw.events).await.is_none());

            vendors.update(|script| script.stt.faults = Default::default());
            let mut stream = Stream::new(client.listen(SampleRate::NARROW), SampleRate::NARROW);
            stream.say(400);
            assert_eq!(stream.words().await.unwrap(), "What time do you open?");
        })
        .await;
    }
}

#[tokio::test]
async fn a_busy_service_is_left_alone_for_as_long_as_it_asks() {
    for_each(&PROVIDERS, |provider| async move {
        let vendors =
            vendors(|script| (script.stt.faults, script.retry_after) = (Fault::Refuse(429).once(), Some("1".into())))
                .await;
        let (client, began) = (client(provider, endpoint(&vendors, provider)), Instant::now());
        let hear = async || {
            let mut stream = Stream::new(client.listen(SampleRate::NARROW), SampleRate::NARROW);
            stream.say(400);
            stream.words().await
        };
        if hear().await.is_err_and(|error| error.kind == FailureKind::Unavailable) {
            hear().await.unwrap();
        }
        assert!(began.elapsed() >= ms(1_000) && vendors.seen().stt_heard.len() == 1);
    })
    .await;
}

#[tokio::test]
async fn a_stream_that_is_dropped_leaves_no_socket() {
    for_each(&["deepgram", "deepgram-flux", "assemblyai", "openai-realtime"], |provider| async move {
        let vendors = vendors(|_| {}).await;
        let mut stream = Stream::open(provider, &vendors);
        stream.sound(400);
        vendors.until(|seen| seen.open_sockets == 1).await;
        drop(stream);
        assert_eq!(vendors.until(|seen| seen.open_sockets == 0).await.stt_streams.len(), 1);
    })
    .await;
}

#[tokio::test]
async fn the_messages_both_ways_pass_the_vendors_own_types() {
    let mut messages = Vec::new();
    for provider in PROVIDERS {
        let vendors = vendors(|script| script.stt.hears = vec!["Are you open?".into(), String::new()]).await;
        client(provider, endpoint(&vendors, provider)).warm().await.unwrap();
        let mut stream = Stream::open(provider, &vendors);
        for _ in 0..2 {
            stream.silence(400);
            stream.say(400);
            stream.words().await.unwrap();
        }
        vendors.update(|script| script.stt.faults = Fault::ErrorAfter(0).always());
        let mut failing = Stream::open(provider, &vendors);
        failing.say(400);
        failing.words().await.unwrap_err();
        assert!(!vendors.typed_messages().is_empty(), "{provider}");
        messages.extend(vendors.typed_messages());
    }
    sdk_verdict(&messages).await.unwrap_or_else(|faults| panic!("{faults}"));
}
