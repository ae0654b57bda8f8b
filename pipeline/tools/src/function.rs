//! Tools that are functions of the program that embeds the server.

use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::arguments::Values;
use crate::outcome::MAX_BYTES;
use crate::{Branch, Context, Outcome, Picking, Row};

/// What a tool written in Rust is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolRun {
    /// The arguments, which fit the types that the agent file gives them.
    pub arguments: Row,
    /// The call's id.
    pub call_id: String,
    /// The other party's number.
    pub caller: String,
    /// The call's variables.
    pub variables: Row,
    /// It is the same when a write whose result was unknown is tried again.
    pub idempotency_key: String,
    /// The turn's W3C trace context, when it is traced.
    pub traceparent: Option<String>,
}

/// Why a tool written in Rust did not work. Flows branch on its kind, and the LLM reads its cause.
#[derive(Clone, Debug)]
pub struct ToolFailure(Outcome);

impl ToolFailure {
    /// Nothing was changed.
    pub fn error(cause: impl Display) -> Self {
        Self(Outcome::error(cause))
    }

    /// Nothing was changed, since somebody else was first.
    pub fn conflict(cause: impl Display) -> Self {
        Self(Outcome::failed(Branch::Conflict, cause))
    }

    /// The write may or may not have happened.
    pub fn unknown(cause: impl Display) -> Self {
        Self(Outcome::error(cause).unsure_if(true))
    }
}

type Running = BoxFuture<'static, Result<Value, ToolFailure>>;

/// A tool's code.
#[derive(Clone)]
pub struct Function(Arc<dyn Fn(ToolRun) -> Running + Send + Sync>);

impl Function {
    /// Wraps an async function.
    pub fn new<F>(function: impl Fn(ToolRun) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, ToolFailure>> + Send + 'static,
    {
        Self(Arc::new(move |run| function(run).boxed()))
    }

    pub(crate) async fn run(&self, run: ToolRun, reading: Reading<'_>, deadline: Instant) -> Outcome {
        let (function, Reading { picking, values, writes }) = (self.0.clone(), reading);
        // A task of its own contains a panic, and lets a write run to its end.
        let task = tokio::spawn(async move { function(run).await });
        let _stop_a_read = (!writes).then(|| AbortOnDrop(task.abort_handle()));
        match timeout_at(deadline, task).await {
            Ok(Ok(Ok(reply))) => {
                let fits = reply.to_string().len() <= MAX_BYTES;
                picking.outcome(if fits { Ok(reply) } else { Err(Outcome::too_large()) }, writes, &values.zone)
            }
            Ok(Ok(Err(ToolFailure(outcome)))) => outcome,
            Ok(Err(_)) => Outcome::error("its function panicked").unsure_if(writes),
            Err(_) => Outcome::timeout().unsure_if(writes),
        }
    }
}

/// How a function's reply becomes an outcome.
pub(crate) struct Reading<'a> {
    pub picking: &'a Picking,
    pub values: &'a Values,
    pub writes: bool,
}

impl ToolRun {
    pub(crate) fn new(arguments: Row, call: &Context, values: &Values) -> Self {
        Self {
            arguments,
            call_id: call.call_id.clone(),
            caller: call.caller.clone(),
            variables: call.variables.clone(),
            idempotency_key: values.named["idempotency_key"].as_str().unwrap_or_default().into(),
            traceparent: call.traceparent.clone(),
        }
    }
}

struct AbortOnDrop(tokio::task::AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Function")
    }
}
