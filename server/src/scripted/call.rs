//! Plays one scripted call.

use std::sync::Arc;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_agent::scripted::{Act, At, Call, Called, Check, Ends, Setting, Transfer, Turn};
use antiphon_runtime::{Models, Transfers, TurnRecord, TypedAgent, TypedCall, TypedCaller, TypedOptions};
use antiphon_tools::{Context, Database, Statement};
use tokio::time::timeout;

use super::inbox::Inbox;
use super::judge::{self, Reply, Run};
use super::report::Played;
use super::speech::Speech;
use super::stubs::Stubs;
use super::{Args, database};

/// The agent's own timeouts end in speech long before this.
const LONGEST_TURN: Duration = Duration::from_secs(300);

/// An error is not the call's: a model or a tool could not be made ready. The `earlier` call's agent lends its router.
pub async fn play(
    agent: &AgentFile,
    earlier: &mut Option<TypedAgent>,
    call: &Call,
    models: &Models,
    args: &Args,
) -> Result<Played, String> {
    let (mut agent, setting) = (agent.clone(), &call.setting);
    let folder = tempfile::tempdir().map_err(|cause| format!("cannot make a scratch folder: {cause}"))?;
    let is_scratch =
        database::make_scratch(&mut agent.tools.database, args.scratch.as_deref().unwrap_or(folder.path()))?;
    let now = setting.now.unwrap_or_else(|| agent.script.time_zone.to_datetime(jiff::Timestamp::now()));
    let mut player = Player {
        setting,
        database: agent.tools.database.clone(),
        may_write: is_scratch || args.live,
        context: Context { caller: setting.from.clone(), now, ..Context::default() },
        stubs: Arc::new(Stubs::new(setting.stubs.clone(), args.live, is_scratch)),
        inbox: Arc::new(Inbox::new(setting.messages_fail)),
        speech: None,
        messages_seen: 0,
        last: Reply::default(),
        unprompted: None,
        played: Played::default(),
    };
    if is_scratch && args.scratch.is_some() {
        database::create(&player.database, &player.context).await?;
    }
    for setup in &setting.setup {
        player.set_up(setup).await;
    }
    if args.speech || args.voice.is_some() {
        let voice = args.voice.as_ref().or(setting.voice.as_ref()).map(String::as_str);
        player.speech = Some(Speech::load(&agent, voice, models).await.map_err(|error| error.to_string())?);
    }
    let options = TypedOptions { data: folder.path().into(), now: Some(now), stand_in: Some(player.stubs.clone()) };
    let agent = TypedAgent::load_like(earlier.as_ref(), agent, models, options).await;
    let agent = earlier.insert(agent.map_err(|error| error.to_string())?);
    let transfers = match setting.transfer {
        Transfer::Answered => Transfers::Answered,
        Transfer::Failed => Transfers::Failed,
        Transfer::Unavailable => Transfers::Unavailable,
    };
    let mut line = agent.call_as(TypedCaller {
        number: setting.from.clone(),
        transfers,
        variables: setting.variables.clone(),
        is_out: setting.is_out,
        is_machine: setting.answered_by == Called::Machine,
        came_back: setting.came_back,
        messages_to: Some(player.inbox.clone()),
    });
    player.converse(&mut line, &call.turns).await?;
    line.hang_up().await;
    if player.played.faults.is_empty() {
        player.check(&call.checks, &Reply { messages: player.inbox.since(0), ..player.last.clone() }).await;
    }
    Ok(player.played)
}

struct Player<'a> {
    setting: &'a Setting,
    database: Option<Database>,
    may_write: bool,
    context: Context,
    stubs: Arc<Stubs>,
    inbox: Arc<Inbox>,
    /// How many of its messages earlier replies have left.
    messages_seen: usize,
    speech: Option<Speech>,
    last: Reply,
    /// What the agent has said unasked since the caller's last turn.
    unprompted: Option<Reply>,
    played: Played,
}

