//! `antiphon chat`: an agent, typed.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use antiphon_agent::AgentFile;
use antiphon_runtime::{Models, TurnRecord, TypedCall};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::failure::Failure;
use crate::store::Store;
use crate::telemetry::Telemetry;

/// In bytes: several minutes of speech.
const LONGEST_LINE: u64 = 8_000;

#[derive(clap::Args)]
pub struct Args {
    /// The agent's file.
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// Print the greeting, then each reply, as a line of JSON.
    #[arg(long)]
    json: bool,
    /// The folder for call records and agents' databases.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    /// The caller's number.
    #[arg(long, value_name = "NUMBER", default_value = "")]
    from: String,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let _logs = Telemetry::logs_only();
    let file = AgentFile::load(&args.agent)?;
    let store = Store::open(&args.data, || ())?;
    let mut call = TypedCall::start(file, &Models::new(), args.from).await?;
    let result = converse(&mut call, args.json).await;
    if let Some(record) = call.hang_up().await {
        store.hold(std::sync::Arc::new(record.into()));
    }
    store.close();
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string().into()),
        _ => Ok(()),
    }
}

async fn converse(call: &mut TypedCall, as_json: bool) -> io::Result<()> {
    print(&call.greeting().await.unwrap_or_else(no_reply), as_json)?;
    let mut input = BufReader::new(tokio::io::stdin());
    loop {
        if !as_json && io::stdin().is_terminal() {
            eprint!("> ");
        }
        let mut line = Vec::new();
        match (&mut input).take(LONGEST_LINE + 1).read_until(b'\n', &mut line).await? as u64 {
            0 => return Ok(()),
            1..=LONGEST_LINE => {}
            _ => return Err(io::Error::other(format!("a line is longer than {LONGEST_LINE} bytes"))),
        }
        let line = String::from_utf8_lossy(&line);
        // Programs count on one line out for each line in, blank or not.
        let reply = match line.trim_start_matches('\u{feff}').trim() {
            "" => Some(no_reply()),
            message => call.say(message).await,
        };
        let Some(reply) = reply else {
            eprintln!("The agent has ended the call.");
            return Ok(());
        };
        print(&reply, as_json)?;
    }
}

fn no_reply() -> TurnRecord {
    let mut turn = TurnRecord::default();
    turn.source = "prompt".to_owned();
    turn
}

fn print(turn: &TurnRecord, as_json: bool) -> io::Result<()> {
    if as_json {
        writeln!(io::stdout(), "{}", json!({"agent_text": turn.agent_text, "source": turn.source, "tools": []}))
    } else if turn.agent_text.is_empty() {
        Ok(())
    } else {
        writeln!(io::stdout(), "{}", turn.agent_text)
    }
}
