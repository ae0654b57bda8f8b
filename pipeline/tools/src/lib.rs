//! Runs an agent's SQL, HTTP, MCP and Rust tools.
//!
//! A [`Toolset`] is plain data, read from the agent file. A [`Toolbox`] runs its tools by name. A run never fails: it
//! ends in an [`Outcome`], whose [`Branch`] says what happened.

mod arguments;
mod definition;
mod function;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod http;
mod mcp;
mod outcome;
mod path;
mod picking;
mod postgres;
mod request;
mod sql;
mod steps;
mod template;
mod tls;
mod toolbox;

pub use arguments::{Context, FACTS, VARIABLES};
pub use definition::{Action, Argument, Database, Hidden, McpServer, Script, Tool, Toolset};
pub use function::{Function, ToolFailure, ToolRun};
pub use outcome::{Branch, Outcome, Row};
pub use path::Path;
pub use picking::Picking;
#[doc(hidden)]
pub use postgres::{NoConnection, PostgresAddress, PostgresClient, PostgresText};
pub use request::{Body, Grant, Pages, Request, Step, Work};
pub use sql::{Rehearsal, Statement, Table};
pub use template::Template;
pub use toolbox::{StandIn, Stub, ToolError, Toolbox};
