//! The flags of `antiphon serve`.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_runtime::Delays;
use antiphon_telephony::SipConfig;
use url::Url;

use super::sip_args::SipArgs;

/// Off loopback the port has to be opened in a firewall, so it is not left to chance.
const WEBRTC_PORT: u16 = 8189;
const SHORTEST_TOKEN: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// The agents' files. The first takes the calls that name none of them.
    #[arg(required = true, value_name = "AGENT.toml")]
    pub agents: Vec<PathBuf>,
    /// Where to serve the page and the API.
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    pub http: SocketAddr,
    /// The one port for browsers' media, UDP and TCP [default: the address of --http; port 8189, or any on loopback].
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = address)]
    webrtc: Option<SocketAddr>,
    /// The address at which browsers and SIP peers reach this machine, when it is behind NAT or in a container.
    #[arg(long, value_name = "IP")]
    pub public_address: Option<IpAddr>,
    /// A STUN or TURN server for browsers, as `stun:HOST:PORT` or `turn:USER:PASSWORD@HOST:PORT`. Repeatable.
    #[arg(long, value_name = "URL", env = "ANTIPHON_ICE_SERVER", hide_env_values = true, value_parser = ice_server)]
    pub ice_server: Vec<serde_json::Value>,
    /// The folder for call records, recordings and agents' databases.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    pub data: PathBuf,
    #[command(flatten)]
    pub store: crate::store::Args,
    #[command(flatten)]
    pub retention: crate::store::Retention,
    /// The most calls at once. More get a 503.
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub max_calls: u32,
    /// Add a span for every RTP packet.
    #[arg(long)]
    pub trace_frames: bool,
    /// The address of Jaeger's UI, for the page's links to traces.
    #[arg(long, value_name = "URL", env = "ANTIPHON_JAEGER", value_parser = web_address)]
    pub jaeger: Option<Url>,
    /// The operator's token for the API, needed when --http is not on loopback. `antiphon tokens` makes narrower ones.
    #[arg(long, env = "ANTIPHON_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Another site whose pages may start calls and read the API. Repeatable.
    #[arg(long, value_name = "ORIGIN", value_parser = web_address)]
    pub allow_origin: Vec<Url>,
    /// For tests: makes `dispatch` or `rtp` late.
    #[arg(long, hide = true, value_name = "STAGE=MS", value_parser = delay)]
    delay: Vec<Delays>,
    #[command(flatten)]
    pub running: super::running_args::RunningArgs,
    #[command(flatten)]
    pub admission: crate::admission::AdmissionArgs,
    #[command(flatten)]
    pub https: crate::http::HttpsArgs,
    #[command(flatten)]
    pub cluster: crate::cluster::ClusterArgs,
    #[command(flatten)]
    pub sip: SipArgs,
    #[command(flatten)]
    pub twilio: crate::http::TwilioArgs,
}

impl Args {
    pub fn check_exposure(&self) -> Result<(), String> {
        self.sip.check_exposure()?;
        let fits_a_cookie = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
        match &self.token {
            None if !self.http.ip().is_loopback() => {
                Err(format!("--http {} is not on loopback: set a token with ANTIPHON_TOKEN or --token", self.http))
            }
            Some(token) if token.len() < SHORTEST_TOKEN || !token.chars().all(fits_a_cookie) => Err(format!(
                "the token must be at least {SHORTEST_TOKEN} letters, digits or -._~+/=; `openssl rand -hex 16` makes one"
            )),
            _ => Ok(()),
        }
    }

    pub fn sip_config(&self, agents: &[AgentFile]) -> Result<SipConfig, String> {
        // SIP that stays on loopback while browsers come from outside has a PBX in front of it, on this machine.
        let is_for_browsers_alone = self.sip.is_on_loopback() && !self.webrtc_address().ip().is_loopback();
        self.sip.config(self.public_address.filter(|_| !is_for_browsers_alone), agents)
    }

    pub fn webrtc_address(&self) -> SocketAddr {
        let port = if self.http.ip().is_loopback() || self.http.port() == 0 { 0 } else { WEBRTC_PORT };
        self.webrtc.unwrap_or(SocketAddr::new(self.http.ip(), port))
    }

    pub fn delays(&self) -> Delays {
        let total = |stage: fn(&Delays) -> Duration| self.delay.iter().map(stage).sum();
        Delays { dispatch: total(|delays| delays.dispatch), rtp: total(|delays| delays.rtp) }
    }
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write an address and a port, such as 127.0.0.1:5060 or [::1]:5060")
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("write a whole address, such as https://example.com")
}

/// As a browser's `RTCIceServer`.
fn ice_server(text: &str) -> Result<serde_json::Value, &'static str> {
    match text.split_once(':') {
        Some(("stun" | "stuns", host)) if !host.is_empty() => Ok(serde_json::json!({"urls": text})),
        Some((scheme @ ("turn" | "turns"), rest)) => {
            let parts = rest.rsplit_once('@').and_then(|(login, host)| Some((login.split_once(':')?, host)));
            let ((user, password), host) = parts.ok_or("a TURN server needs a login: turn:USER:PASSWORD@HOST:PORT")?;
            Ok(serde_json::json!({"urls": format!("{scheme}:{host}"), "username": user, "credential": password}))
        }
        _ => Err("write stun:HOST:PORT or turn:USER:PASSWORD@HOST:PORT"),
    }
}

fn delay(text: &str) -> Result<Delays, &'static str> {
    let parts = text.split_once('=').and_then(|(stage, ms)| Some((stage, ms.parse::<u16>().ok()?)));
    match parts.map(|(stage, ms)| (stage, Duration::from_millis(ms.into()))) {
        Some(("dispatch", dispatch)) => Ok(Delays { dispatch, ..Delays::default() }),
        Some(("rtp", rtp)) => Ok(Delays { rtp, ..Delays::default() }),
        _ => Err("write dispatch=MS or rtp=MS"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_login_is_taken_out_of_the_address() {
        let server = ice_server("turn:desk:p@ss:word@relay.example:3478?transport=tcp").unwrap();
        assert_eq!(server["urls"], "turn:relay.example:3478?transport=tcp");
        assert_eq!((server["username"].as_str(), server["credential"].as_str()), (Some("desk"), Some("p@ss:word")));
        assert!(ice_server("turn:relay.example:3478").unwrap_err().contains("needs a login"));
    }
}
