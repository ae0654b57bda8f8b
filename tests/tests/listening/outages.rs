//! Calls whose recogniser fails, or knows better than our own detector.

use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_tests::harness::phone::eventually;
use antiphon_tests::harness::{Antiphon, Call, Server, speech};
use antiphon_tests::mocks::{Fault, Interims, Vendors};

use crate::desk::{ANSWER, QUESTION, agent, steady_vendors, table, text};
use crate::{PROVIDERS, assert_no_complaints, for_each, ms, vendors};

const FOR_EVER: Duration = Duration::from_secs(600);
const STREAMING: [&str; 3] = ["deepgram", "deepgram-flux", "assemblyai"];

/// Real speech with its pauses cut out, so that it is one stretch to every recogniser.
fn unbroken_speech(length: Duration) -> Vec<i16> {
    let recording = speech::recording("demo-congrats");
    let loud = recording.chunks(80).filter(|block| first_audible(SampleRate::NARROW, block) == Some(0));
    loud.flatten().copied().take(SampleRate::NARROW.samples(length)).collect()
}

/// The other stages are on `others`, and so is a standby recogniser if one is named.
///
/// A busy machine can put a pause into the speech, and AssemblyAI's mock says nothing of what follows it. So half of
/// `timeout` must be well inside the 30 s that can be replayed.
async fn serve(provider: &str, recogniser: &Vendors, others: &Vendors, standby: Option<&str>, timeout: &str) -> Server {
    let mut tables = match provider {
        "openai-realtime" => format!("{}[stt]\n", table("llm", provider, recogniser)),
        _ => [table("llm", "openai", others), table("tts", "cartesia", others), table("stt", provider, recogniser)]
            .concat(),
    };
    tables += &format!("timeout = \"{timeout}\"\n");
    if let Some(standby) = standby {
        tables += &format!("{}when = \"failed\"\n", table("stt.standby", standby, others));
        if provider == "openai-realtime" {
            tables += &[table("llm.standby", "openai", others), table("tts.standby", "cartesia", others)].concat();
        }
    }
    Antiphon::agent(&agent("", &tables)).serve().await
}

/// Says 1.6 s of speech, and checks that it was answered and that `hearer` got all of it.
async fn speak(call: &mut Call, hearer: &Vendors) {
    let earlier = hearer.seen().stt_heard.len();
    call.say(&unbroken_speech(ms(1_600))).await;
    is_answered(call, hearer, earlier).await;
}

/// The same, with harm done to `victim` in the middle. It holds its words back, so a slow test cannot be too late.
async fn speak_through(call: &mut Call, hearer: &Vendors, victim: &Vendors, harm: fn(&Vendors)) {
    delay(victim, FOR_EVER);
    let speech = unbroken_speech(ms(1_600));
    let (_, earlier) = tokio::join!(call.say(&speech), async {
        tokio::time::sleep(ms(800)).await;
        let earlier = hearer.seen().stt_heard.len();
        delay(victim, Duration::ZERO);
        harm(victim);
        earlier
    });
    is_answered(call, hearer, earlier).await;
}

fn delay(recogniser: &Vendors, by: Duration) {
    recogniser.update(|script| (script.stt.interim_delay, script.stt.final_delay) = (by, by));
}

async fn is_answered(call: &mut Call, hearer: &Vendors, earlier: usize) {
    let turn = call.reply().await;
    assert_eq!([text(&turn["caller_text"]), text(&turn["agent_text"])], [QUESTION, ANSWER], "{turn:#}");
    let heard = &hearer.seen().stt_heard[earlier..];
    assert!(heard.iter().any(|&heard| heard >= ms(1_500)), "only {heard:?} of the speech was heard in one piece");
}

#[tokio::test]
async fn p1_a_socket_that_dies_while_idle_or_in_mid_utterance_is_reopened_and_loses_no_audio() {
    for_each(&["deepgram", "deepgram-flux", "assemblyai", "openai-realtime"], |provider| async move {
        let (recogniser, others) = (steady_vendors().await, steady_vendors().await);
        let server = serve(provider, &recogniser, &others, None, "16s").await;
        let mut call = server.dial("agent").await;
        recogniser.until(|seen| seen.open_sockets > 0).await;
        recogniser.cut_sockets();
        speak(&mut call, &recogniser).await;
        speak_through(&mut call, &recogniser, &recogniser, Vendors::cut_sockets).await;
        assert_no_complaints(&recogniser);
    })
    .await;
}

