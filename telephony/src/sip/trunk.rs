//! A carrier or a PBX that we keep in touch with, as it is written on the command line.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use rsipstack::sip::{Param, Scheme, Uri};

use super::config::{Login, is_login_name};
use super::dns::transport_of;
use super::sdp::Encryption;
use super::target::{sip_uri, user_for};

const OPTIONS: &str = "name, agent, tenant, login, register, expires, keep-alive, proxy, caller-id, from and srtp";
const DEFAULT_NAME: &str = "default";

/// `sip:[USER@]HOST[:PORT][;transport=tcp|tls][,OPTION=VALUE]...`
#[derive(Clone)]
pub struct Trunk {
    name: String,
    /// The account, or only the server.
    pub(super) uri: Uri,
    proxy: Option<Uri>,
    agent: Option<String>,
    tenant: Option<String>,
    login_name: Option<String>,
    password: Option<String>,
    register: Option<bool>,
    /// What a registration asks for, in seconds.
    pub(super) expires: u32,
    /// `None` turns keep-alives off.
    pub(super) keep_alive: Option<Duration>,
    pub(super) caller_id: Option<String>,
    /// `From` always names the account, and only `P-Asserted-Identity` the caller ID.
    pub(super) calls_as_account: bool,
    pub(super) encryption: Option<Encryption>,
}

impl FromStr for Trunk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',').map(str::trim);
        let mut trunk = Self {
            name: DEFAULT_NAME.into(),
            uri: server(parts.next().unwrap_or_default())?,
            proxy: None,
            agent: None,
            tenant: None,
            login_name: None,
            password: None,
            register: None,
            // Short, since over UDP only the next REGISTER shows that a registrar has restarted and forgotten us.
            expires: 120,
            // Under the 30 s for which many NATs keep a UDP mapping.
            keep_alive: Some(Duration::from_secs(25)),
            caller_id: None,
            calls_as_account: false,
            encryption: None,
        };
        for option in parts {
            let (key, value) =
                option.split_once('=').ok_or_else(|| format!("write each of {OPTIONS} as OPTION=VALUE"))?;
            trunk.set(key, value).map_err(|cause| format!("`{key}` {cause}"))?;
        }
        if trunk.user().is_none() && (trunk.register == Some(true) || trunk.calls_as_account) {
            return Err("the address needs a user, as in sip:USER@HOST".into());
        }
        Ok(trunk)
    }
}

/// The scheme may be left out. `sips:` is taken to mean TLS to this server, which is what carriers mean by it.
fn server(text: &str) -> Result<Uri, String> {
    let has_scheme = ["sip:", "sips:"].iter().any(|scheme| text.to_ascii_lowercase().starts_with(scheme));
    let mut uri = sip_uri(&format!("{}{text}", if has_scheme { "" } else { "sip:" }))?;
    uri.params = transport_of(&uri).map(Param::Transport).into_iter().collect();
    uri.scheme = Some(Scheme::Sip);
    Ok(uri)
}

fn either(value: &str, [yes, no]: [&str; 2]) -> Result<bool, String> {
    if value == yes || value == no { Ok(value == yes) } else { Err(format!("must be {yes} or {no}")) }
}

fn seconds(value: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let seconds = value.trim_end_matches('s').parse().ok().filter(|seconds| range.contains(seconds));
    seconds.ok_or_else(|| format!("must be from {} to {} seconds", range.start(), range.end()))
}

