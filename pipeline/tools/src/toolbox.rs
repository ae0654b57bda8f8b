//! Runs tools by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::Instrument;

use crate::arguments::{Schemas, clock};
use crate::function::Reading;
use crate::mcp::{Call, Mcp};
use crate::sql::{Postgres, Sqlite, Transaction};
use crate::steps::Web;
use crate::{Action, Context, Database, Outcome, Row, Step, Tool, ToolRun, Toolset};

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
    schemas: Vec<Schemas>,
    web: Web,
    database: Option<Engine>,
    servers: BTreeMap<String, Arc<Mcp>>,
    stand_in: Option<Arc<dyn StandIn>>,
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
        let (mut schemas, mut web, mut database) = (Vec::new(), Web::default(), None);
        for tool in &toolset.tools {
            let error = |cause| ToolError { tool: tool.name.clone(), cause };
            schemas.push(Schemas::new(tool).map_err(error)?);
            if let Action::Http(steps) = &tool.action {
                let mut requests = steps.iter().filter_map(Step::request);
                requests.try_for_each(|request| web.prepare(request, &toolset)).map_err(error)?;
            }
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
        Ok(Self { toolset, schemas, web, database, servers, stand_in })
    }

    /// What it runs.
    pub fn toolset(&self) -> &Toolset {
        &self.toolset
    }

    /// Opens the database and the MCP servers, and checks each tool against them. A seed reads `now` as `:now`.
    pub async fn warm(&self, now: DateTime) -> Result<(), ToolError> {
        for tool in &self.toolset.tools {
            if self.stand_in_for(tool).is_none() {
                let warmed = self.warm_one(tool, now).await;
                warmed.map_err(|cause| ToolError { tool: tool.name.clone(), cause })?;
            }
        }
        Ok(())
    }

    /// The tool and the arguments as it would get them, or why it would not run.
    pub fn check(&self, name: &str, arguments: Row) -> Result<(&Tool, Row), String> {
        let found = self.toolset.tools.iter().zip(&self.schemas).find(|(tool, _)| tool.name == name);
        let (tool, schemas) = found.ok_or_else(|| format!("there is no tool `{name}`"))?;
        Ok((tool, schemas.check(tool, arguments)?))
    }

    /// Checks the arguments and runs the tool, within its timeout.
    pub async fn run(&self, name: &str, arguments: Row, context: &Context) -> Outcome {
        let (tool, arguments) = match self.check(name, arguments) {
            Ok(checked) => checked,
            Err(cause) => return Outcome::error(cause),
        };
        let Some(stand_in) = self.stand_in_for(tool) else {
            return self.act(tool, arguments, context).await.unwrap_or_else(Outcome::error);
        };
        let Stub { delay, outcome } = stand_in.answer(tool, &arguments);
        sleep(delay.min(tool.timeout)).await;
        if delay > tool.timeout { Outcome::timeout().unsure_if(tool.writes) } else { outcome }
    }

    async fn warm_one(&self, tool: &Tool, now: DateTime) -> Result<(), String> {
        match &tool.action {
            Action::Sql(statements) => match self.database()? {
                Engine::Sqlite(file) => file.warm(statements, &clock(now)).await,
                Engine::Postgres(server) => server.warm(statements).await,
            },
            Action::Http(steps) => {
                steps.iter().filter_map(Step::request).try_for_each(|request| self.web.warm(request))
            }
            Action::Mcp { server, tool: remote, .. } => self.server(server)?.warm(tool, remote).await,
            Action::Function(..) => Ok(()),
        }
    }

    async fn act(&self, tool: &Tool, arguments: Row, call: &Context) -> Result<Outcome, String> {
        let (values, writes, deadline) = (call.values(tool, &arguments), tool.writes, Instant::now() + tool.timeout);
        Ok(match &tool.action {
            Action::Sql(statements) => {
                let transaction =
                    Transaction { statements: statements.clone(), values: values.named, writes, deadline };
                // On a task of its own, so that a reply that is dropped leaves its connection fit for the next.
                let running = match self.database()? {
                    Engine::Sqlite(file) => tokio::spawn(file.clone().run(transaction).in_current_span()),
                    Engine::Postgres(server) => tokio::spawn(server.clone().run(transaction).in_current_span()),
                };
                match timeout_at(deadline + GRACE, running).await {
                    Ok(ran) => ran.unwrap_or_else(|error| Outcome::error(error).unsure_if(writes)),
                    Err(_) => Outcome::timeout().unsure_if(writes),
                }
            }
            Action::Http(steps) => self.web.run(steps, values, call.traceparent.as_deref(), deadline).await,
            Action::Mcp { server, tool: remote, picking } => {
                let key = writes.then(|| ("idempotency-key".into(), values.named["idempotency_key"].clone()));
                let parent = call.traceparent.clone().map(|parent| ("traceparent".into(), parent.into()));
                let call = Call {
                    remote,
                    arguments,
                    meta: key.into_iter().chain(parent).collect(),
                    picking,
                    writes,
                    zone: values.zone,
                };
                self.server(server)?.call(call, deadline).await
            }
            Action::Function(function, picking) => {
                let run = ToolRun::new(arguments, call, &values);
                function.run(run, Reading { picking, values: &values, writes }, deadline).await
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
