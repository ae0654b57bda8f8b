//! Tools that run as the call starts, so that their results are there when they are wanted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_tools::{Branch, Context, Row, Toolbox};
use serde_json::Value;
use tokio::sync::watch;

use super::running::run_checked;
use crate::link::{Link, ToolRun};

/// An older result no longer stands in for a run.
const FRESH: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default)]
pub(crate) struct Early(Vec<Run>);

#[derive(Clone, Debug)]
struct Run {
    name: String,
    arguments: Row,
    timeout: Duration,
    began: Instant,
    /// `None` while it runs.
    result: watch::Receiver<Option<ToolRun>>,
    /// It is on the call's record.
    is_reported: bool,
    /// It has stood in for a run, or a write may have outdated it.
    is_spent: bool,
}

impl Early {
    /// Starts a tool, which is stopped if the call ends first.
    pub fn begin(&mut self, toolbox: &Arc<Toolbox>, name: &str, arguments: Row, context: Context) {
        let (tool, arguments) = match toolbox.check(name, arguments) {
            Ok(checked) => checked,
            Err(cause) => return tracing::warn!("the tool `{name}` was not run: {cause}"),
        };
        let (sender, result) = watch::channel(None);
        let (name, timeout, began) = (tool.name.clone(), tool.timeout, Instant::now());
        let run = Run { name, arguments, timeout, began, result, is_reported: false, is_spent: false };
        let (toolbox, name, arguments) = (toolbox.clone(), run.name.clone(), run.arguments.clone());
        self.0.push(run);
        antiphon_providers::spawn_in_call(async move {
            tokio::select! {
                run = run_checked(&toolbox, &name, arguments, &context) => drop(sender.send(Some(run))),
                () = sender.closed() => {}
            }
        });
    }

    /// The rows of each tool that has ended, by its name.
    pub fn found(&self) -> Option<Value> {
        let rows =
            |run: &Run| Some((run.name.clone(), Value::from(run.result.borrow().as_ref()?.outcome.rows.clone())));
        (!self.0.is_empty()).then(|| self.0.iter().filter_map(rows).collect())
    }

    /// Waits for the tools whose names pass the test, and returns their runs.
    pub async fn finish(&mut self, link: &dyn Link, is_wanted: impl Fn(&str) -> bool) -> Vec<ToolRun> {
        let mut runs = Vec::new();
        for run in &mut self.0 {
            if is_wanted(&run.name) {
                runs.extend(run.finish(link).await);
            }
        }
        runs
    }

    /// The run that has been made with these arguments already. Each stands in once.
    pub(super) async fn take(&mut self, name: &str, arguments: &Row, link: &dyn Link) -> Option<ToolRun> {
        let run = self.0.iter_mut().find(|run| run.name == name && run.arguments == *arguments && !run.is_spent)?;
        run.is_spent = true;
        let failed = |run: &ToolRun| !matches!(run.outcome.branch, Branch::Ok | Branch::Empty);
        let has_failed = run.result.borrow().as_ref().is_some_and(failed);
        if has_failed || run.began.elapsed() > FRESH {
            return None;
        }
        run.finish(link).await
    }

    pub(super) fn outdate(&mut self) {
        self.0.iter_mut().for_each(|run| run.is_spent = true);
    }
}

impl Run {
    async fn finish(&mut self, link: &dyn Link) -> Option<ToolRun> {
        let is_running = self.result.borrow().is_none();
        if is_running {
            link.working(self.timeout).await;
        }
        let run = self.result.wait_for(Option::is_some).await.ok()?.clone()?;
        if !std::mem::replace(&mut self.is_reported, true) {
            link.ran(run.clone()).await;
        }
        Some(run)
    }
}
