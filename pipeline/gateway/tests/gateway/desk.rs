//! An agent's gateway, in front of models that keep what they are asked.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use antiphon_agent::AgentFile;
use antiphon_gateway::{Gateway, GatewayStage, Names, Session, Stamps};
use antiphon_local::{Entity, Models};
use antiphon_providers::{
    ChatRequest, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo, Role, ToolCall,
    Urgency,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;

pub const REDACT: &str = "gateway.redact = true";

#[derive(Clone)]
pub struct Model {
    info: ProviderInfo,
    pub asked: Arc<Mutex<Vec<ChatRequest>>>,
    pub hints: Arc<Mutex<Vec<Message>>>,
    /// The events of the replies to come. With none left, it says "Fine."
    pub replies: Arc<Mutex<VecDeque<Vec<LlmEvent>>>>,
}

impl Model {
    pub fn new(model: &str, embedded: bool) -> Self {
        let (asked, hints, replies) = Default::default();
        Self { info: ProviderInfo { name: "scripted", model: model.into(), embedded }, asked, hints, replies }
    }

    pub fn will_write(&self, tokens: &[&str]) {
        let text = tokens.iter().map(|token| LlmEvent::Text(token.to_string()));
        self.replies.lock().push_back(text.chain([finished()]).collect());
    }

    pub fn last(&self) -> ChatRequest {
        self.asked.lock().last().expect("a request").clone()
    }
}

pub fn finished() -> LlmEvent {
    LlmEvent::Finished { reason: "stop".into(), usage: None }
}

pub fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: "1".into(), name: name.into(), arguments: arguments.as_object().unwrap().clone(), echo: None }
}

#[async_trait::async_trait]
impl Provider for Model {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

impl Llm for Model {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(self.clone())
    }
}

impl LlmSession for Model {
    fn reply(&self, request: ChatRequest, _: Job) -> mpsc::Receiver<LlmEvent> {
        self.asked.lock().push(request);
        let events =
            self.replies.lock().pop_front().unwrap_or_else(|| vec![LlmEvent::Text("Fine.".into()), finished()]);
        let (sender, receiver) = mpsc::channel(events.len() + 1);
        for event in [LlmEvent::RequestWritten(Instant::now())].into_iter().chain(events) {
            sender.try_send(event).unwrap();
        }
        receiver
    }

    fn read_ahead(&self, messages: Vec<Message>) {
        self.hints.lock().extend(messages);
    }
}

/// A model of names that finds none, and keeps the sentences that it reads.
#[derive(Default)]
pub struct Blind(pub Mutex<Vec<String>>);

#[async_trait::async_trait]
impl Names for Blind {
    async fn label(&self, sentences: Vec<Vec<String>>, _: Job) -> Result<Vec<Vec<Entity>>, ProviderError> {
        self.0.lock().extend(sentences.iter().map(|words| words.join(" ")));
        Ok(sentences.iter().map(|words| vec![Entity::None; words.len()]).collect())
    }
}

pub fn file(settings: &str) -> AgentFile {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("agent.toml");
    std::fs::write(&path, format!("name = 'desk'\nprompt = 'Dr. Imelda Voss is on 555-010-9999.'\n{settings}"))
        .unwrap();
    AgentFile::load_with(&path, &|_| None).unwrap()
}

/// Speakers alternate, and the caller is last.
pub fn talk(said: &[&str]) -> ChatRequest {
    let role = |at: usize| if (said.len() - at) % 2 == 1 { Role::User } else { Role::Assistant };
    let messages = said.iter().enumerate().map(|(at, text)| Message::new(role(at), *text)).collect();
    ChatRequest { messages, ..ChatRequest::default() }
}

pub struct Desk {
    pub model: Model,
    pub session: Session,
}

/// All that came of a request.
pub struct Outcome {
    pub events: Vec<LlmEvent>,
    pub stamps: Stamps,
}

impl Outcome {
    pub fn text(&self) -> String {
        self.events
            .iter()
            .filter_map(|event| if let LlmEvent::Text(text) = event { Some(&**text) } else { None })
            .collect()
    }

    pub fn note(&self, stage: GatewayStage) -> Option<&'static str> {
        self.stamps.all().iter().find(|stamp| stamp.stage == stage)?.note
    }
}

impl Desk {
    pub fn on(gateway: &Gateway, model: Model) -> Self {
        Self { session: gateway.session(&[Arc::new(model.clone())], gateway.redactor()), model }
    }

    /// With a model of names that finds none.
    pub fn new(settings: &str) -> Self {
        Self::on(&Gateway::new(&file(settings), Some(Arc::new(Blind::default())), None), Model::new("large", false))
    }

    /// With `dslim/bert-base-NER`.
    pub async fn real(settings: &str) -> Self {
        static MODELS: LazyLock<Models> = LazyLock::new(Models::new);
        Self::on(&Gateway::load(&file(settings), &MODELS, None).await.unwrap(), Model::new("large", false))
    }

    /// It is 2 March 2026.
    pub async fn ask(&self, system: Option<&str>, request: ChatRequest) -> Outcome {
        let (stamps, mut events) = (self.session.stamps(), Vec::new());
        if let Ok(mut dispatch) = self.session.admit(0, system.map(String::from), request, &stamps) {
            dispatch.fit();
            match dispatch.send(Job::new(Urgency::Committed, None), jiff::civil::date(2026, 3, 2).at(9, 0, 0, 0)).await
            {
                Ok(mut reply) => {
                    while let Some(event) = reply.next().await {
                        events.push(event);
                    }
                }
                Err(error) => events.push(LlmEvent::Failed(error)),
            }
        }
        Outcome { events, stamps }
    }

    /// The caller's last words as the model gets them.
    pub async fn sent(&self, said: &[&str]) -> String {
        self.ask(None, talk(said)).await;
        self.model.last().messages.pop().unwrap().text
    }

    /// What a tool is given for this argument.
    pub async fn given(&self, argument: &str) -> Option<Value> {
        let called = LlmEvent::ToolCall(call("note", serde_json::json!({"it": argument})));
        self.model.replies.lock().push_back(vec![LlmEvent::ToolCallBegun, called, finished()]);
        let events = self.ask(None, talk(&["Yes."])).await.events;
        events.iter().find_map(|event| {
            if let LlmEvent::ToolCall(call) = event { Some(call.arguments["it"].clone()) } else { None }
        })
    }
}
