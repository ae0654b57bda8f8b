//! What happens to a request between the dialog and a language model, with a stamp for each stage.
//!
//! An agent has one [`Gateway`], and each of its calls a [`Session`]. A request is admitted and becomes a
//! [`Dispatch`], which is fitted, redacted and sent; the [`Reply`] puts back what was redacted.

mod compaction;
mod dispatch;
mod quota;
mod redaction;
mod reply;
mod session;
mod small;
mod stamps;
mod tokens;

pub use dispatch::Dispatch;
pub use quota::Quota;
pub use redaction::{Names, Redactor};
pub use reply::Reply;
pub use session::{Gateway, Session};
pub use stamps::{GatewayStage, Stamp, Stamps};

/// Stands for a provider's name in the errors that are the gateway's own.
const NAME: &str = "gateway";
