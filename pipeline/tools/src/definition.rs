//! Tools as an agent file describes them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::{Function, Grant, Picking, Statement, Step};

/// An agent's tools, and what they run on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toolset {
    /// In the order written.
    pub tools: Vec<Tool>,
    /// What SQL tools run on.
    pub database: Option<Database>,
    /// What MCP tools run on, by name.
    pub servers: BTreeMap<String, McpServer>,
    /// How the services that use OAuth2 get their tokens, by name.
    pub grants: BTreeMap<String, Grant>,
}

impl Toolset {
    /// The tool of this name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

/// One tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// What flows and the LLM call it.
    pub name: String,
    /// What the LLM is told it does.
    pub description: String,
    /// What it takes.
    pub arguments: Vec<Argument>,
    /// It may change something, so a speculative reply never runs it.
    pub writes: bool,
    /// The LLM is not offered it.
    pub flows_only: bool,
    /// The longest run.
    pub timeout: Duration,
    /// The fields of its rows, where they can be known without running it.
    pub columns: Option<Vec<String>>,
    /// What it does.
    pub action: Action,
}

/// One thing that a tool takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// The JSON Schema that its value must fit.
    pub schema: Value,
    /// It may be left out.
    pub optional: bool,
    /// The template that gives its value when the LLM calls the tool. The LLM never sees such an argument.
    pub bind: Option<String>,
}

/// What a tool does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Runs these in one transaction.
    Sql(Vec<Statement>),
    /// Sends a request, or several.
    Http(Vec<Step>),
    /// Calls a tool of an MCP server.
    Mcp {
        /// A key of [`Toolset::servers`].
        server: String,
        /// The server's name for the tool.
        tool: String,
        /// What is kept of its result.
        picking: Picking,
    },
    /// Calls a function of this program, and keeps this of its result.
    Function(Function, Picking),
}

/// What SQL tools run on.
#[derive(Clone, Debug, PartialEq)]
pub enum Database {
    /// A file.
    Sqlite {
        /// `None` is the agent's own file in the data folder.
        file: Option<PathBuf>,
        /// The schema and then the seed, which make the file when it is missing.
        scripts: Vec<Script>,
    },
    /// A server, by its URL.
    Postgres(Hidden<String>),
}

/// A file of SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// Where it came from, for errors.
    pub path: PathBuf,
    /// Its text.
    pub sql: String,
}

/// How an MCP server is reached.
#[derive(Clone, Debug, PartialEq)]
pub enum McpServer {
    /// A program that we start, and talk to on its standard input and output.
    Command {
        /// The program.
        program: PathBuf,
        /// Its arguments.
        arguments: Hidden<Vec<String>>,
        /// Added to its environment.
        environment: Hidden<Vec<(String, String)>>,
        /// Where it runs.
        folder: PathBuf,
    },
    /// Streamable HTTP.
    Http {
        /// Its address.
        url: Hidden<String>,
        /// Sent with every request.
        headers: Hidden<Vec<(String, String)>>,
    },
}

/// A value that may hold a secret, so its `Debug` prints nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Hidden<T>(pub T);

impl<T> std::fmt::Debug for Hidden<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}