impl Player<'_> {
    /// Stops at the first turn with a fault, since the rest would only fail because of it.
    async fn converse(&mut self, line: &mut TypedCall, turns: &[At<Turn>]) -> Result<(), String> {
        self.unprompted = line.greeting().await.map(|greeting| self.hear(greeting, line, turns[0].line));
        for turn in turns {
            if let Some(setup) = turn.it.setup.as_ref().filter(|_| self.played.faults.is_empty()) {
                self.set_up(setup).await;
            }
            if !self.played.faults.is_empty() {
                break;
            }
            match timeout(LONGEST_TURN, self.take_turn(line, turn)).await {
                Ok(taken) => taken?,
                Err(_) => self.played.fault(turn.line, "there was no reply within 5 minutes".to_owned()),
            }
        }
        Ok(())
    }

    async fn take_turn(&mut self, line: &mut TypedCall, turn: &At<Turn>) -> Result<(), String> {
        let unprompted = self.unprompted.take();
        let record = match &turn.it.act {
            Act::Listen => {
                let silent = "the agent says nothing here unasked; give the turn `say` or `press`";
                match unprompted {
                    Some(reply) => self.check(&turn.it.checks, &reply).await,
                    None => self.played.fault(turn.line, silent.to_owned()),
                }
                return Ok(());
            }
            _ if self.last.ends != Ends::No => None,
            Act::Press(keys) => {
                self.played.note("keys", keys);
                line.press(keys).await
            }
            Act::Say(words) => match self.as_heard(words, line.hint()).await? {
                heard if heard.is_empty() => {
                    self.played.fault(turn.line, "the STT heard no words".to_owned());
                    return Ok(());
                }
                heard => line.say(&heard).await,
            },
        };
        let Some(record) = record else {
            self.played.fault(turn.line, "the call had ended before this turn".to_owned());
            return Ok(());
        };
        let reply = self.hear(record, line, turn.line);
        self.check(&turn.it.checks, &reply).await;
        if reply.source == "llm" {
            self.played.llm_replies.push(At { line: turn.line, it: self.played.faults.is_empty() });
        }
        while self.last.ends == Ends::Transfer && self.setting.transfer == Transfer::Failed {
            let Some(record) = line.next().await else { break };
            self.unprompted = Some(self.hear(record, line, turn.line));
        }
        Ok(())
    }

    async fn as_heard(&mut self, words: &str, hint: String) -> Result<String, String> {
        self.played.note("caller", words);
        let Some(speech) = &self.speech else { return Ok(words.to_owned()) };
        speech.heard(words, hint).await.inspect(|heard| self.played.note("heard", heard))
    }

    /// Notes a reply, and holds it to what applies to every reply.
    fn hear(&mut self, record: TurnRecord, call: &TypedCall, line: usize) -> Reply {
        let messages = self.inbox.since(self.messages_seen);
        self.messages_seen += messages.len();
        let runs =
            record.tools.into_iter().map(|run| Run { name: run.name, arguments: run.arguments, result: run.result });
        self.last = Reply {
            text: record.agent_text,
            source: record.source,
            tools: runs.collect(),
            step: record.step.unwrap_or_default(),
            outcome: record.outcome.unwrap_or_else(|| self.last.outcome.clone()),
            ends: match record.then.as_deref() {
                Some("hang_up") => Ends::HangUp,
                Some("transfer") => Ends::Transfer,
                _ => Ends::No,
            },
            understood: record.understood.unwrap_or_default(),
            values: call.record().values.into_iter().collect(),
            language: record.language.unwrap_or_else(|| self.last.language.clone()),
            target: record.target.into_iter().chain(record.target_uri).collect(),
            keys_sent: record.keys_sent.unwrap_or_default(),
            messages,
        };
        self.played.note_reply(&self.last);
        for tool in self.stubs.take_refused() {
            let remedy = format!("add stub.{tool} to the script, or pass --live");
            self.played.fault(line, format!("`{tool}` was not run, since it writes outside the test; {remedy}"));
        }
        for phrase in &self.setting.never {
            self.played.fault(phrase.line, judge::reply(&Check::Never(phrase.it.clone()), &self.last));
        }
        self.last.clone()
    }

    async fn check(&mut self, checks: &[At<Check>], reply: &Reply) {
        for check in checks {
            let fault = match &check.it {
                Check::Rows(query) => match database::run(&self.database, &query.sql, &self.context).await {
                    Ok(found) => judge::rows(&query.are, &found),
                    Err(cause) => Some(format!("the query failed: {cause}")),
                },
                other => judge::reply(other, reply),
            };
            self.played.fault(check.line, fault);
        }
    }

    async fn set_up(&mut self, setup: &At<Vec<Statement>>) {
        let done = match self.may_write {
            true => database::run(&self.database, &setup.it, &self.context).await,
            false => Err("it would write to PostgreSQL, which needs --live".into()),
        };
        self.played.fault(setup.line, done.err().map(|cause| format!("`setup` failed: {cause}")));
    }
}
