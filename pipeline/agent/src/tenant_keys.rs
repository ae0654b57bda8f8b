//! A tenant's own provider keys, encrypted at rest. In the tenant's agent files they take the place of the environment
//! variables of the same names.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use antiphon_providers::Secret;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};

use crate::error::AgentFileError;
use crate::field::Field;
use crate::section::Section;
use crate::source::{Environment, Source};
use crate::{file, gateway, variables};

const MASTER_KEY: &str = "ANTIPHON_MASTER_KEY";
const FORMAT: u64 = 1;
const LONGEST_KEY: usize = 8_192;

/// By tenant, then by name: a nonce and the ciphertext, in base64.
type Sealed = BTreeMap<String, BTreeMap<String, String>>;

/// One tenant's part of a file of keys. Errors name the cause, and never hold a key.
pub struct TenantKeys {
    path: PathBuf,
    tenant: String,
    master: Option<Secret>,
}

impl TenantKeys {
    /// The keys of the agent's tenant. The rest of its file is not checked, since it may need them.
    pub fn of_agent(path: &Path, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, AgentFileError> {
        let source = Source::read(path, environment)?.with_includes()?;
        let table = source.parse()?;
        let top = Section::top(&source, &table);
        Self::named_in(&top, environment)?
            .ok_or_else(|| top.error("the agent has no file of keys; add keys = \"keys.json\" under [gateway]"))
    }

    pub(crate) fn named_in(top: &Section<'_>, environment: Environment<'_>) -> Result<Option<Self>, AgentFileError> {
        let path = |field: &Field<'_>| Ok(field.optional_text()?.map(|path| field.source.resolve(&path)));
        let path = top.section("gateway", gateway::KEYS)?.read("keys", path)?.flatten();
        let master = environment(MASTER_KEY).filter(|key| !key.trim().is_empty()).map(Secret::new);
        path.map(|path| Ok(Self { path, tenant: file::tenant(top)?, master })).transpose()
    }

    /// Whose they are.
    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    /// The names of the keys that are set. It needs no master key.
    pub fn names(&self) -> Result<Vec<String>, String> {
        Ok(self.read()?.unwrap_or_default().remove(&self.tenant).unwrap_or_default().into_keys().collect())
    }

    /// Adds or replaces a key.
    pub fn set(&self, name: &str, key: &Secret) -> Result<(), String> {
        if !variables::is_usual_name(name) || name.contains(|c: char| c.is_ascii_lowercase()) {
            return Err("a key is named as a variable is, such as OPENAI_API_KEY; its value is read from input".into());
        }
        let key = key.expose();
        if !(1..=LONGEST_KEY).contains(&key.len()) || !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(format!("a key is 1 to {LONGEST_KEY} ASCII characters, with no space; copy it again"));
        }
        let cipher = self.cipher()?;
        self.change(|sealed| {
            // A file under two master keys could never be read whole.
            if let Some((tenant, (name, text))) =
                sealed.iter().find_map(|(tenant, keys)| Some((tenant, keys.first_key_value()?)))
            {
                self.unseal(&cipher, tenant, name, text)?;
            }
            let text = seal(&cipher, &self.tenant, name, key).ok_or("the system gave no random numbers")?;
            sealed.entry(self.tenant.clone()).or_default().insert(name.into(), text);
            Ok(())
        })
    }

    /// Removes a key. It needs no master key.
    pub fn remove(&self, name: &str) -> Result<(), String> {
        self.change(|sealed| {
            let removed = sealed.get_mut(&self.tenant).and_then(|keys| keys.remove(name));
            removed.map(drop).ok_or_else(|| format!("the tenant `{}` has no key of that name", self.tenant))
        })
    }

    pub(crate) fn open(&self) -> Result<BTreeMap<String, Secret>, String> {
        let missing = || format!("{} does not exist; add a key with `antiphon keys set`", self.path.display());
        let own = self.read()?.ok_or_else(missing)?.remove(&self.tenant).unwrap_or_default();
        let cipher = self.cipher()?;
        own.iter().map(|(name, text)| Ok((name.clone(), self.unseal(&cipher, &self.tenant, name, text)?))).collect()
    }

    fn cipher(&self) -> Result<LessSafeKey, String> {
        let advice = "`openssl rand -hex 32` makes one";
        let master = self.master.as_ref().ok_or_else(|| format!("{MASTER_KEY} is not set; {advice}"))?;
        let digits: Option<Vec<_>> = master.expose().trim().chars().map(|c| c.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 64).unwrap_or_default();
        let bytes: Vec<_> = digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect();
        let key = UnboundKey::new(&AES_256_GCM, &bytes);
        key.map(LessSafeKey::new).map_err(|_| format!("{MASTER_KEY} must be 64 hexadecimal digits; {advice}"))
    }

    fn unseal(&self, cipher: &LessSafeKey, tenant: &str, name: &str, text: &str) -> Result<Secret, String> {
        let opened = BASE64_STANDARD.decode(text).ok().and_then(|mut bytes| {
            let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let key = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), place(tenant, name), rest).ok()?;
            str::from_utf8(key).ok().map(Secret::new)
        });
        let path = self.path.display();
        opened
            .ok_or_else(|| format!("cannot decrypt {name} in {path}: {MASTER_KEY} is another, or the file was changed"))
    }

    /// `None` if there is no file.
    fn read(&self) -> Result<Option<Sealed>, String> {
        let path = self.path.display();
        let text = match std::fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|cause| format!("cannot read {path}: {cause}"))?,
        };
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        match (file["version"].as_u64(), serde_json::from_value(file["tenants"].clone())) {
            (Some(FORMAT), Ok(sealed)) => Ok(Some(sealed)),
            (Some(later), _) if later > FORMAT => {
                Err(format!("{path} is in format {later}, and this release reads {FORMAT}; upgrade Antiphon"))
            }
            _ => Err(format!("{path} is damaged, or is not a file that `antiphon keys` wrote")),
        }
    }

    /// The file is replaced whole, so a server that is starting never reads half of it.
    fn change(&self, change: impl FnOnce(&mut Sealed) -> Result<(), String>) -> Result<(), String> {
        let failed = |cause| format!("cannot write {}: {cause}", self.path.display());
        let folder = File::open(self.path.parent().unwrap_or(&self.path)).map_err(failed)?;
        folder.lock().map_err(failed)?;
        let mut sealed = self.read()?.unwrap_or_default();
        change(&mut sealed)?;
        let draft = self.path.with_added_extension("new");
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft).map_err(failed)?;
        writeln!(file, "{:#}", json!({"version": FORMAT, "tenants": sealed})).map_err(failed)?;
        file.sync_all().and_then(|()| std::fs::rename(&draft, &self.path)).map_err(failed)
    }
}

/// Binds a ciphertext to its tenant and name, so that one copied to another's place does not open.
fn place(tenant: &str, name: &str) -> Aad<String> {
    Aad::from(format!("{FORMAT}/{tenant}/{name}"))
}

fn seal(cipher: &LessSafeKey, tenant: &str, name: &str, key: &str) -> Option<String> {
    let (mut nonce, mut bytes) = ([0; NONCE_LEN], key.as_bytes().to_vec());
    SystemRandom::new().fill(&mut nonce).ok()?;
    cipher.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), place(tenant, name), &mut bytes).ok()?;
    Some(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
}
