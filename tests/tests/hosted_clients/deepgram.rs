//! Deepgram: audio in, transcripts with positions out.

use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{
    Deepgram, Endpoint, FailureKind, ProviderError, Stt, SttEvent, SttInput, SttStream, Transcript,
};
use antiphon_tests::mocks::{Fault, Interims, Vendors};

use crate::{endpoint, ms, next, vendors};

const RATE: SampleRate = SampleRate::NARROW;

fn listen(vendors: &Vendors) -> SttStream {
    Deepgram::new(endpoint(vendors.stt_url())).unwrap().listen(RATE)
}

fn say(stream: &SttStream, sound_ms: u64, silence_ms: u64) {
    let sound = (0..RATE.samples(ms(sound_ms))).map(|at| if at % 20 < 10 { 5_000 } else { -5_000 });
    let samples: Vec<_> = sound.chain(std::iter::repeat_n(0, RATE.samples(ms(silence_ms)))).collect();
    Frame::split(RATE, &samples).for_each(|frame| stream.input.try_send(SttInput::Audio(frame)).unwrap());
}

/// Asks for a final, and returns the interim texts before it too.
async fn finalize(stream: &mut SttStream) -> Result<(Vec<String>, Transcript), ProviderError> {
    let _ = stream.input.try_send(SttInput::Finalize);
    let mut interims = Vec::new();
    loop {
        match next(&mut stream.events).await.expect("a final or a failure") {
            SttEvent::Transcript(transcript) if transcript.is_final => return Ok((interims, transcript)),
            SttEvent::Transcript(transcript) => interims.push(transcript.text),
            SttEvent::Failed(error) => return Err(error),
        }
    }
}

fn last_word(text: &str, start: u64, end: u64) -> Transcript {
    Transcript { text: text.into(), start: ms(start), end: ms(end), is_final: true }
}

#[tokio::test]
async fn audio_sent_before_the_connection_is_heard_and_each_finalize_ends_a_segment() {
    let vendors = vendors(|script| script.stt.hears = vec!["Are you open?".into(), "Good.".into()]).await;
    let mut stream = listen(&vendors);
    say(&stream, 600, 60);
    let (mut interims, first) = finalize(&mut stream).await.unwrap();
    interims.dedup();
    assert_eq!(interims, ["Are", "Are you", "Are you open"]);
    assert_eq!(first, last_word("Are you open?", 0, 660));

    say(&stream, 0, 400);
    assert_eq!(finalize(&mut stream).await.unwrap().1, last_word("", 660, 1_060));
    say(&stream, 300, 70);
    assert_eq!(finalize(&mut stream).await.unwrap().1, last_word("Good.", 1_060, 1_430));
    assert!(vendors.seen().complaints.is_empty());
}

#[tokio::test]
async fn settled_words_never_come_again() {
    let vendors = vendors(|script| {
        script.stt.hears = vec!["Hello there.".into(), "Are you open?".into()];
        script.stt.interims = Interims::Off;
    })
    .await;
    let mut stream = listen(&vendors);
    say(&stream, 400, 400);
    stream.input.try_send(SttInput::Settled(ms(500))).unwrap();
    say(&stream, 400, 60);
    assert_eq!(finalize(&mut stream).await.unwrap().1, last_word("Are you open?", 500, 1_260));
}

#[tokio::test]
async fn extra_query_values_repeat_and_win_over_ours() {
    let vendors = vendors(|_| {}).await;
    let mut settings = Endpoint { language: Some("en-GB".into()), ..endpoint(vendors.stt_url()) };
    let extra = [("keyterm", "R&D = 1"), ("keyterm", "Zoë"), ("punctuate", "false")];
    settings.extra.query = extra.map(|(name, value)| (name.into(), value.into())).into();
    let _stream = Deepgram::new(settings).unwrap().listen(RATE);
    let seen = vendors.until(|seen| seen.open_sockets == 1).await;
    let values =
        |name: &str| seen.stt_streams[0].iter().filter(|(key, _)| key == name).map(|(_, v)| &**v).collect::<Vec<_>>();
    assert_eq!(values("keyterm"), ["R&D = 1", "Zoë"]);
    assert_eq!(
        ["punctuate", "endpointing", "language", "sample_rate"].map(values),
        [["false"], ["false"], ["en-GB"], ["8000"]]
    );
}

#[tokio::test]
async fn a_quiet_stream_is_kept_alive_and_a_dropped_one_is_closed() {
    let vendors = vendors(|_| {}).await;
    let stream = listen(&vendors);
    assert_eq!(vendors.until(|seen| seen.keep_alives > 0).await.open_sockets, 1);
    drop(stream);
    assert_eq!(vendors.until(|seen| seen.open_sockets == 0).await.stt_streams.len(), 1);
}

#[tokio::test]
async fn every_fault_ends_the_stream_with_its_kind() {
    let faults = [
        (Fault::Refuse(402), FailureKind::Refused),
        (Fault::DropAfter(1), FailureKind::Unavailable),
        (Fault::ErrorAfter(1), FailureKind::Unavailable),
        (Fault::Garbage, FailureKind::Garbled),
        (Fault::Oversized, FailureKind::Garbled),
    ];
    for (fault, kind) in faults {
        let vendors = vendors(|script| script.stt.faults = fault.once()).await;
        let mut stream = listen(&vendors);
        say(&stream, 400, 60);
        assert_eq!(finalize(&mut stream).await.unwrap_err().kind, kind, "{fault:?}");
        assert!(next(&mut stream.events).await.is_none());
    }
}
