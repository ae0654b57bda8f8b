//! Runs tools by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout_at};

use crate::arguments::{Schemas, clock};
use crate::mcp::{Call, Mcp};
use crate::sql::{Postgres, Sqlite, Transaction};
use crate::{Action, Context, Database, Outcome, Request, Row, Tool, Toolset, http};

/// How long after a tool's timeout a database may still say how its transaction ended.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// Why a tool cannot be made ready.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("tool `{tool}`: {cause}")]
pub struct ToolError {
    /// The tool's name.
    pub tool: String,
    /// What is wrong.
    pub cause: String,
}

/// Answers in place of real tools, for scripted calls.
pub trait StandIn: Send + Sync {
    /// Whether it answers for this tool. Nothing is then opened on the tool's behalf.
    fn covers(&self, tool: &Tool) -> bool;

    /// The answer for a tool that it covers, whose arguments have passed their checks.
    fn answer(&self, tool: &Tool, arguments: &Row) -> Stub;
}

/// A stand-in's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Stub {
    /// The wait before it. One longer than the tool's timeout is a timeout.
    pub delay: Duration,
    /// The result.
    pub outcome: Outcome,
}

/// An agent's tools, ready to run. Its calls share one.
pub struct Toolbox {
    toolset: Toolset,
    /// One for each tool, in the same order.
    prepared: Vec<Prepared>,
    database: Option<Engine>,
    servers: BTreeMap<String, Arc<Mcp>>,
    stand_in: Option<Arc<dyn StandIn>>,
}

struct Prepared {
    schemas: Schemas,
    client: OnceCell<reqwest::Client>,
}

enum Engine {
    Sqlite(Arc<Sqlite>),
    Postgres(Arc<Postgres>),
}

impl Toolbox {
    /// Opens nothing yet. The agent's own SQLite file is `AGENT.db` in `data`.
    pub fn new(
        toolset: Toolset,
        data: &Path,
        agent: &str,
        stand_in: Option<Arc<dyn StandIn>>,
    ) -> Result<Self, ToolError> {
        let (mut prepared, mut database) = (Vec::new(), None);
        for tool in &toolset.tools {
            let error = |cause| ToolError { tool: tool.name.clone(), cause };
            prepared.push(Prepared { schemas: Schemas::new(tool).map_err(error)?, client: OnceCell::new() });
            if database.is_none() && matches!(tool.action, Action::Sql(_)) {
                database = match &toolset.database {
                    Some(Database::Sqlite { file, scripts }) => {
                        let path = file.clone().unwrap_or_else(|| data.join(format!("{agent}.db")));
                        Some(Engine::Sqlite(Sqlite::new(path, scripts.clone())))
                    }
                    Some(Database::Postgres(url)) => Some(Engine::Postgres(Postgres::new(&url.0).map_err(error)?)),
                    None => None,
                };
            }
        }
        let servers = toolset.servers.iter().map(|(name, server)| (name.clone(), Mcp::new(server.clone()))).collect();
        Ok(Self { toolset, prepared, database, servers, stand_in })
    }

    /// What it runs.
    pub fn toolset(&self) -> &Toolset {
        &self.toolset
    }

    /// Opens the database and the MCP servers, and checks each tool against them. A seed reads `now` as `:now`.
    pub async fn warm(&self, now: DateTime) -> Result<(), ToolError> {
        for (tool, prepared) in self.toolset.tools.iter().zip(&self.prepared) {
            if self.stand_in_for(tool).is_none() {
                let warmed = self.warm_one(tool, prepared, now).await;
                warmed.map_err(|cause| ToolError { tool: tool.name.clone(), cause })?;
            }
        }
        Ok(())
    }

    /// The tool and the arguments as it would get them, or why it would not run.
    pub fn check(&self, name: &str, arguments: Row) -> Result<(&Tool, Row), String> {
        self.checked(name, arguments).map(|(tool, _, arguments)| (tool, arguments))
    }

