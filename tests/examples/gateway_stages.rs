//! Times each stage of the gateway against its ceiling, with a history of 50 turns and every stage switched on.
//!
//! The router, the cache, the model of names and the LLM client are the real ones. The LLM is a mock on loopback.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_dialog::{Caller, Input, Link, Lookup, Options, Responder, Source, ToolRun};
use antiphon_gateway::{Gateway, GatewayStage, Session, Stamp, Stamps};
use antiphon_local::Models;
use antiphon_providers::{ChatRequest, HostedLlm, Job, Llm, LlmEvent, Message, Role, Urgency};
use antiphon_tests::mocks::{Script, Vendors};
use tokio::sync::mpsc;

const HISTORY_TURNS: usize = 50;
const CALLS: usize = 10;
const TURNS_A_CALL: usize = 50;
const CACHED_ANSWERS: usize = 1_000;
/// From the last partial to the final transcript: the `pause`, and a quick recogniser.
const LEAD: Duration = Duration::from_millis(100);

const AGENT: &str = r#"
name = "bikes"
prompt = "You answer the phone for a bicycle shop. Be brief, and read details back before you use them."
cache.learn = true
answers.hours = { examples = ["what are your hours", "when do you close"], say = "From nine to six." }
answers.parking = { examples = ["where can I park", "is there a car park"], say = "Behind the shop." }
llm = { provider = "openai", url = "${LLM_URL}", key = "${OPENAI_API_KEY}" }

[gateway]
redact = true
quota = { requests_per_minute = 1000000, tokens_per_minute = 1000000000 }
small = { provider = "openai", url = "${LLM_URL}", key = "${OPENAI_API_KEY}", model = "small" }
"#;
const FIRST_NAMES: &str = "Marisol Kwame Priya Tobias Agnes Felix Noor Henrik Yuki Dmitri Leila Owen";
const LAST_NAMES: &str = "Quintero Boateng Raman Wren Dupont Oyelaran Haddad Larsen Tanaka Volkov Farah Pryce";
const SERVICES: &str = "paint polish rent deliver weigh insure engrave store wrap recycle";
const KINDS: &str = "red steel wooden antique folding electric used heavy tiny foreign plastic racing";
const THINGS: &str = "saddles helmets lamps trailers baskets pumps locks pedals bells chains tents skates";
const DIGITS: &str = "zero one two three four five six seven eight nine";

fn pick(words: &str) -> &str {
    fastrand::choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default()
}

/// A fictional caller's turn, which is seldom the same twice.
fn caller_turn() -> String {
    let (name, goods) =
        (format!("{} {}", pick(FIRST_NAMES), pick(LAST_NAMES)), format!("{} {}", pick(KINDS), pick(THINGS)));
    match fastrand::u8(..5) {
        // The cache searches only for a question that is about nobody.
        3 => format!("Do you {} {goods} or {}?", pick(SERVICES), pick(THINGS)),
        0 => format!("This is {name} calling about the {goods}."),
        1 => format!("You can reach {name} on {}.", [(); 10].map(|()| pick(DIGITS)).join(" ")),
        2 => format!(
            "The {goods} are for {name}, who was born on March {}, {}.",
            fastrand::u8(1..29),
            fastrand::u16(1950..2015)
        ),
        _ => format!(
            "I ordered some {goods} last week, and I wondered whether you could {} them before Friday.",
            pick(SERVICES)
        ),
    }
}

fn agent_turn() -> String {
    format!(
        "Thank you, {}. We can {} the {} {} this week. What else?",
        pick(FIRST_NAMES),
        pick(SERVICES),
        pick(KINDS),
        pick(THINGS)
    )
}

/// Carries a reply as a call does.
struct Line<'a> {
    responder: &'a Responder,
    session: &'a Session,
    history: &'a [Message],
    stamps: Stamps,
}

#[async_trait::async_trait]
impl Link for Line<'_> {
    async fn ask(&self, system: Option<String>, request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        let request = ChatRequest { messages: self.history.to_vec(), ..request };
        let mut dispatch = self.session.admit(0, system, request, &self.stamps).expect("the quota has room");
        dispatch.fit();
        let mut reply =
            dispatch.send(Job::new(Urgency::Committed, None), self.responder.now()).await.expect("it is sent");
        let (relayed, events) = mpsc::channel(64);
        tokio::spawn(async move {
            while let Some(event) = reply.next().await {
                let _ = relayed.send(event).await;
            }
        });
        events
    }

    fn looked_up(&self, lookup: Lookup, began: Instant) {
        self.stamps.end(if lookup == Lookup::Route { GatewayStage::Router } else { GatewayStage::Cache }, began, None);
    }

    fn llm_is_embedded(&self) -> bool {
        false
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    fn traceparent(&self) -> Option<String> {
        None
    }

    fn source(&self, _: Source) {}
    async fn say(&self, _: &str) {}
    async fn write(&self, _: &str) {}
    async fn settle(&self) {}
    async fn working(&self, _: Duration) {}
    async fn ran(&self, _: ToolRun) {}
}

