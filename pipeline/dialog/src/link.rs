//! What a reply needs from the call that carries it.

use std::time::{Duration, Instant};

use antiphon_providers::{ChatRequest, LlmEvent};
use tokio::sync::mpsc;

/// How long the store may take over a message.
pub(crate) const STORING: Duration = Duration::from_secs(10);

/// What a reply answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// What the caller said or typed.
    Words(String),
    /// The keys that they pressed.
    Keys(String),
    /// The transfer that the last reply asked for did not go through.
    TransferFailed,
    /// The call has begun, and the agent speaks first.
    Opening,
    /// An answering machine has beeped.
    Machine,
}

/// What made a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A key or a rule.
    Rule,
    /// A flow's step.
    Flow,
    /// A stored or learned answer.
    Cache,
    /// The language model.
    Llm,
    /// An apology, or asking again.
    Fallback,
}

/// What the call does once a reply has been played to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// It ends.
    HangUp,
    /// It is transferred to this SIP or `tel:` URI, which comes from the agent file.
    Transfer(String),
}

/// One run of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolRun {
    /// Its name in the agent file.
    pub name: String,
    /// What it was given.
    pub arguments: serde_json::Value,
    /// `ok`, or the branch that it took.
    pub result: String,
    /// What it came back with.
    pub outcome: antiphon_tools::Outcome,
    /// It may have changed something.
    pub writes: bool,
    /// When it began.
    pub began: Instant,
    /// How long it took.
    pub took: Duration,
}

/// A message for the staff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The number to call back.
    pub call_back: Option<String>,
    /// That number was read back, and the caller said yes.
    pub confirmed: bool,
    /// Who left it.
    pub name: Option<String>,
    /// What it says.
    pub text: String,
    /// It should not wait.
    pub urgent: bool,
    /// [`Message::FROM_CALLER`] or [`Message::UNKNOWN_WRITE`].
    pub kind: &'static str,
}

impl Message {
    /// A flow took it.
    pub const FROM_CALLER: &'static str = "caller";
    /// A write may or may not have happened, and somebody must look.
    pub const UNKNOWN_WRITE: &'static str = "unknown_write";
}

/// A search for an answer that needs no language model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Among the file's rules, flows and answers.
    Route,
    /// Among the answers that were learned.
    Cache {
        /// One was found.
        hit: bool,
    },
}

/// The call's side of one attempt at a reply.
///
/// An attempt is speculative: its future may be dropped at any await until [`Link::settle`] has returned.
#[async_trait::async_trait]
pub trait Link: Send + Sync {
    /// Says what makes the reply. It comes before the first words, and a later one replaces it.
    fn source(&self, source: Source);

    /// Says in which language the reply is, and how its names are said. Plain English may go without.
    async fn speak_with(&self, _diction: &antiphon_understand::Diction) {}

    /// Adds whole sentences, which are voiced at once. Each is looked up among the stored phrases.
    async fn say(&self, sentences: &str);

    /// Adds a language model's token.
    async fn write(&self, token: &str);

    /// Starts a request to this attempt's language model. `messages` follow the conversation so far, and `system`
    /// follows the agent's prompt. The link fills in the rest.
    async fn ask(&self, system: Option<String>, request: ChatRequest) -> mpsc::Receiver<LlmEvent>;

    /// This attempt's language model is the embedded one, which gets no tools.
    fn llm_is_embedded(&self) -> bool;

    /// Says that a search has just ended.
    fn looked_up(&self, _lookup: Lookup, _began: Instant) {}

    /// Resolves when the `dispatch` ceiling asks for optional steps to be skipped.
    async fn hurried(&self);

    /// Waits until the caller's words can no longer change. It comes before any tool that writes. From then on the
    /// attempt runs to its end, and its state is adopted whether or not its words are heard.
    async fn settle(&self);

    /// Says that a tool is starting, and may take this long.
    async fn working(&self, at_most: Duration);

    /// Reports a tool's run.
    async fn ran(&self, run: ToolRun);

    /// Stores a message, and says whether it would now survive a crash. It comes only after [`Link::settle`].
    async fn keep_message(&self, _message: Message) -> bool {
        false
    }

    /// The W3C trace context to send to tools.
    fn traceparent(&self) -> Option<String>;
}
