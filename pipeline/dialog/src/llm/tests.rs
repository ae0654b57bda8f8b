//! The tool loop against a scripted model and a real database.

use std::collections::VecDeque;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_providers::{FailureKind, ProviderError};
use antiphon_tools::Context;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Notify, mpsc};

use super::*;
use crate::link::ToolRun;

const SCHEMA: &str = "
    CREATE TABLE loans (member INTEGER, title TEXT);
    INSERT INTO loans VALUES (1, 'Emma'), (2, 'Dracula');
    CREATE TABLE holds (title TEXT);";

const AGENT: &str = r#"
name = "library"
database.schema = "schema.sql"
tools.holds.sql = "SELECT title FROM holds"
tools.broken.sql = "SELECT json('/srv/secret')"
tools.hold = { description = "Holds a book", arguments.title = "string", sql = "INSERT INTO holds VALUES (:title)" }
tools.forgive = { flows_only = true, arguments.who = "integer", sql = "DELETE FROM loans WHERE member = :who RETURNING title" }
tools.loans = { arguments.member = "integer", sql = "SELECT title FROM loans WHERE member = :member" }
"#;

/// A model that gives its replies in order: words, `@tool {arguments}` for a call, and `!` where it breaks off.
#[derive(Default)]
struct Model {
    replies: Mutex<VecDeque<Vec<&'static str>>>,
    asked: Mutex<Vec<(String, ChatRequest)>>,
    said: Mutex<String>,
    ran: Mutex<Vec<String>>,
    embedded: bool,
    /// The caller goes on talking, and this is told when a write is left waiting.
    unsettled: Option<Notify>,
}

