//! Agents that are made of several files, and agents that speak several languages.

mod diction;
mod hosted;
mod includes;
mod meaning;
mod spoken;
mod translations;

use antiphon_agent::AgentFile;
use serde_json::Value;

/// Loads the first of these files, which are names and texts. An error is given without its folder.
fn load(files: &[(&str, &str)]) -> Result<AgentFile, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let loaded = AgentFile::load_with(&folder.path().join(files[0].0), &|_| None);
    loaded.map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