#[tokio::test]
async fn a_provider_that_is_killed_in_mid_utterance_leaves_all_of_it_to_the_standby() {
    for_each(&PROVIDERS, |provider| async move {
        // Each provider is the standby once, but for the one that cannot be.
        let standby = PROVIDERS[(PROVIDERS.iter().position(|&it| it == provider).unwrap() + 1) % 4];
        let (recogniser, others) = (steady_vendors().await, steady_vendors().await);
        let server = serve(provider, &recogniser, &others, Some(standby), "16s").await;
        let mut call = server.dial("agent").await;
        speak_through(&mut call, &others, &recogniser, Vendors::kill).await;
        speak(&mut call, &others).await;
        assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
        assert_no_complaints(&others);
        let exit = server.stop().await;
        assert!(exit.stderr.contains(&format!("{provider}: ")) && !exit.stderr.contains(Vendors::KEY), "{exit:#?}");
    })
    .await;
}

#[tokio::test]
async fn a_stream_that_takes_audio_and_says_nothing_is_replaced_before_the_turn_times_out() {
    for_each(&STREAMING, |provider| async move {
        let (recogniser, others) = (steady_vendors().await, steady_vendors().await);
        let server = serve(provider, &recogniser, &others, None, "8s").await;
        recogniser.update(|script| script.stt.faults = Fault::Stall.once());
        speak(&mut server.dial("agent").await, &recogniser).await;
        assert!(server.stderr().contains("did not answer a request for a transcript"));
    })
    .await;
}

#[tokio::test]
async fn a_socket_that_dies_owing_a_final_is_given_the_utterance_and_its_pause_again() {
    for_each(&["deepgram", "deepgram-flux", "assemblyai", "openai-realtime"], |provider| async move {
        let (recogniser, others) = (steady_vendors().await, steady_vendors().await);
        let server = serve(provider, &recogniser, &others, None, "16s").await;
        let mut call = server.dial("agent").await;
        delay(&recogniser, FOR_EVER);
        call.say(&unbroken_speech(ms(1_600))).await;
        let seen = recogniser.until(|seen| seen.stt_heard.iter().any(|&heard| heard >= ms(1_500))).await;
        delay(&recogniser, Duration::ZERO);
        recogniser.cut_sockets();
        is_answered(&mut call, &recogniser, seen.stt_heard.len()).await;
    })
    .await;
}

#[tokio::test]
async fn p7_a_caller_who_hangs_up_during_a_reconnect_leaves_no_socket_and_no_retry() {
    for_each(&["deepgram", "openai-realtime"], |provider| async move {
        let (recogniser, others) = (steady_vendors().await, steady_vendors().await);
        let server = serve(provider, &recogniser, &others, None, "1m").await;
        let mut call = server.dial("agent").await;
        recogniser.until(|seen| seen.open_sockets > 0).await;
        // Every stream now opens, and dies at its first result.
        recogniser.update(|script| script.stt.faults = Fault::DropAfter(0).always());
        recogniser.cut_sockets();
        let opened = recogniser.seen().stt_streams.len();
        call.say(&unbroken_speech(ms(600))).await;
        recogniser.until(|seen| seen.stt_streams.len() >= opened + 3).await;
        assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");

        eventually(|| recogniser.seen().open_sockets + others.seen().open_sockets == 0).await;
        // Twice the longest wait for a retry. A health probe may come by, but it sends no audio.
        let audio = recogniser.seen().stt_audio;
        tokio::time::sleep(ms(2_000)).await;
        assert_eq!(recogniser.seen().stt_audio, audio);
        assert_eq!(server.stop().await.code, Some(0));
    })
    .await;
}

#[tokio::test]
async fn flux_s_eager_end_of_turn_starts_the_answer_though_the_line_never_goes_quiet() {
    let recogniser =
        vendors(|script| (script.stt.interims, script.stt.gap) = (Interims::WordEvery(ms(100)), ms(2_000))).await;
    let others = steady_vendors().await;
    let server = serve("deepgram-flux", &recogniser, &others, None, "1m").await;
    let (mut call, asked) = (server.dial("agent").await, others.seen().llm_requests.len());
    // Our own detector would wait 4 s for a new word. The mock takes all but the first 0.8 s for noise.
    call.say(&unbroken_speech(ms(3_500))).await;
    assert_eq!(others.seen().llm_requests[asked].messages().last(), Some(&("user", QUESTION)));
    assert!(call.all_heard().audible() > Duration::ZERO);
    assert_no_complaints(&recogniser);
}
