//! `antiphon chat`: an agent, typed.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use antiphon_agent::AgentFile;
use antiphon_runtime::{CallRecord, Models, TurnRecord, TypedAgent, TypedCall, TypedCaller, TypedOptions};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::failure::Failure;
use crate::store::{Location, Store};
use crate::telemetry::Telemetry;

/// In bytes: several minutes of speech.
const LONGEST_LINE: u64 = 8_000;

#[derive(clap::Args)]
pub struct Args {
    /// The agent's file. Each line of input is a turn; `/press 123#` presses keys.
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// Print the greeting, then each reply, as a line of JSON.
    #[arg(long)]
    json: bool,
    /// The folder for call records, messages and agents' databases.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    store: Location,
    /// The caller's number.
    #[arg(long, value_name = "NUMBER", default_value = "")]
    from: String,
    /// Fix the clock, in the agent's time zone, as in 2019-03-01T09:00.
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::civil::DateTime>,
    /// Give the call a variable of the agent's `[vars]`. It may be repeated.
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    var: Vec<(String, String)>,
    /// Be called by the agent, and answer with "Hello?".
    #[arg(long)]
    out: bool,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let _logs = Telemetry::logs_only();
    let file = AgentFile::load(&args.agent)?;
    if let Some((name, _)) = args.var.iter().find(|(name, _)| !file.script.vars.contains_key(name)) {
        return Err(Failure::Usage(format!("--var names {name:?}, which is not among the agent's [vars]")));
    }
    let store = args.store.open(&args.data)?;
    let options = TypedOptions { data: args.data.clone(), now: args.now, stand_in: None };
    let agent = TypedAgent::load(file, &Models::new(), options).await?;
    let caller = TypedCaller {
        number: args.from,
        variables: args.var.into_iter().collect(),
        is_out: args.out,
        messages_to: Some(Arc::new(store.inbox(|_| Vec::new(), || ()))),
        ..TypedCaller::default()
    };
    let mut chat = Chat { agent, caller, call: None, store };
    let result = converse(&mut chat, args.json).await;
    chat.hang_up().await;
    chat.store.close();
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string().into()),
        _ => Ok(()),
    }
}

/// One call after another: a line that follows a goodbye begins the next.
struct Chat {
    agent: TypedAgent,
    caller: TypedCaller,
    call: Option<TypedCall>,
    store: Store,
}

impl Chat {
    async fn dial(&mut self) -> Option<TurnRecord> {
        self.hang_up().await;
        self.call.insert(self.agent.call_as(self.caller.clone())).greeting().await
    }

    async fn reply(&mut self, message: &str) -> Option<TurnRecord> {
        let call = self.call.as_mut()?;
        let is_keys = |keys: &&str| !keys.is_empty() && keys.chars().all(|key| "0123456789*#".contains(key));
        let reply = match message.strip_prefix("/press").map(str::trim).filter(is_keys) {
            Some(keys) => call.press(keys).await?,
            None => call.say(message).await?,
        };
        if reply.then.is_some() && call.next().await.is_none() {
            self.hang_up().await;
        }
        // A message leads to its call, so that must be there even if this process is killed.
        if let Some(mut record) = self.call.as_ref().map(TypedCall::record).filter(|call| !call.messages.is_empty()) {
            record.end(jiff::Timestamp::now(), "server_lost");
            self.keep(record).await;
        }
        Some(reply)
    }

    async fn hang_up(&mut self) {
        if let Some(call) = self.call.take()
            && let Some(record) = call.hang_up().await
        {
            self.keep(record).await;
        }
    }

    async fn keep(&self, record: CallRecord) {
        self.store.hold(Arc::new(self.agent.for_the_store(record).await.into()));
    }
}

async fn converse(chat: &mut Chat, as_json: bool) -> io::Result<()> {
    print(&chat.dial().await.unwrap_or_else(no_reply), as_json)?;
    let mut input = BufReader::new(tokio::io::stdin());
    loop {
        if !as_json && io::stdin().is_terminal() {
            if chat.call.is_none() {
                eprintln!("The agent has ended the call.");
                return Ok(());
            }
            eprint!("> ");
        }
        let mut line = Vec::new();
        match (&mut input).take(LONGEST_LINE + 1).read_until(b'\n', &mut line).await? as u64 {
            0 => return Ok(()),
            1..=LONGEST_LINE => {}
            _ => return Err(io::Error::other(format!("a line is longer than {LONGEST_LINE} bytes"))),
        }
        let line = String::from_utf8_lossy(&line);
        let message = line.trim_start_matches('\u{feff}').trim();
        // Programs count on one line out for each line in, blank or not.
        let mut reply = if message.is_empty() { Some(no_reply()) } else { chat.reply(message).await };
        if reply.is_none() {
            chat.dial().await;
            reply = chat.reply(message).await;
        }
        print(&reply.unwrap_or_else(no_reply), as_json)?;
    }
}

fn no_reply() -> TurnRecord {
    let mut turn = TurnRecord::default();
    turn.source = "prompt".to_owned();
    turn
}

fn print(turn: &TurnRecord, as_json: bool) -> io::Result<()> {
    if as_json {
        let tools: Vec<_> = turn.tools.iter().map(|tool| &tool.name).collect();
        let TurnRecord { agent_text, source, step, outcome, then, .. } = turn;
        let line = json!({
            "agent_text": agent_text, "source": source, "tools": tools, "step": step, "outcome": outcome, "then": then,
        });
        writeln!(io::stdout(), "{line}")
    } else if turn.agent_text.is_empty() {
        Ok(())
    } else {
        writeln!(io::stdout(), "{}", turn.agent_text)
    }
}
