//! A call to a bicycle shop, one reply at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_dialog::{Caller, Input, Link, Message, Options, Responder, Sequel, Source, State, ToolRun};
use antiphon_providers::{ChatRequest, LlmEvent, ToolCall};
use antiphon_tools::StandIn;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::mpsc;

const SCHEMA: &str = "CREATE TABLE customers (id INTEGER PRIMARY KEY, number TEXT, name TEXT);
    CREATE TABLE repairs (customer INTEGER, start TEXT UNIQUE, fault TEXT);
    INSERT INTO customers VALUES (1, '123456', 'Ana'), (2, '123456', 'Bruno');";

pub const HOSTED: &str = "[llm]\nprovider = 'openai'\nurl = 'http://127.0.0.1:9/v1'\nmodel = 'scripted'\n";

/// An agent of this text, which begins on line 2, or its error from the line's number on.
pub fn load(text: &str) -> Result<AgentFile, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("agent.toml"), format!("name = 'shop'\n{text}")).unwrap();
    let loaded = AgentFile::load(&folder.path().join("agent.toml"));
    loaded.map_err(|error| error.to_string().split_once("agent.toml:").unwrap().1.to_owned())
}

pub struct Shop {
    pub responder: Responder,
    folder: TempDir,
}

impl Shop {
    pub async fn open() -> Self {
        Self::with("", None).await
    }

    /// With more in its file.
    pub async fn with(more: &str, stand_in: Option<Arc<dyn StandIn>>) -> Self {
        Self::made("2019-03-01T09:00", more, stand_in).await
    }

    /// The same, at this time.
    pub async fn at(now: &str, more: &str) -> Self {
        Self::made(now, more, None).await
    }

    async fn made(now: &str, more: &str, stand_in: Option<Arc<dyn StandIn>>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("schema.sql"), SCHEMA).unwrap();
        std::fs::write(folder.path().join("shop.toml"), include_str!("shop.toml")).unwrap();
        std::fs::write(folder.path().join("agent.toml"), format!("include = 'shop.toml'\n{more}")).unwrap();
        let file = Arc::new(AgentFile::load(&folder.path().join("agent.toml")).unwrap());
        let options = Options { data: folder.path().into(), now: now.parse().ok(), stand_in, ..Options::default() };
        let responder = Responder::new(file, options).await.unwrap();
        responder.warm().await.unwrap();
        Self { responder, folder }
    }

    pub fn call(&self) -> Call<'_> {
        self.call_on_line(true)
    }

    pub fn call_on_line(&self, can_transfer: bool) -> Call<'_> {
        self.call_from(Caller { can_transfer, ..Caller::default() })
    }

    /// A call from a number, with these variables.
    pub fn call_with(&self, variables: &[(&str, &str)]) -> Call<'_> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.call_from(Caller { from: "+15555550123".into(), can_transfer: true, variables, ..Caller::default() })
    }

    pub fn call_from(&self, caller: Caller) -> Call<'_> {
        Call { shop: self, state: self.responder.start(caller), line: Line::default(), sequel: None }
    }

    /// Ana's call, with the day as its open question.
    pub async fn call_about(&self, fault: &str) -> Call<'_> {
        let mut call = self.call();
        call.press("1").await;
        call.say("123456").await;
        call.say("Ana").await;
        assert_eq!(call.say(fault).await, "Which day?");
        call
    }

    /// Each repair, as `customer start fault`.
    pub fn repairs(&self) -> Vec<String> {
        let database = rusqlite::Connection::open(self.folder.path().join("shop.db")).unwrap();
        let mut rows = database.prepare("SELECT customer || ' ' || start || ' ' || fault FROM repairs").unwrap();
        rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub fn stored_phrases(&self) -> Vec<String> {
        self.responder.stored_phrases()
    }
}

pub struct Call<'a> {
    shop: &'a Shop,
    pub state: State,
    pub line: Line,
    pub sequel: Option<Sequel>,
}

impl Call<'_> {
    pub async fn say(&mut self, words: &str) -> String {
        self.send(Input::Words(words.into())).await
    }

    pub async fn press(&mut self, keys: &str) -> String {
        self.send(Input::Keys(keys.into())).await
    }

    /// The LLM will answer its next request with a call of this tool.
    pub fn will_call(&self, name: &str, arguments: serde_json::Value) {
        let arguments = arguments.as_object().unwrap().clone();
        let call = ToolCall { id: "1".into(), name: name.into(), arguments, echo: None };
        self.line.llm.lock().push_back(LlmEvent::ToolCall(call));
    }

    /// What the LLM is told of the call when it is next asked.
    pub async fn briefing(&mut self) -> String {
        self.line.llm.lock().push_back(LlmEvent::Text("Yes.".into()));
        assert_eq!(self.say("do you sell bells").await, "Yes.");
        self.line.system.lock().clone()
    }

    pub async fn send(&mut self, input: Input) -> String {
        let reply = self.shop.responder.reply(self.state.clone(), input, &self.line).await;
        (self.state, self.sequel) = (reply.state, reply.sequel);
        std::mem::take(&mut *self.line.said.lock()).join(" ")
    }
}

#[derive(Default)]
pub struct Line {
    said: Mutex<Vec<String>>,
    pub source: Mutex<Option<Source>>,
    pub runs: Mutex<Vec<ToolRun>>,
    /// What the LLM answers, one event for each request.
    pub llm: Mutex<VecDeque<LlmEvent>>,
    pub requests: Mutex<Vec<ChatRequest>>,
    /// The caller's words never become final.
    pub unsettled: bool,
    /// What followed the agent's prompt in the last request.
    pub system: Mutex<String>,
    /// Each stored message, and what had been said of the reply by then. With `None`, the store is down.
    pub inbox: Option<Mutex<Vec<(Message, String)>>>,
}

#[async_trait::async_trait]
impl Link for Line {
    fn source(&self, source: Source) {
        *self.source.lock() = Some(source);
    }

    async fn say(&self, sentences: &str) {
        self.said.lock().push(sentences.into());
    }

    async fn write(&self, token: &str) {
        self.said.lock().push(token.into());
    }

    async fn ask(&self, system: Option<String>, request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        *self.system.lock() = system.unwrap_or_default();
        self.requests.lock().push(request);
        let (events, receiver) = mpsc::channel(2);
        let finished = LlmEvent::Finished { reason: "stop".into(), usage: None };
        self.llm.lock().pop_front().into_iter().chain([finished]).for_each(|event| events.try_send(event).unwrap());
        receiver
    }

    fn llm_is_embedded(&self) -> bool {
        false
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    async fn settle(&self) {
        if self.unsettled {
            std::future::pending().await
        }
    }

    async fn working(&self, _: Duration) {}

    async fn ran(&self, run: ToolRun) {
        self.runs.lock().push(run);
    }

    async fn keep_message(&self, message: Message) -> bool {
        self.inbox.as_ref().map(|inbox| inbox.lock().push((message, self.said.lock().join(" ")))).is_some()
    }

    fn traceparent(&self) -> Option<String> {
        None
    }
}