    /// Checks the arguments and runs the tool, within its timeout.
    pub async fn run(&self, name: &str, arguments: Row, context: &Context) -> Outcome {
        let (tool, prepared, arguments) = match self.checked(name, arguments) {
            Ok(checked) => checked,
            Err(cause) => return Outcome::error(cause),
        };
        let Some(stand_in) = self.stand_in_for(tool) else {
            return self.act(tool, prepared, arguments, context).await.unwrap_or_else(Outcome::error);
        };
        let Stub { delay, outcome } = stand_in.answer(tool, &arguments);
        sleep(delay.min(tool.timeout)).await;
        if delay > tool.timeout { Outcome::timeout().unsure_if(tool.writes) } else { outcome }
    }

    fn checked(&self, name: &str, arguments: Row) -> Result<(&Tool, &Prepared, Row), String> {
        let found = self.toolset.tools.iter().zip(&self.prepared).find(|(tool, _)| tool.name == name);
        let (tool, prepared) = found.ok_or_else(|| format!("there is no tool `{name}`"))?;
        Ok((tool, prepared, prepared.schemas.check(tool, arguments)?))
    }

    async fn warm_one(&self, tool: &Tool, prepared: &Prepared, now: DateTime) -> Result<(), String> {
        match &tool.action {
            Action::Sql(statements) => match self.database()? {
                Engine::Sqlite(file) => file.warm(statements, &clock(now)).await,
                Engine::Postgres(server) => server.warm(statements).await,
            },
            Action::Http(request) => prepared.client(request).await.map(drop),
            Action::Mcp { server, tool: remote, .. } => self.server(server)?.warm(tool, remote).await,
        }
    }

    async fn act(&self, tool: &Tool, prepared: &Prepared, arguments: Row, call: &Context) -> Result<Outcome, String> {
        let (values, writes, deadline) = (call.values(tool, &arguments), tool.writes, Instant::now() + tool.timeout);
        Ok(match &tool.action {
            Action::Sql(statements) => {
                let transaction = Transaction { statements: statements.clone(), values, writes, deadline };
                // On a task of its own, so that a reply that is dropped leaves its connection fit for the next.
                let running = match self.database()? {
                    Engine::Sqlite(file) => tokio::spawn(file.clone().run(transaction)),
                    Engine::Postgres(server) => tokio::spawn(server.clone().run(transaction)),
                };
                match timeout_at(deadline + GRACE, running).await {
                    Ok(ran) => ran.unwrap_or_else(|error| Outcome::error(error).unsure_if(writes)),
                    Err(_) => Outcome::timeout().unsure_if(writes),
                }
            }
            Action::Http(request) => {
                let client = prepared.client(request).await?;
                http::send(client, request, &values, writes, call.traceparent.as_deref(), deadline).await
            }
            Action::Mcp { server, tool: remote, picking } => {
                let key = writes.then(|| ("idempotency-key".into(), values["idempotency_key"].clone()));
                let parent = call.traceparent.clone().map(|parent| ("traceparent".into(), parent.into()));
                let call = Call { remote, arguments, meta: key.into_iter().chain(parent).collect(), picking, writes };
                self.server(server)?.call(call, deadline).await
            }
        })
    }

    fn stand_in_for(&self, tool: &Tool) -> Option<&dyn StandIn> {
        self.stand_in.as_deref().filter(|stand_in| stand_in.covers(tool))
    }

    fn database(&self) -> Result<&Engine, &'static str> {
        self.database.as_ref().ok_or("there is no [database]")
    }

    fn server(&self, name: &str) -> Result<&Arc<Mcp>, String> {
        self.servers.get(name).ok_or_else(|| format!("there is no [mcp.{name}]"))
    }
}

impl Prepared {
    async fn client(&self, request: &Request) -> Result<&reqwest::Client, String> {
        self.client.get_or_try_init(|| async { http::client(&request.url.origin().ok_or("`url` is not a URL")?) }).await
    }
}
