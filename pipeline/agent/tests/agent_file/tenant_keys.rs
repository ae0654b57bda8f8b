//! A tenant's keys at rest, and mistakes in `[gateway]`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use antiphon_agent::{AgentFile, TenantKeys};
use antiphon_providers::Secret;
use tempfile::TempDir;

use crate::load;

const MASTER: &str = "00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF";

struct Folder(TempDir);

impl Folder {
    /// In which the tenant `acme` has a key.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.keys("acme", MASTER).set("OPENAI_API_KEY", &Secret::new("acmes-own")).unwrap();
        folder
    }

    fn agent(&self, tenant: &str) -> PathBuf {
        let path = self.0.path().join("agent.toml");
        let text = format!("name = 'a'\ntenant = '{tenant}'\nllm.provider = 'openai'\ngateway.keys = 'keys.json'");
        std::fs::write(&path, text).unwrap();
        path
    }

    fn keys(&self, tenant: &str, master: &str) -> TenantKeys {
        TenantKeys::of_agent(&self.agent(tenant), &|_| Some(master.into())).unwrap()
    }

    /// The LLM's key.
    fn load(&self, tenant: &str, master: &str) -> Result<String, String> {
        let environment = |name: &str| Some(if name == "OPENAI_API_KEY" { "the-servers" } else { master }.into());
        let file = AgentFile::load_with(&self.agent(tenant), &environment).map_err(|error| error.cause)?;
        Ok(file.llm.primary.endpoint.key.unwrap().expose().into())
    }

    fn rewrite(&self, from: &str, to: &str) {
        let path = self.0.path().join("keys.json");
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    }
}

#[test]
fn a_key_is_its_tenants_alone_and_is_not_in_the_file_as_text() {
    let folder = Folder::new();
    assert_eq!(
        (folder.load("acme", MASTER), folder.load("other", MASTER)),
        (Ok("acmes-own".into()), Ok("the-servers".into()))
    );
    let path = folder.0.path().join("keys.json");
    assert!(!std::fs::read_to_string(&path).unwrap().contains("acmes-own"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    folder.rewrite("acme", "other");
    assert!(folder.load("other", MASTER).unwrap_err().contains("cannot decrypt OPENAI_API_KEY"));
}

#[test]
fn a_wrong_master_key_or_file_stops_the_agent_and_never_falls_back_on_the_servers_key() {
    let (folder, another) = (Folder::new(), MASTER.replace('0', "1"));
    for (master, cause) in [("", "is not set"), ("hunter2", "64 hexadecimal digits"), (&another, "cannot decrypt")] {
        assert!(folder.load("acme", master).unwrap_err().contains(cause), "{cause}");
    }
    assert!(folder.keys("other", &another).set("A_KEY", &Secret::new("k")).unwrap_err().contains("cannot decrypt"));
    folder.rewrite("\"version\": 1", "\"version\": 2");
    assert!(folder.load("acme", MASTER).unwrap_err().contains("in format 2"));
    folder.rewrite("{", "<");
    assert!(folder.keys("acme", MASTER).set("A_KEY", &Secret::new("k")).unwrap_err().contains("is damaged"));
    assert!(load("gateway.keys = 'keys.json'", &[]).unwrap_err().contains("antiphon keys set"));
}

#[test]
fn settings_that_would_not_do_what_they_say_are_refused() {
    for (file, cause) in [
        ("gateway.never_redact = ['Voss']", "add `redact = true`"),
        ("gateway.small.model = 'tiny'", "has no `provider`"),
        ("gateway.quota.requests_per_minute = 0", "must be from 1"),
        ("gateway.redact = true\nllm = { provider = 'openai-realtime', key = 'k' }", "hears the caller's own voice"),
    ] {
        assert!(load(file, &[]).unwrap_err().contains(cause), "{file}");
    }
}
