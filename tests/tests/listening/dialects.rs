//! What is peculiar to one recogniser.

use antiphon_providers::{Deepgram, Endpoint, SttSignal};
use antiphon_tests::mocks::Vendors;
use serde_json::json;

use crate::stream::Stream;
use crate::{assert_no_complaints, endpoint, for_each, ms, vendors};

fn with_query(vendors: &Vendors, provider: &str, query: &[(&str, &str)]) -> Endpoint {
    let mut endpoint = endpoint(vendors, provider);
    endpoint.extra.query = query.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    endpoint
}

fn sent(vendors: &Vendors, name: &str) -> Vec<String> {
    vendors.seen().stt_streams[0].iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
}

#[tokio::test]
async fn words_come_while_the_caller_speaks() {
    for_each(&["deepgram", "deepgram-flux", "assemblyai", "openai"], |provider| async move {
        let vendors = vendors(|_| {}).await;
        let mut stream = Stream::open(provider, &vendors);
        stream.sound(1_400);
        stream.until(|stream| stream.text().starts_with("What time do")).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_quiet_stream_is_kept_alive_in_a_way_that_its_service_allows() {
    let vendors = vendors(|_| {}).await;
    let _streams = ["deepgram-flux", "deepgram", "assemblyai"].map(|provider| Stream::open(provider, &vendors));
    assert_eq!(vendors.until(|seen| seen.keep_alives >= 4).await.open_sockets, 3);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn nova_lets_extra_values_win_and_gives_older_models_keywords() {
    let vendors = vendors(|_| {}).await;
    let settings = with_query(&vendors, "deepgram", &[("punctuate", "false"), ("tag", "a"), ("tag", "b")]);
    let _stream =
        Stream::with("deepgram", Endpoint { model: Some("nova-2".into()), keyterms: vec!["Zoë".into()], ..settings });
    vendors.until(|seen| seen.open_sockets == 1).await;
    let values =
        ["punctuate", "tag", "endpointing", "keywords", "sample_rate"].map(|name| sent(&vendors, name).join(","));
    assert_eq!(values, ["false", "a,b", "false", "Zoë", "8000"]);
}

#[test]
fn nova_sends_a_flux_model_to_its_own_provider() {
    let error = Deepgram::new(Endpoint {
        model: Some("flux-general-en".into()),
        url: Some("ws://127.0.0.1:1".into()),
        ..Endpoint::default()
    });
    assert!(error.err().unwrap().cause.contains("provider = \"deepgram-flux\""));
}

#[tokio::test]
async fn flux_gives_its_eager_end_as_a_final_and_takes_it_back_if_the_turn_resumes() {
    let vendors = vendors(|script| script.stt.gap = ms(600)).await;
    let mut stream = Stream::open("deepgram-flux", &vendors);
    stream.sound(400);
    stream.silence(240);
    assert_eq!(stream.words().await.unwrap(), "What time do you open?");
    stream.until(|stream| stream.signals.last() == Some(&SttSignal::TurnEnded(ms(640)))).await.unwrap();
    stream.sound(160);
    stream.until(|stream| stream.text() == "What time do you").await.unwrap();
    assert_eq!((stream.signals.last(), vendors.seen().finalizes), (Some(&SttSignal::TurnResumed), 0));
}

#[tokio::test]
async fn assemblyai_keeps_one_copy_of_a_turn_that_ends_twice() {
    let vendors = vendors(|script| script.stt.hears = vec!["Hello.".into(), "Are you open?".into()]).await;
    let mut stream = Stream::with("assemblyai", with_query(&vendors, "assemblyai", &[("format_turns", "true")]));
    stream.say(400);
    assert_eq!(stream.words().await.unwrap(), "hello");
    stream.silence(400);
    stream.say(400);
    stream.until(|stream| stream.text() == "Hello. Are you open?").await.unwrap();
}

#[tokio::test]
async fn a_transcription_endpoint_is_sent_no_silence_and_no_long_speech_twice() {
    let vendors = vendors(|script| script.stt.gap = ms(5_000)).await;
    let mut settings = endpoint(&vendors, "openai");
    settings.extra.body = json!({"temperature": 0.2, "include": ["logprobs"]}).as_object().unwrap().clone();
    let mut stream = Stream::with("openai", settings);
    stream.silence(10_000);
    for (length, expected, times) in [(400, 400, 1), (8_000, 8_460, 1), (400, 400, 2)] {
        stream.say(length);
        stream.words().await.unwrap();
        let heard = vendors.seen().stt_heard;
        assert_eq!(heard.iter().filter(|&&heard| heard == ms(expected)).count(), times, "{heard:?}");
    }
    assert!(vendors.seen().stt_audio < ms(11_000));
    assert_eq!([sent(&vendors, "temperature"), sent(&vendors, "include[]")], [["0.2"], ["logprobs"]]);
}
