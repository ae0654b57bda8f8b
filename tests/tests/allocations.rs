//! The media path does not allocate for each frame. A counting allocator watches a whole call: the sockets, SRTP, the
//! jitter buffer, the codec, the speech detector, the turn engine, the stream to the recogniser and the pacer.
//!
//! The allocator is the whole process's, so this file holds one test.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_audio::{FRAME, SampleRate, first_audible};
use antiphon_phone::{G722, G722Encoder, Key, OPUS, PCMU, Phone, SUITE, eventually, to_g722, to_mu_law};
use antiphon_runtime::{Agent, Call, CallInfo, Delays, Models, Node, Update};
use antiphon_telephony::{Media, SipListener};
use antiphon_tests::counting::Counting;
use antiphon_tests::harness::{repository, speech};
use antiphon_tests::mocks::{Interims, Script, Vendors};

/// So many frames in a row must allocate nothing. It is longer than the 32 messages in a block of Tokio's queues.
const CLEAN_RUN: usize = 100;
/// Queues grow until they fit, and a busy machine makes them grow again, so a clean run is waited for.
const MOST_FRAMES: usize = 1_000;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
static SERVER_STARTED: AtomicBool = AtomicBool::new(false);
static AGENT_IS_SPEAKING: AtomicBool = AtomicBool::new(false);
static REPLY_IS_WRITTEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The threads of the phone and the mocks first allocate before the server starts, and are not counted.
    static IS_COUNTED: bool = SERVER_STARTED.load(Relaxed);
}

#[global_allocator]
static ALLOCATOR: Counting =
    Counting(|| _ = ALLOCATIONS.fetch_add(IS_COUNTED.with(|&counted| u64::from(counted)), Relaxed));

async fn serve(file: AgentFile, mut listener: SipListener) {
    let data = tempfile::tempdir().unwrap();
    let agent = Arc::new(Agent::load(file, &Models::new(), data.path()).await.unwrap());
    agent.warm(None).await.unwrap();
    let node = Arc::new(Node::new(false, Delays::default()));
    while let Some(incoming) = listener.accept().await {
        let info = CallInfo { transport: "sip", ..CallInfo::default() };
        let watch = |update: Update| match update {
            Update::Answering(turn) => {
                REPLY_IS_WRITTEN.store(turn.source == "llm", Relaxed);
                AGENT_IS_SPEAKING.store(true, Relaxed);
            }
            Update::Finished(_) => AGENT_IS_SPEAKING.store(false, Relaxed),
            _ => {}
        };
        let line = incoming.answer().await.unwrap();
        Call::new(agent.clone(), node.clone(), info).run(line, watch, std::future::pending()).await;
    }
}

/// Sends `sound` over and over, until the server has carried a run of it without allocating.
async fn send_until_clean(phone: &mut Phone, formats: &str, sound: &[i16], doing: &str) {
    let mut opus = opus::Encoder::new(8_000, opus::Channels::Mono, opus::Application::Voip).unwrap();
    let (mut g722, mut ticks, mut counts) = (G722Encoder::new(), tokio::time::interval(FRAME), Vec::new());
    for frame in sound.chunks_exact(160).cycle().take(MOST_FRAMES) {
        ticks.tick().await;
        match formats {
            PCMU => phone.speak(0, &to_mu_law(frame), 160).await,
            G722 => {
                let wide: Vec<_> = frame.iter().flat_map(|&sample| [sample; 2]).collect();
                phone.speak(9, &to_g722(&mut g722, &wide), 160).await;
            }
            _ => phone.speak(97, &opus.encode_vec(frame, 400).unwrap(), 960).await,
        }
        counts.push(ALLOCATIONS.load(Relaxed));
        if counts.iter().rev().nth(CLEAN_RUN) == counts.last() {
            return;
        }
    }
    let each: Vec<_> = counts.windows(2).rev().take(CLEAN_RUN).map(|pair| pair[1] - pair[0]).collect();
    panic!("while {doing} in {formats:?}, the last frames allocated {each:?}");
}

#[tokio::test]
async fn a_call_in_steady_state_allocates_nothing() {
    // Words and transcripts do allocate, so the agent's words are slow and the recogniser sends no interims.
    let mut script = Script::default();
    (script.tts.word_length, script.stt.interims) = (Duration::from_secs(6), Interims::Off);
    let vendors = Vendors::start(script).await;
    let variables = vendors.environment();
    let variable = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone());
    let file = AgentFile::load_with(&repository("examples/hosted/agent.toml"), &variable).unwrap();

    SERVER_STARTED.store(true, Relaxed);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let (server, (stop, stopped)) = (runtime.handle().clone(), tokio::sync::oneshot::channel::<()>());
    std::thread::spawn(move || runtime.block_on(stopped));
    let listening = server.spawn(async { SipListener::bind(([127, 0, 0, 1], 0).into(), &Media::start()).await });
    let listener = listening.await.unwrap().unwrap();
    let address = listener.local_addr();
    server.spawn(serve(file, listener));

    let hiss: Vec<_> = std::iter::repeat_with(|| fastrand::i16(-20..=20)).take(8_000).collect();
    let recording = speech::recording("demo-congrats");
    let loud = recording.chunks(80).filter(|block| first_audible(SampleRate::NARROW, block) == Some(0));
    let speech_with_no_pause: Vec<_> = loud.flatten().copied().collect();
    for formats in [PCMU, OPUS, G722] {
        let mut phone = Phone::udp(address).await;
        phone.own_key = (formats == G722).then(|| Key::new(SUITE));
        let offer = phone.sdp(formats);
        phone.request("INVITE", &offer).await;
        phone.expect(200).await;
        phone.ack("").await;
        eventually(|| AGENT_IS_SPEAKING.load(Relaxed)).await;
        assert!(ALLOCATIONS.load(Relaxed) > 0, "the server's threads are not being counted");

        send_until_clean(&mut phone, formats, &hiss, "the greeting played").await;
        assert!(AGENT_IS_SPEAKING.load(Relaxed));
        send_until_clean(&mut phone, formats, &speech_with_no_pause, "the caller spoke").await;
        eventually(|| REPLY_IS_WRITTEN.load(Relaxed)).await;
        send_until_clean(&mut phone, formats, &hiss, "a reply played").await;
        assert!(AGENT_IS_SPEAKING.load(Relaxed));
        phone.request("BYE", "").await;
        phone.expect(200).await;
        eventually(|| !AGENT_IS_SPEAKING.load(Relaxed)).await;
    }
    drop(stop);
}
