//! Tools of an MCP server. One session serves every call, and is opened again when it is lost.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use reqwest::header::HeaderMap;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::{RoleClient, RunningService, ServiceError, serve_client};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use crate::outcome::MAX_BYTES;
use crate::{McpServer, Outcome, Picking, Row, Tool, http};

/// `npx` and `uvx` may download a server before they start it.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// A result comes twice in one message, as text and as structure.
const MAX_MESSAGE_BYTES: usize = 4 * MAX_BYTES;
/// The rest of our environment holds the providers' keys, which are not a server's to read.
const INHERITED: [&str; 10] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "SYSTEMROOT", "APPDATA"];

type Session = Arc<RunningService<RoleClient, ()>>;

pub(crate) struct Mcp {
    server: McpServer,
    session: Mutex<Option<Session>>,
}

impl Mcp {
    pub fn new(server: McpServer) -> Arc<Self> {
        Arc::new(Self { server, session: Mutex::default() })
    }

    /// Connects, and checks that the server has the tool and needs no argument that we lack.
    pub async fn warm(self: &Arc<Self>, tool: &Tool, remote: &str) -> Result<(), String> {
        let session = self.session().await?;
        let offered = timeout(START_TIMEOUT, session.list_all_tools()).await;
        let offered = offered.map_err(|_| "the MCP server did not list its tools within 60 s")?;
        let offered = offered.map_err(|error| self.explain(error))?;
        let Some(found) = offered.iter().find(|offered| offered.name == remote) else {
            let names: Vec<_> = offered.iter().map(|offered| &*offered.name).collect();
            return Err(format!("the MCP server has no tool `{remote}`; it has: {}", names.join(", ")));
        };
        let required = found.input_schema.get("required").and_then(Value::as_array).into_iter().flatten();
        let declared = |name: &&str| tool.arguments.iter().any(|argument| argument.name == *name);
        match required.filter_map(Value::as_str).find(|name| !declared(name)) {
            Some(name) => Err(format!("the MCP server requires `{name}`; add it to the tool's `arguments`")),
            None => Ok(()),
        }
    }

    pub async fn call(self: &Arc<Self>, call: Call<'_>, deadline: Instant) -> Outcome {
        let Call { remote, arguments, meta, picking, writes, zone } = call;
        let session = match timeout_at(deadline, self.session()).await {
            Ok(Ok(session)) => session,
            Ok(Err(cause)) => return Outcome::error(cause),
            Err(_) => return Outcome::timeout(),
        };
        let request = json!({"name": remote, "arguments": arguments, "_meta": meta});
        let request: CallToolRequestParams = match serde_json::from_value(request) {
            Ok(request) => request,
            Err(cause) => return Outcome::error(cause),
        };
        match timeout_at(deadline, session.call_tool(request)).await {
            Ok(Ok(result)) => read(&result, picking, writes, &zone),
            // JSON-RPC 2.0 §5.1: these say that the request was not understood, so it did not run.
            Ok(Err(ServiceError::McpError(error))) => {
                Outcome::error(&error.message).unsure_if(writes && !(-32602..=-32600).contains(&error.code.0))
            }
            Ok(Err(error)) => {
                self.session.lock().await.take_if(|kept| Arc::ptr_eq(kept, &session));
                Outcome::error(self.explain(error)).unsure_if(writes)
            }
            Err(_) => Outcome::timeout().unsure_if(writes),
        }
    }

    async fn session(self: &Arc<Self>) -> Result<Session, String> {
        let this = self.clone();
        // On a task of its own, so that a server that starts slower than a tool's timeout still gets started.
        let opening = tokio::spawn(timeout(START_TIMEOUT, async move {
            let mut kept = this.session.lock().await;
            match kept.as_ref().filter(|session| !session.is_transport_closed()) {
                Some(session) => Ok(session.clone()),
                None => Ok(kept.insert(this.connect().await?).clone()),
            }
        }));
        let opened = opening.await.map_err(|error| error.to_string())?;
        opened.unwrap_or_else(|_| Err("the MCP server did not answer within 60 s".into()))
    }

    async fn connect(&self) -> Result<Session, String> {
        let session = match &self.server {
            McpServer::Command { program, arguments, environment, folder } => {
                let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                let mut command = Command::new(program);
                command.args(&arguments.0).current_dir(folder).kill_on_drop(true);
                command.env_clear().envs(inherited).envs(environment.0.clone());
                let child = TokioChildProcess::builder(command).max_line_length(MAX_MESSAGE_BYTES).spawn();
                let (child, _) = child.map_err(|cause| format!("cannot start {}: {cause}", program.display()))?;
                serve_client((), child).await
            }
            McpServer::Http { url, headers } => {
                let client = http::client(&url.0.parse().map_err(|cause| format!("`url` is not a URL: {cause}"))?)?;
                let mut sent = HeaderMap::new();
                headers.0.iter().try_for_each(|(name, value)| http::set(&mut sent, name, value))?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.0.as_str())
                    .custom_headers(sent.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
                    .max_sse_event_size(MAX_MESSAGE_BYTES)
                    .max_json_response_size(MAX_MESSAGE_BYTES);
                serve_client((), StreamableHttpClientTransport::with_client(client, config)).await
            }
        };
        session.map(Arc::new).map_err(|error| self.explain(error))
    }

    /// A URL can carry a token, so no error repeats it.
    fn explain(&self, error: impl std::fmt::Display) -> String {
        let told = error.to_string();
        let words = told.split(' ').map(|word| if word.contains("://") { "its `url`" } else { word });
        // rmcp names its transport's type, in brackets.
        let words: Vec<_> = words.filter(|word| !word.contains("rmcp::")).collect();
        format!("the MCP server failed: {}", words.join(" "))
    }
}

pub(crate) struct Call<'a> {
    pub remote: &'a str,
    pub arguments: Row,
    pub meta: Row,
    pub picking: &'a Picking,
    pub writes: bool,
    pub zone: TimeZone,
}

fn read(result: &CallToolResult, picking: &Picking, writes: bool, zone: &TimeZone) -> Outcome {
    let texts: Vec<_> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    if result.is_error == Some(true) {
        return Outcome::error(texts.join(" "));
    }
    let reply = match (&result.structured_content, &texts[..]) {
        (Some(structure), _) => Ok(structure.clone()),
        (None, [text]) => picking.parse(text),
        (None, []) => Ok(Value::Null),
        // Servers send a list as one block for each item.
        (None, texts) => texts.iter().map(|text| picking.parse(text)).collect(),
    };
    let fits = |reply: Value| if reply.to_string().len() <= MAX_BYTES { Ok(reply) } else { Err(Outcome::too_large()) };
    picking.outcome(reply.and_then(fits), writes, zone)
}
