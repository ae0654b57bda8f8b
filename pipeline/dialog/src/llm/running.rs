//! Runs one tool for a flow or for the LLM.

use std::time::Instant;

use antiphon_tools::{Branch, Context, Outcome, Row, Toolbox};
use serde_json::Value;

use super::Exchanges;
use crate::link::{Link, Message, STORING, ToolRun};
use crate::scene::Scene;
use crate::transfer::as_number;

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
    if exchanges.is_in_doubt(name, &arguments) {
        let cause = "it was not sent again, since the first try may have gone through";
        return Outcome { unsure: true, ..Outcome::failed(Branch::Timeout, cause) };
    }
    if let Some(run) = exchanges.early.take(name, &arguments, link).await {
        return run.outcome;
    }
    if tool.writes {
        link.settle().await;
    }
    link.working(tool.timeout).await;
    let context = scene.for_tool(link.traceparent(), exchanges.definite_writes(name));
    let run = run_checked(toolbox, name, arguments.clone(), &context).await;
    let outcome = run.outcome.clone();
    link.ran(run).await;
    if outcome.unsure {
        link.working(STORING).await;
        exchanges.staff_know = link.keep_message(doubt(name, &arguments, scene)).await;
    }
    if tool.writes {
        exchanges.early.outdate();
        exchanges.note_write(tool, &arguments, &outcome);
    }
    outcome
}

pub(super) async fn run_checked(toolbox: &Toolbox, name: &str, arguments: Row, context: &Context) -> ToolRun {
    let began = Instant::now();
    let outcome = toolbox.run(name, arguments.clone(), context).await;
    let took = began.elapsed();
    if let (Branch::Error | Branch::Timeout | Branch::Status(401 | 403 | 500..), Some(detail)) =
        (outcome.branch, &outcome.detail)
    {
        tracing::warn!("the tool `{name}` failed: {}", without_values(detail, &arguments));
    }
    let writes = toolbox.toolset().get(name).is_some_and(|tool| tool.writes);
    ToolRun { name: name.into(), arguments: arguments.into(), result: outcome.name(), outcome, writes, began, took }
}

/// Asks the staff to find out whether a write happened.
fn doubt(tool: &str, arguments: &Row, scene: &Scene) -> Message {
    let given: Vec<_> = arguments.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let given = if given.is_empty() { String::new() } else { format!(" with {}", given.join(", ")) };
    Message {
        call_back: as_number(&scene.caller),
        confirmed: false,
        name: None,
        text: format!("It is not known whether `{tool}`{given} went through. Please check, and tell the caller."),
        urgent: true,
        kind: Message::UNKNOWN_WRITE,
    }
}

/// A server's message may quote what the caller said, which stays out of the log.
fn without_values(detail: &str, arguments: &Row) -> String {
    let values = arguments.values().map(|value| match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    });
    values.filter(|value| value.len() > 2).fold(detail.to_owned(), |detail, value| detail.replace(&value, "…"))
}
