//! Runs an agent's SQL, HTTP and MCP tools.
//!
//! A [`Toolset`] is plain data, read from the agent file. A [`Toolbox`] runs its tools by name. A run never fails: it
//! ends in an [`Outcome`], whose [`Branch`] says what happened.

mod arguments;
mod definition;
mod http;
mod mcp;
mod outcome;
mod picking;
mod sql;
mod template;
mod tls;
mod toolbox;

pub use arguments::{Context, FACTS};
pub use definition::{Action, Argument, Body, Database, Hidden, McpServer, Request, Script, Tool, Toolset};
pub use outcome::{Branch, Outcome, Row};
pub use picking::Picking;
pub use sql::{Rehearsal, Statement};
pub use template::Template;
pub use toolbox::{StandIn, Stub, ToolError, Toolbox};
