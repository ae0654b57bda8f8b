//! The clients of the hosted recognisers and voices, each against a WebSocket on loopback that the input scripts.

use std::time::Duration;

use antiphon_audio::{FRAME, Frame, SampleRate};
use antiphon_providers::{
    AssemblyAi, ChatRequest, Deepgram, DeepgramFlux, Endpoint, HostedTts, Job, LlmEvent, LlmSession, Message,
    OpenAiRealtime, RealtimeCall, Role, Stt, SttEvent, SttInput, SttStream, Tts, TtsEvent, TtsSession, Urgency,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio_tungstenite::{WebSocketStream, accept_async, tungstenite};

/// Every vendor offers it, so no time goes on resampling.
const RATE: SampleRate = SampleRate::SUPER_WIDE;
/// What the caller says for each `audio`.
const FRAMES: u32 = 10;
/// Enough for a command to pass through every task between the call and the socket.
const YIELDS: usize = 4;

/// A vendor's name, and then on each line something that the call does or a message from the vendor, in which `$ID`
/// stands for the context that we last named. Returns whether any words or sound reached the call.
pub fn converse(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    // No task outlives its input, so none can connect again once the listener is gone.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let (mut lines, listener) = (text.lines(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = Some(format!("ws://{}", listener.local_addr().unwrap()));
        let Some(mut call) = lines.next().and_then(|name| Call::open(name, Endpoint { url, ..Endpoint::default() }))
        else {
            return false;
        };
        let Some(mut vendor) = Vendor::accept(&listener).await else { return false };
        for line in lines {
            let message = call.act(line).is_none().then_some(line);
            let is_open = vendor.exchange(message).await.is_some();
            call.check();
            if !is_open {
                break;
            }
        }
        call.has_output
    })
}

struct Vendor {
    socket: WebSocketStream<TcpStream>,
    context: String,
}

impl Vendor {
    async fn accept(listener: &TcpListener) -> Option<Self> {
        let (stream, _) = listener.accept().await.unwrap();
        // A connection for every input would otherwise use up the machine's ports.
        stream.set_zero_linger().unwrap();
        stream.set_nodelay(true).unwrap();
        Some(Self { socket: accept_async(stream).await.ok()?, context: String::new() })
    }

    /// Sends a line, and then a ping, whose answer shows that the client has dealt with it. `None` if it has left.
    async fn exchange(&mut self, line: Option<&str>) -> Option<()> {
        if let Some(line) = line.map(|line| line.replace("$ID", &self.context)) {
            let message = if line.starts_with('{') { line.into() } else { line.into_bytes().into() };
            self.socket.send(message).await.ok()?;
        }
        for _ in 0..YIELDS {
            tokio::task::yield_now().await;
        }
        self.socket.send(tungstenite::Message::Ping(Default::default())).await.ok()?;
        loop {
            match self.socket.next().await?.ok()? {
                tungstenite::Message::Pong(_) => return Some(()),
                tungstenite::Message::Text(request) if request.contains("context_id") => {
                    let request: Value = serde_json::from_str(&request).unwrap();
                    request["context_id"].as_str().into_iter().for_each(|id| self.context = id.into());
                }
                _ => {}
            }
        }
    }
}

#[derive(Default)]
struct Call {
    ear: Option<SttStream>,
    heard: Duration,
    settled: Duration,
    voice: Option<Box<dyn TtsSession>>,
    phrases: Option<Sender<String>>,
    voiced: Option<Receiver<TtsEvent>>,
    phrases_open: usize,
    model: Option<RealtimeCall>,
    reply: Option<Receiver<LlmEvent>>,
    has_output: bool,
}

impl Call {
    fn open(vendor: &str, endpoint: Endpoint) -> Option<Self> {
        let ear = |stt: &dyn Stt| Self { ear: Some(stt.listen(RATE)), ..Self::default() };
        let voice = |tts: &dyn Tts| Self { voice: Some(tts.session(RATE)), ..Self::default() };
        Some(match vendor {
            "assemblyai" => ear(&AssemblyAi::new(endpoint).unwrap()),
            "flux" => ear(&DeepgramFlux::new(endpoint).unwrap()),
            "nova" => ear(&Deepgram::new(endpoint).unwrap()),
            "aura" => voice(&HostedTts::aura(endpoint).unwrap()),
            "cartesia" => voice(&HostedTts::cartesia(endpoint).unwrap()),
            "elevenlabs" => voice(&HostedTts::elevenlabs(endpoint).unwrap()),
            "reciter" => voice(&OpenAiRealtime::new(endpoint).unwrap()),
            "realtime" => {
                let model = OpenAiRealtime::new(endpoint).unwrap().call(RATE, Some(RATE));
                Self { ear: Some(model.listen()), model: Some(model), ..Self::default() }
            }
            _ => return None,
        })
    }

    /// `None` if the line is not something that this call can do.
    fn act(&mut self, line: &str) -> Option<()> {
        let job = || Job::new(Urgency::Partial, None);
        let request = || ChatRequest { messages: vec![Message::new(Role::User, "Hello")], ..ChatRequest::default() };
        match line {
            "began" => self.tell(SttInput::SpeechBegan(self.heard))?,
            "audio" => {
                (0..FRAMES).try_for_each(|_| self.tell(SttInput::Audio(Frame::silence(RATE))))?;
                self.heard += FRAME * FRAMES;
            }
            "paused" => self.tell(SttInput::Finalize)?,
            "settled" => {
                self.tell(SttInput::Settled(self.heard))?;
                self.settled = self.heard;
            }
            "speak" => {
                let utterance = self.voice.as_ref()?.speak(job());
                (self.phrases, self.voiced, self.phrases_open) = (Some(utterance.phrases), Some(utterance.events), 0);
            }
            "phrase" => {
                self.phrases.as_ref()?.try_send("Hi, señor.".into()).ok()?;
                self.phrases_open += 1;
            }
            "end" => self.phrases = None,
            "expect" => self.model.as_ref()?.expect(Some(request())),
            "ask" => self.reply = Some(self.model.as_ref()?.reply(request(), job())),
            "cut" => self.model.as_ref()?.cut("b".into(), FRAME),
            _ => return None,
        }
        Some(())
    }

    fn tell(&self, input: SttInput) -> Option<()> {
        self.ear.as_ref()?.input.try_send(input).ok()
    }

    /// Holds what has come to the promises of the stages' traits.
    fn check(&mut self) {
        for event in drain(self.ear.as_mut().map(|ear| &mut ear.events)) {
            if let SttEvent::Transcript(transcript) = event {
                assert!(self.settled <= transcript.start && transcript.start <= transcript.end, "{transcript:?}");
                self.has_output |= !transcript.text.is_empty();
            }
        }
        for event in drain(self.voiced.as_mut()) {
            assert!(self.phrases_open > 0 || matches!(event, TtsEvent::Failed(_)), "{event:?} is of no phrase");
            self.phrases_open -= usize::from(matches!(event, TtsEvent::PhraseDone));
            self.has_output |= matches!(event, TtsEvent::Audio(_));
        }
        self.has_output |= drain(self.reply.as_mut()).filter(|event| matches!(event, LlmEvent::Text(_))).count() > 0;
    }
}

fn drain<T>(mut events: Option<&mut Receiver<T>>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || events.as_mut()?.try_recv().ok())
}
