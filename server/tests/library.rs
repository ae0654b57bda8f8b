//! The library as a program sees it, with the example's provider and tool and some that misbehave.

#[path = "../examples/rust_shop/parts.rs"]
mod parts;

use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use antiphon::provider::{
    Endpoint, Job, Provider, ProviderError, ProviderInfo, Stt, SttEvent, SttInput, SttStream, Transcript, Tts,
    TtsEvent, TtsSession, Utterance, async_trait,
};
use antiphon::{Agent, Call, Extensions, SampleRate, ToolFailure, ToolRun};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/rust_shop/agent.toml");
const SPEECH: &str = "[stt]\nprovider = 'parrot'\nmodel = 'Do you have a helmet?'\n[tts]\nprovider = 'parrot'\n";
/// A minute of frames.
const PATIENCE: usize = 3_000;

/// Hears its `model` in any speech, and hums each phrase.
struct Parrot(ProviderInfo);

impl Parrot {
    fn new(settings: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self(ProviderInfo { name: "parrot", model: settings.model.unwrap_or_default(), embedded: false }))
    }
}

#[async_trait]
impl Provider for Parrot {
    fn info(&self) -> &ProviderInfo {
        &self.0
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

impl Stt for Parrot {
    fn listen(&self, _: SampleRate) -> SttStream {
        let ((input, mut inputs), (heard, events)) = (mpsc::channel(SttStream::INPUT_QUEUE), mpsc::channel(8));
        let (text, mut start, mut end) = (self.0.model.clone(), Duration::ZERO, Duration::ZERO);
        tokio::spawn(async move {
            while let Some(input) = inputs.recv().await {
                match input {
                    SttInput::Audio(frame) => end += frame.duration(),
                    SttInput::Settled(position) => start = position,
                    SttInput::Finalize => {
                        let transcript = Transcript { text: text.clone(), start, end, is_final: true };
                        let _ = heard.send(SttEvent::Transcript(transcript)).await;
                    }
                    _ => {}
                }
            }
        });
        SttStream { input, events }
    }
}

struct Humming(SampleRate);

impl Tts for Parrot {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        Box::new(Humming(rate))
    }
}

impl TtsSession for Humming {
    fn speak(&self, _: Job) -> Utterance {
        let ((phrases, mut waiting), (voiced, events)) = (mpsc::channel(Utterance::PHRASE_QUEUE), mpsc::channel(8));
        let hum: Vec<_> = (0..self.0.hz() / 5).map(|at| ((at as f32 / 4.0).sin() * 8_000.0) as i16).collect();
        tokio::spawn(async move {
            while waiting.recv().await.is_some() {
                let _ = voiced.send(TtsEvent::Audio(hum.clone())).await;
                let _ = voiced.send(TtsEvent::PhraseDone).await;
            }
        });
        Utterance { phrases, events }
    }
}

async fn misbehave(run: ToolRun) -> Result<Value, ToolFailure> {
    match run.arguments["question"].as_str().unwrap() {
        "panic" => panic!("a tool's own bug"),
        "hang" => std::future::pending().await,
        "conflict" => Err(ToolFailure::conflict("taken")),
        "error" => Err(ToolFailure::error("closed")),
        "unknown" => Err(ToolFailure::unknown("no reply")),
        _ => Ok(json!({"caller": run.caller})),
    }
}

/// The example's agent on the parrot, after `change`.
async fn shop(folder: &Path, change: impl Fn(String) -> String) -> Result<Agent, antiphon::Error> {
    static INSTALL: Once = Once::new();
    let extensions = parts::extensions().stt("parrot", Parrot::new).tts("parrot", Parrot::new);
    INSTALL.call_once(|| extensions.tool("misbehave", misbehave).install().unwrap());
    let (file, example) = (folder.join("agent.toml"), std::fs::read_to_string(EXAMPLE).unwrap());
    std::fs::write(&file, change(format!("acknowledgements = []\n{example}{SPEECH}[idle]\nafter = '1h'\n"))).unwrap();
    Agent::load(file, folder).await
}

/// Waits in silence for the turn of this number, the greeting being 0. It must be heard.
async fn listen(call: &mut Call, number: usize) -> Value {
    let mut loudest = 0;
    for _ in 0..PATIENCE {
        loudest = call.exchange(&[]).await.unwrap().unwrap().into_iter().fold(loudest, i16::max);
        let turn = call.record()["turns"][number].clone();
        if turn["finished"] == true {
            assert!(loudest > 4_000, "{turn}");
            return turn;
        }
    }
    panic!("no turn {number}: {:#}", call.record());
}

#[tokio::test]
async fn speech_goes_through_added_providers_and_an_added_tool() {
    let folder = tempfile::tempdir().unwrap();
    let agent = shop(folder.path(), |file| file).await.unwrap();
    let mut call = agent.call("+15555550100", SampleRate::NARROW).unwrap();
    listen(&mut call, 0).await;
    let sounds = std::env::var("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let speech = hound::WavReader::open(format!("{sounds}/digits/9.wav")).unwrap().into_samples();
    for frame in speech.collect::<Result<Vec<i16>, _>>().unwrap().chunks(160) {
        call.exchange(frame).await.unwrap();
    }
    let turn = listen(&mut call, 1).await;
    assert_eq!([&turn["caller_text"], &turn["agent_text"]], ["Do you have a helmet?", "We have 4 helmets."], "{turn}");

    call.type_in("And a pump?");
    assert_eq!(listen(&mut call, 2).await["agent_text"], "We are out of pumps.");
    assert!(call.exchange(&[0; 161]).await.unwrap_err().to_string().contains("160 samples"));
    assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
}

#[tokio::test]
async fn a_tool_that_fails_hangs_or_panics_ends_in_its_result_and_the_call_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let writing =
        |file: String| file.replace("\"count_shelf\"", "'misbehave'").replace("writes = false", "timeout = '3s'");
    let agent = shop(folder.path(), writing).await.unwrap();
    let mut call = agent.call("+15555550100", SampleRate::WIDE).unwrap();
    listen(&mut call, 0).await;
    let faults = ["panic", "hang", "unknown", "conflict", "error", "none"];
    let results = ["unknown", "unknown", "unknown", "conflict", "error", "ok"];
    for (number, (fault, result)) in faults.into_iter().zip(results).enumerate() {
        call.type_in(fault);
        let turn = listen(&mut call, number + 1).await;
        assert_eq!(turn["tools"][0]["result"], result, "{fault}: {turn:#}");
    }
}

#[tokio::test]
async fn a_name_that_was_not_added_is_refused_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    for (name, misspelt) in [("\"clerk\"", "'clerc'"), ("\"count_shelf\"", "'count_shelves'")] {
        let error = shop(folder.path(), |file| file.replace(name, misspelt)).await.err().unwrap().to_string();
        let suggestion = format!("did you mean `{}`", name.trim_matches('"'));
        assert!(error.contains("agent.toml:") && error.contains(&suggestion), "{error}");
    }
    assert!(Extensions::new().install().unwrap_err().contains("already"));
    assert!(Extensions::new().stt("local", Parrot::new).install().unwrap_err().contains("embedded"));
}
