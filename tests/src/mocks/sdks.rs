//! The messages that pass the mocks, kept so that the vendors' own SDKs can judge them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// A long run repeats itself, and must not grow without end.
const MOST_OF_A_TYPE: usize = 400;

#[derive(Clone, Default)]
pub(super) struct Typed(BTreeMap<String, Vec<Value>>);

impl Typed {
    pub fn add(&mut self, sdk_type: &str, message: &Value) {
        let messages = self.0.entry(sdk_type.into()).or_default();
        if messages.len() < MOST_OF_A_TYPE {
            messages.push(message.clone());
        }
    }

    pub fn into_messages(self) -> Vec<(String, Value)> {
        self.0.into_iter().flat_map(|(name, all)| all.into_iter().map(move |one| (name.clone(), one))).collect()
    }
}

/// The Python that has the vendors' SDKs. `scripts/test` installs them.
pub fn sdk_python() -> PathBuf {
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/sdks/bin/python");
    assert!(python.exists(), "the vendors' SDKs are not installed; run scripts/test");
    python
}

/// What the SDKs find wrong with messages, each given with its type as `module:Type`.
pub async fn sdk_verdict(messages: &[(String, Value)]) -> Result<(), String> {
    let mut checker = Command::new(sdk_python())
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("sdks/check.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("Python starts");
    let lines: String = messages.iter().map(|message| format!("{}\n", json!(message))).collect();
    let mut input = checker.stdin.take().expect("a pipe");
    // If it stops reading, its output says why.
    let (_, output) = tokio::join!(async move { input.write_all(lines.as_bytes()).await }, checker.wait_with_output());
    let output = output.expect("Python ends");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(()) } else { Err(said) }
}