impl Model {
    fn new(replies: &[&[&'static str]]) -> Self {
        Self { replies: Mutex::new(replies.iter().map(|reply| reply.to_vec()).collect()), ..Self::default() }
    }

    /// What it was told of each call, by its last request.
    fn results(&self) -> Vec<Value> {
        let asked = self.asked.lock();
        let calls = asked.last().unwrap().1.rounds.iter().flat_map(|round| &round.calls);
        calls.map(|(_, result)| serde_json::from_str(result).unwrap()).collect()
    }

    fn offered(&self) -> Vec<String> {
        self.asked.lock()[0].1.tools.iter().map(|tool| tool.name.clone()).collect()
    }

    fn system(&self) -> String {
        self.asked.lock()[0].0.clone()
    }
}

#[async_trait::async_trait]
impl Link for Model {
    fn source(&self, _: Source) {}

    async fn say(&self, sentences: &str) {
        self.write(sentences).await;
    }

    async fn write(&self, token: &str) {
        self.said.lock().push_str(token);
    }

    async fn ask(&self, system: Option<String>, request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        self.asked.lock().push((system.unwrap_or_default(), request));
        let reply = self.replies.lock().pop_front().expect("it was asked too often");
        let events = reply.into_iter().map(|part| match part.strip_prefix('@').and_then(|call| call.split_once(' ')) {
            Some((name, arguments)) => {
                let arguments = serde_json::from_str(arguments).unwrap();
                LlmEvent::ToolCall(ToolCall { id: name.into(), name: name.into(), arguments, echo: None })
            }
            None if part == "!" => LlmEvent::Failed(ProviderError::new("openai", FailureKind::Unavailable, "dropped")),
            None => LlmEvent::Text(part.into()),
        });
        let (sender, receiver) = mpsc::channel(16);
        let finished = LlmEvent::Finished { reason: "stop".into(), usage: None };
        events.chain([finished]).for_each(|event| sender.try_send(event).unwrap());
        receiver
    }

    fn llm_is_embedded(&self) -> bool {
        self.embedded
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    async fn settle(&self) {
        if let Some(waiting) = &self.unsettled {
            waiting.notify_one();
            std::future::pending().await
        }
    }

    async fn working(&self, _: Duration) {}

    async fn ran(&self, run: ToolRun) {
        self.ran.lock().push(run.name);
    }

    fn traceparent(&self) -> Option<String> {
        None
    }
}

/// One call to a library's agent.
struct Library {
    toolbox: Toolbox,
    scene: Scene,
    exchanges: Exchanges,
    /// Whom a flow has identified.
    member: Option<Value>,
    _folder: TempDir,
}

impl Library {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("schema.sql"), SCHEMA).unwrap();
        std::fs::write(folder.path().join("agent.toml"), AGENT).unwrap();
        let mut tools = AgentFile::load(&folder.path().join("agent.toml")).unwrap().tools;
        tools.tools.iter_mut().for_each(|tool| tool.timeout = Duration::from_secs(60));
        tools.tools.last_mut().unwrap().arguments[0].bind = Some("{{member.id}}".into());
        let toolbox = Toolbox::new(tools, folder.path(), "library", None).unwrap();
        let scene =
            Scene { call_id: "1".into(), now: jiff::civil::date(2031, 5, 6).at(9, 0, 0, 0), ..Scene::default() };
        Self { toolbox, scene, exchanges: Exchanges::default(), member: None, _folder: folder }
    }

    async fn reply(&mut self, model: &Model) -> Ending {
        let offer = Offer {
            system: None,
            bound: &|binding| self.member.clone().filter(|_| binding == "{{member.id}}"),
            flows: vec![("renew".into(), "Renews a loan".into())],
            step: Some("The day, as a date.".into()),
            transfers: vec![("desk".into(), "A librarian".into())],
            hang_up: true,
        };
        reply(&self.toolbox, model, &self.scene, &mut self.exchanges, offer).await
    }

    async fn holds(&self) -> usize {
        self.toolbox.run("holds", Row::new(), &Context::default()).await.rows.len()
    }
}

const HOLD: &str = r#"@hold {"title": "Emma"}"#;

#[tokio::test]
async fn a_tools_result_goes_back_to_the_model_and_both_of_its_replies_are_said() {
    let (mut library, model) = (Library::new(), Model::new(&[&["One", " moment.", HOLD, "@holds {}"], &["Done."]]));
    assert_eq!(library.reply(&model).await, Ending::Spoke);
    assert_eq!(*model.said.lock(), "One moment. Done.");
    assert_eq!(model.results(), [json!({"result": "ok"}), json!({"result": "ok", "rows": [{"title": "Emma"}]})]);
    assert!(model.system().contains("Tuesday 2031-05-06, 09:00"));
}

#[tokio::test]
async fn r1_an_attempt_that_loses_has_read_but_never_written() {
    let mut library = Library::new();
    let model = Model { unsettled: Some(Notify::new()), ..Model::new(&[&["@holds {}", HOLD]]) };
    tokio::select! {
        ending = library.reply(&model) => panic!("it did not wait: {ending:?}"),
        () = model.unsettled.as_ref().unwrap().notified() => {}
    }
    assert_eq!(*model.ran.lock(), ["holds"]);
    assert_eq!(library.holds().await, 0);
}

#[tokio::test]
async fn r2_r3_a_write_whose_reply_was_cut_off_is_known_and_is_not_made_twice() {
    let mut library = Library::new();
    assert_eq!(library.reply(&Model::new(&[&[HOLD], &["!"]])).await, Ending::Failed);

    let again = Model::new(&[&[HOLD], &["It is on hold."]]);
    assert_eq!(library.reply(&again).await, Ending::Spoke);
    assert!(again.system().contains(r#"{"tool":"hold","arguments":{"title":"Emma"},"result":"ok"}"#));
    assert!(again.asked.lock()[0].1.rounds.is_empty() && again.ran.lock().is_empty());
    assert_eq!((&again.results()[0]["result"], library.holds().await), (&json!("ok"), 1));

    library.reply(&Model::new(&[&[r#"@hold {"title": "Persuasion"}"#], &["That too."]])).await;
    assert_eq!(library.holds().await, 2);
}

#[tokio::test]
async fn r9_a_reply_that_breaks_off_keeps_its_words_and_runs_no_write() {
    let (mut library, model) = (Library::new(), Model::new(&[&["I'll hold it.", HOLD, "!"]]));
    assert_eq!(library.reply(&model).await, Ending::Failed);
    assert_eq!((model.said.into_inner(), library.holds().await), ("I'll hold it.".into(), 0));
}

#[tokio::test]
async fn a_bound_argument_is_hidden_from_the_model_and_comes_only_from_the_flow() {
    let mut library = Library::new();
    let prying = || Model::new(&[&[r#"@loans {"member": 2}"#], &["Well."]]);
    let model = prying();
    library.reply(&model).await;
    assert!(model.results()[0]["result"] == "not_run" && model.ran.lock().is_empty());
    let loans = model.asked.lock()[0].1.tools.iter().find(|tool| tool.name == "loans").cloned().unwrap();
    assert_eq!(loans.parameters["properties"], json!({}));

    library.member = Some(json!(1));
    let model = prying();
    library.reply(&model).await;
    assert_eq!(model.results()[0]["rows"], json!([{"title": "Emma"}]));
}

#[tokio::test]
async fn the_model_can_neither_call_a_tool_for_flows_only_nor_see_what_it_was_given_or_found() {
    let (mut library, model) = (Library::new(), Model::new(&[&[r#"@forgive {"who": 1}"#], &["Sorry."]]));
    let Library { toolbox, scene, exchanges, .. } = &mut library;
    let who = Row::from_iter([("who".into(), json!(2))]);
    assert_eq!(run_tool(toolbox, &model, scene, exchanges, "forgive", who).await.rows[0]["title"], "Dracula");

    library.reply(&model).await;
    assert!(!model.offered().contains(&"forgive".into()));
    assert_eq!(model.results(), [json!({"result": "not_run", "why": "There is no such tool."})]);
    assert!(model.system().ends_with("\n{\"tool\":\"forgive\",\"result\":\"ok\"}"), "{}", model.system());
    assert_eq!(*model.ran.lock(), ["forgive"]);
}

#[tokio::test]
async fn the_embedded_model_gets_no_tools() {
    let (mut library, model) = (Library::new(), Model { embedded: true, ..Model::new(&[&["Hello.", HOLD]]) });
    assert_eq!(library.reply(&model).await, Ending::Spoke);
    assert_eq!((model.offered(), library.holds().await), (vec![], 0));
}

#[tokio::test]
async fn wrong_calls_are_explained_to_the_model_and_our_own_errors_are_not() {
    let calls = ["@hold {}", r#"@hold {"title": ["Emma"]}"#, r#"@transfer {"to": "sip:1@pbx.example"}"#, "@broken {}"];
    let (mut library, model) = (Library::new(), Model::new(&[&calls, &["Sorry."]]));
    assert_eq!(library.reply(&model).await, Ending::Spoke);
    let results = model.results();
    for (result, why) in results.iter().zip(["`title` is missing", "\"string\"", "one of the names listed"]) {
        assert!(result["result"] == "not_run" && result["why"].as_str().unwrap().contains(why), "{result}");
    }
    assert_eq!((&results[3], library.holds().await), (&json!({"result": "error"}), 0));
}

#[tokio::test]
async fn each_built_in_tool_ends_the_reply_in_its_own_way() {
    let endings: [(&[_], _); 5] = [
        (&["Goodbye.", "@hang_up {}"], Ending::HangUp { spoke: true }),
        (&[r#"@transfer {"to": "desk"}"#], Ending::Transfer { to: "desk".into(), spoke: false }),
        (&[r#"@start_flow {"name": "renew"}"#], Ending::StartFlow("renew".into())),
        (&[r#"@answer_question {"answer": " May 9 "}"#], Ending::Fill("May 9".into())),
        (&[" "], Ending::Failed),
    ];
    for (reply, ending) in endings {
        assert_eq!(Library::new().reply(&Model::new(&[reply])).await, ending);
    }
}

#[tokio::test]
async fn r5_the_call_does_not_end_before_a_tools_result_has_been_said() {
    let model = Model::new(&[&[HOLD, "@hang_up {}"], &["It is on hold. Goodbye.", "@hang_up {}"]]);
    assert_eq!(Library::new().reply(&model).await, Ending::HangUp { spoke: true });
    assert_eq!(model.results().iter().map(|result| &result["result"]).collect::<Vec<_>>(), ["ok", "not_run"]);
}

#[tokio::test]
async fn a_model_that_only_calls_tools_is_stopped() {
    let model = Model::new(&[&["@holds {}"][..]; MAX_REQUESTS + 1]);
    assert_eq!(Library::new().reply(&model).await, Ending::Failed);
    assert_eq!(model.asked.lock().len(), MAX_REQUESTS);
}