impl Trunk {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let is_name =
            matches!(value.len(), 1..=64) && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match key {
            "name" if is_name => self.name = value.into(),
            "agent" if is_name => self.agent = Some(value.into()),
            "tenant" if is_name => self.tenant = Some(value.into()),
            "name" | "agent" | "tenant" => return Err("must be up to 64 letters, digits, `-`, `_` or `.`".into()),
            "login" if is_login_name(value) => self.login_name = Some(value.into()),
            "login" => return Err("must be a user name with no spaces or quotes".into()),
            "register" => self.register = Some(either(value, ["yes", "no"])?),
            "expires" => self.expires = seconds(value, 2..=86_400)?,
            "keep-alive" => {
                self.keep_alive = Some(Duration::from_secs(seconds(value, 0..=3600)?.into())).filter(|s| !s.is_zero());
            }
            "proxy" => self.proxy = Some(server(value).map_err(|cause| format!("is wrong: {cause}"))?),
            "caller-id" => self.caller_id = Some(user_for(value).ok_or("must be a number or an extension")?),
            "from" => self.calls_as_account = either(value, ["account", "caller-id"])?,
            "srtp" => {
                let required = either(value, ["required", "optional"])?;
                self.encryption = Some(if required { Encryption::Required } else { Encryption::Optional });
            }
            "password" => return Err("is read from the environment, so that other users cannot see it".into()),
            _ => return Err(format!("is no option of a trunk; they are {OPTIONS}")),
        }
        Ok(())
    }

    /// What calls out choose it by. `default` if it was given none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The agent that takes its calls when nothing in them names another.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// The only tenant that may call out through it, if it is not shared.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Keeps it for this tenant's calls out, unless it names a tenant itself.
    pub fn or_of_tenant(self, tenant: Option<String>) -> Self {
        Self { tenant: self.tenant.or(tenant), ..self }
    }

    /// Whether this tenant may call out through it.
    pub fn is_open_to(&self, tenant: &str) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    /// Whether it registers: unless told otherwise, it does if its address has a user.
    pub fn registers(&self) -> bool {
        self.register.unwrap_or(self.user().is_some())
    }

    /// Whether it is of no use without a password. A trunk that knows us by our address needs none.
    pub fn needs_password(&self) -> bool {
        self.registers() || self.login_name.is_some()
    }

    /// The environment variable for its password.
    pub fn password_variable(&self) -> String {
        match self.name.as_str() {
            DEFAULT_NAME => "ANTIPHON_TRUNK_PASSWORD".into(),
            name => format!("ANTIPHON_TRUNK_{}_PASSWORD", name.to_ascii_uppercase().replace(['-', '.'], "_")),
        }
    }

    /// Sets what challenges are answered with.
    pub fn with_password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    pub(super) fn user(&self) -> Option<&String> {
        self.uri.auth.as_ref().map(|auth| &auth.user)
    }

    pub(super) fn login(&self) -> Option<Login> {
        let user = self.login_name.as_ref().or(self.user()).filter(|user| is_login_name(user))?;
        Some(Login { user: user.clone(), password: self.password.clone()? })
    }

    /// Its server, with no user.
    pub(super) fn server(&self) -> Uri {
        Uri { auth: None, ..self.uri.clone() }
    }

    /// Where its requests are sent first. A proxy that names no transport has the server's.
    pub(super) fn first_hop(&self) -> Uri {
        match &self.proxy {
            Some(proxy) if proxy.params.is_empty() => Uri { params: self.uri.params.clone(), ..proxy.clone() },
            Some(proxy) => proxy.clone(),
            None => self.server(),
        }
    }

    /// The `Route` that takes a request for `uri` through the trunk, unless it goes there by itself.
    pub(super) fn route_to(&self, uri: &Uri) -> Option<String> {
        let first = self.first_hop();
        (first.host_with_port != uri.host_with_port).then(|| format!("<{first};lr>").to_ascii_lowercase())
    }
}

impl fmt::Debug for Trunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trunk").field("name", &self.name).field("uri", &self.uri.to_string()).finish_non_exhaustive()
    }
}

/// Reads any text as a trunk, a login and a target. What is accepted must fit a header.
#[cfg(feature = "fuzzing")]
pub(super) fn fuzz(text: &str) {
    use super::target::{Referral, target_uri};

    let _ = text.parse::<Login>();
    let trunk = text.parse::<Trunk>().ok().map(|trunk| trunk.first_hop().to_string());
    let uris = [trunk, target_uri(text, "pbx"), Referral::read(text, "pbx").map(|referral| referral.uri)];
    assert!(uris.iter().flatten().all(|uri| uri.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'>')));
}