async fn reply(responder: &Responder, session: &Session, history: &[Message]) -> Vec<Stamp> {
    let line = Line { responder, session, history, stamps: session.stamps() };
    let state = if history.len() == 1 { responder.start(Caller::default()) } else { responder.join(Caller::default()) };
    let said = history[history.len() - 1].text.clone();
    assert!(!responder.reply(state, Input::Words(said), &line).await.failed);
    line.stamps.all()
}

/// `foreseen` says whether the last partial had the final transcript's words.
async fn measure(
    responder: &Responder,
    open: impl Fn() -> Session,
    foreseen: bool,
) -> BTreeMap<GatewayStage, Vec<Stamp>> {
    let mut stamps: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for _ in 0..CALLS {
        let exchange = |_| [Message::new(Role::User, caller_turn()), Message::new(Role::Assistant, agent_turn())];
        let (session, mut history) = (open(), (0..HISTORY_TURNS).flat_map(exchange).collect::<Vec<_>>());
        // A call has met its history one turn at a time.
        reply(responder, &session, &history[..history.len() - 1]).await;
        for _ in 0..TURNS_A_CALL {
            let said = caller_turn();
            let partial = if foreseen { said.trim_end_matches('.') } else { "" };
            session.read_ahead([&history[..], &[Message::new(Role::User, partial)]].concat());
            tokio::join!(tokio::time::timeout(LEAD, responder.foresee(partial)), tokio::time::sleep(LEAD)).0.ok();
            history.push(Message::new(Role::User, said));
            reply(responder, &session, &history)
                .await
                .into_iter()
                .for_each(|stamp| stamps.entry(stamp.stage).or_default().push(stamp));
            history.push(Message::new(Role::Assistant, agent_turn()));
            history.drain(..2);
        }
    }
    stamps
}

/// Whether it is under its ceiling.
fn row(name: &str, stamps: &[Stamp]) -> bool {
    let mut times: Vec<_> = stamps.iter().map(|stamp| stamp.took).collect();
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    let (ceiling, ms) = (stamps[0].ceiling, |time: Duration| time.as_secs_f64() * 1e3);
    let verdict = if p99 <= ceiling { "yes" } else { "NO" };
    println!("| {name} | {} | {:.3} ms | {:.3} ms | {} ms | {verdict} |", times.len(), ms(p50), ms(p99), ms(ceiling));
    p99 <= ceiling
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    fastrand::seed(1);
    let (vendors, folder, models) = (Vendors::start(Script::default()).await, tempfile::tempdir()?, Models::new());
    let (path, variables) = (folder.path().join("agent.toml"), vendors.environment());
    std::fs::write(&path, AGENT)?;
    let file = AgentFile::load_with(&path, &|name| Some(variables.iter().find(|(set, _)| *set == name)?.1.clone()))?;
    let large: [Arc<dyn Llm>; 1] = [Arc::new(HostedLlm::openai(file.llm.primary.endpoint.clone())?)];
    let small = HostedLlm::openai(file.gateway.small.as_ref().ok_or("no small model")?.choice.endpoint.clone())?;
    let gateway = Gateway::load(&file, &models, Some(Arc::new(small))).await?;
    let options = Options { embedder: Some(models.embedder(None).await?), ..Options::default() };
    let responder = Responder::new(Arc::new(file), options).await?;
    responder.warm().await?;
    let open = || gateway.session(&large, gateway.redactor());

    let session = open();
    while responder.cache_counts().is_some_and(|counts| counts.entries < CACHED_ANSWERS) {
        let question = format!("Do you {} {} {}?", pick(SERVICES), pick(KINDS), pick(THINGS));
        reply(&responder, &session, &[Message::new(Role::User, question)]).await;
    }
    vendors.update(|script| {
        script.llm.replies = vec!["Thank you, [NAME_1]. I will ring you on [PHONE_1] this week.".into()]
    });

    println!("| Stage | Runs | p50 | p99 | Ceiling | Under it |\n|---|---|---|---|---|---|");
    let mut over = 0;
    for (stage, stamps) in measure(&responder, open, true).await {
        over += usize::from(!row(&format!("`{}`", stage.name()), &stamps));
    }
    let unforeseen = measure(&responder, open, false).await;
    for stage in [GatewayStage::Router, GatewayStage::Redaction] {
        over += usize::from(!row(&format!("`{}`, with no partial", stage.name()), &unforeseen[&stage]));
    }
    println!("\nRows over their ceiling: {over}.");
    Ok(())
}
