//! Tools as an agent file describes them, run against real databases and servers.

mod arguments;
mod http;
mod mcp;
mod mistakes;
mod sql;
mod sqlite_files;
mod steps;
mod tokens;

use antiphon_agent::AgentFile;
use antiphon_tools::{Branch, Context, Outcome, Row, Toolbox};
use serde_json::Value;
use tempfile::TempDir;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// A folder with an agent file in it, which is also the agent's data folder.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    /// `text` starts on the second line. An error comes back as it is printed, without the folder.
    fn load(&self, text: &str) -> Result<AgentFile, String> {
        let path = self.0.path().join("agent.toml");
        std::fs::write(&path, format!("name = \"shop\"\n{text}")).unwrap();
        let loaded = AgentFile::load_with(&path, &|_| None);
        loaded.map_err(|error| error.to_string().replace(&format!("{}/", self.0.path().display()), ""))
    }

    fn toolbox(&self, text: &str) -> Toolbox {
        Toolbox::new(self.load(text).unwrap().tools, self.0.path(), "shop", None).unwrap()
    }

    async fn warm(&self, text: &str) -> Toolbox {
        let toolbox = self.toolbox(text);
        toolbox.warm(context().now).await.unwrap();
        toolbox
    }

    /// Why the tools cannot be made ready.
    async fn unready(&self, text: &str) -> String {
        self.toolbox(text).warm(context().now).await.unwrap_err().to_string()
    }
}

/// Serves on loopback, and gives the URL.
async fn listen(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

fn context() -> Context {
    Context {
        call_id: "call-1".into(),
        caller: "+15555550123".into(),
        now: jiff::civil::datetime(2031, 5, 6, 9, 30, 0, 0),
        traceparent: Some(TRACEPARENT.into()),
        writes_before: 0,
        time_zone: jiff::tz::TimeZone::get("America/New_York").ok(),
        variables: row(serde_json::json!({"branch": "north & east"})),
    }
}

fn row(value: Value) -> Row {
    serde_json::from_value(value).unwrap()
}

async fn run(toolbox: &Toolbox, name: &str, arguments: Value) -> Outcome {
    toolbox.run(name, row(arguments), &context()).await
}

/// The rows of a run that must work.
async fn rows(toolbox: &Toolbox, name: &str, arguments: Value) -> Value {
    let outcome = run(toolbox, name, arguments).await;
    assert!(matches!(outcome.branch, Branch::Ok | Branch::Empty), "{outcome:?}");
    outcome.rows.into_iter().collect()
}

#[track_caller]
fn assert_fails(outcome: &Outcome, keys: &[&str], detail: &str) {
    assert_eq!(outcome.keys(), keys, "{outcome:?}");
    assert!(outcome.detail.as_ref().is_some_and(|told| told.contains(detail)), "{outcome:?}");
}

/// What callers might say to break out of a query, a URL, a header or a template.
fn awkward_words() -> Vec<String> {
    let pieces = [
        "'; DROP TABLE visits; --",
        "{{caller}}",
        "}}",
        ":now",
        "$1",
        "?",
        "\"",
        "'",
        "\\",
        "/../",
        "%2F",
        "&a=b",
        "#",
        "+",
        "\r\nX-Admin: yes",
        "${HOME}",
        "é",
        "☎",
        " ",
        "NULL",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mixed = std::iter::repeat_with(|| (0..4).map(|_| pieces[random.usize(..pieces.len())]).collect()).take(30);
    pieces.iter().map(|piece| piece.to_string()).chain(mixed).collect()
}
