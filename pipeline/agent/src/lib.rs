//! The agent file: one TOML file that says who an agent is and which models it runs on.
//!
//! A `Source` is the text of a file and of those it includes, a `Section` is a table in it, and a `Field` is a value that knows its name and line.
//! Each part of the file is read by a module of its own from a `Section`, so every mistake is reported the same way.

mod budget;
mod calls_out;
mod duration;
mod endpoint;
mod error;
pub mod extensions;
mod field;
mod file;
mod gateway;
mod languages;
pub mod script;
pub mod scripted;
mod section;
mod sip;
mod source;
mod stage;
mod template;
mod tenant_keys;
mod tools;
mod variables;
mod webhooks;

pub use calls_out::{CallTarget, CallsOut};
pub use duration::parse as parse_duration;
pub use error::AgentFileError;
pub use file::{AgentFile, Fallback, Idle};
pub use gateway::{GatewayConfig, QuotaConfig, Redaction, SmallLlm};
pub use languages::Speaking;
pub use sip::Sip;
pub use stage::{Choice, LlmProvider, StageConfig, Standby, SttProvider, TtsProvider};
pub use template::{Filter, Part, Template};
pub use tenant_keys::TenantKeys;
pub use webhooks::{Webhook, WebhookEvent};
