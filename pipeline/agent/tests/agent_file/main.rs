//! Agent files, read from disk as users write them.

mod calls_out;
mod flows;
mod mistakes;
mod saved_forms;
mod schema;
mod settings;
mod tenant_keys;
mod webhooks;

use antiphon_agent::AgentFile;

/// Loads `bytes` as `agent.toml`. An error comes back as it is printed, without the folder.
fn load_bytes(bytes: &[u8], variables: &[(&str, &str)]) -> Result<AgentFile, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("agent.toml");
    std::fs::write(&path, bytes).unwrap();
    AgentFile::load_with(&path, &|name| {
        variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string())
    })
    .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

/// Loads a file whose first line gives a name, and whose second line starts `rest`.
fn load(rest: &str, variables: &[(&str, &str)]) -> Result<AgentFile, String> {
    load_bytes(format!("name = \"shop\"\n{rest}").as_bytes(), variables)
}

const HOSTED: &str = include_str!("../../../../examples/hosted/agent.toml");
const KEYS: [(&str, &str); 3] = [("DEEPGRAM_API_KEY", "dg"), ("OPENAI_API_KEY", "oa"), ("CARTESIA_API_KEY", "ca")];
