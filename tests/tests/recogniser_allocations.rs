//! No hosted recogniser's client allocates for each frame. `allocations.rs` shows it of a whole call, with one of them.

use std::cell::Cell;
use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{
    AssemblyAi, DeepgramFlux, Endpoint, OpenAiRealtime, OpenAiTranscription, Secret, Stt, SttInput,
};
use antiphon_tests::counting::Counting;
use antiphon_tests::mocks::{Interims, Script, Vendors};

/// So many frames in a row must allocate nothing. Buffers grow until they fit, so a clean run is waited for.
const CLEAN_RUN: usize = 100;
const MOST_FRAMES: usize = 1_000;

thread_local! {
    /// The clients run on the test's thread, and the mocks on their own.
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting(|| ALLOCATIONS.set(ALLOCATIONS.get() + 1));

#[tokio::test]
async fn speech_is_sent_without_allocating() {
    let mut script = Script::default();
    script.stt.interims = Interims::Off;
    let vendors = Vendors::start(script).await;
    let key = Some(Secret::new(Vendors::KEY));
    let at = |name| Endpoint { url: Some(vendors.url_of("stt", name)), key: key.clone(), ..Endpoint::default() };
    let clients: [&dyn Stt; 4] = [
        &DeepgramFlux::new(at("deepgram-flux")).unwrap(),
        &AssemblyAi::new(at("assemblyai")).unwrap(),
        &OpenAiTranscription::new(at("openai")).unwrap(),
        &OpenAiRealtime::new(at("openai-realtime")).unwrap(),
    ];
    for (client, rate) in clients.into_iter().flat_map(|it| [(it, SampleRate::NARROW), (it, SampleRate::WIDE)]) {
        let (opened, stream) = (vendors.seen().stt_streams.len(), client.listen(rate));
        let (mut frame, mut counts) = (Frame::silence(rate), Vec::with_capacity(MOST_FRAMES));
        frame.samples_mut().fill(5_000);
        stream.input.send(SttInput::SpeechBegan(Duration::ZERO)).await.unwrap();
        // This is enough for a transcription endpoint's first request.
        for _ in 0..CLEAN_RUN {
            stream.input.send(SttInput::Audio(frame.clone())).await.unwrap();
        }
        vendors.until(|seen| seen.stt_streams.len() > opened).await;
        while counts.len() <= CLEAN_RUN || counts[counts.len() - 1 - CLEAN_RUN] != ALLOCATIONS.get() {
            assert!(counts.len() < MOST_FRAMES, "{} allocates at {rate:?}: {counts:?}", client.info().name);
            stream.input.send(SttInput::Audio(frame.clone())).await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
            counts.push(ALLOCATIONS.get());
        }
        assert!(counts[0] > 0, "this thread is not being counted");
    }
}
