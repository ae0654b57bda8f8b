//! Runs one tool for a flow or for the LLM.

use std::time::Instant;

use antiphon_tools::{Branch, Context, Outcome, Row, Toolbox};
use serde_json::Value;

use super::Exchanges;
use crate::link::{Link, ToolRun};

/// The call that a reply belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Scene {
    pub call_id: String,
    pub caller: String,
    /// In the agent's zone.
    pub now: jiff::civil::DateTime,
}

/// Runs a tool. One that writes first waits until the caller's words can no longer change.
pub(crate) async fn run_tool(
    toolbox: &Toolbox,
    link: &dyn Link,
    scene: &Scene,
    exchanges: &mut Exchanges,
    name: &str,
    arguments: Row,
) -> Outcome {
    let (tool, arguments) = match toolbox.check(name, arguments) {
        Ok(checked) => checked,
        Err(cause) => {
            tracing::warn!("the tool `{name}` was not run: {cause}");
            return Outcome::failed(Branch::Error, cause);
        }
    };
    if tool.writes {
        link.settle().await;
    }
    link.working(tool.timeout).await;
    let context = Context {
        call_id: scene.call_id.clone(),
        caller: scene.caller.clone(),
        now: scene.now,
        traceparent: link.traceparent(),
        writes_before: exchanges.definite_writes(name),
    };
    let began = Instant::now();
    let outcome = toolbox.run(name, arguments.clone(), &context).await;
    let took = began.elapsed();
    if let (Branch::Error | Branch::Timeout | Branch::Status(401 | 403 | 500..), Some(detail)) =
        (outcome.branch, &outcome.detail)
    {
        tracing::warn!("the tool `{name}` failed: {}", without_values(detail, &arguments));
    }
    if tool.writes {
        exchanges.note_write(tool, &arguments, &outcome);
    }
    let result = outcome.name();
    link.ran(ToolRun { name: name.into(), arguments: arguments.into(), result, writes: tool.writes, began, took })
        .await;
    outcome
}

/// A server's message may quote what the caller said, which stays out of the log.
fn without_values(detail: &str, arguments: &Row) -> String {
    let values = arguments.values().map(|value| match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    });
    values.filter(|value| value.len() > 2).fold(detail.to_owned(), |detail, value| detail.replace(&value, "…"))
}
