//! The agent file: one TOML file that says who an agent is and which models it runs on.
//!
//! A `Source` is one file's text, a `Section` is a table in it, and a `Field` is a value that knows its name and line.
//! Each part of the file is read by a module of its own from a `Section`, so every mistake is reported the same way.

mod budget;
mod duration;
mod endpoint;
mod error;
mod field;
mod file;
mod gateway;
pub mod script;
pub mod scripted;
mod section;
mod source;
mod stage;
mod template;
mod tenant_keys;
mod tools;
mod variables;

pub use error::AgentFileError;
pub use file::{AgentFile, Fallback, Idle};
pub use gateway::{GatewayConfig, QuotaConfig, Redaction, SmallLlm};
pub use stage::{Choice, LlmProvider, StageConfig, Standby, SttProvider, TtsProvider};
pub use template::{Filter, Part, Template};
pub use tenant_keys::TenantKeys;
