//! The SIP flags of `antiphon serve`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use antiphon_agent::AgentFile;
use antiphon_telephony::{Encryption, Media, PortRange, SipConfig, TlsIdentity, TlsTrust, Trunk};
use ipnet::IpNet;

use super::args::address;

const LOGIN_VARIABLE: &str = "ANTIPHON_SIP_LOGIN";

#[derive(clap::Args)]
#[command(next_help_heading = "SIP")]
pub struct SipArgs {
    /// Where to listen for SIP, over UDP and TCP. Port 0 picks a free one; [::]:5060 takes IPv4 and IPv6.
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:5060", value_parser = address)]
    sip: SocketAddr,
    /// A carrier or PBX to register with and call through. Repeatable.
    ///
    /// Write sip:USER@HOST[:PORT][;transport=tcp], or sips:USER@HOST for TLS, with the password in
    /// ANTIPHON_TRUNK_PASSWORD. Options follow after commas, as in `sip:100@pbx.example,agent=clinic,caller-id=100`:
    /// name, agent, tenant, login, register, expires, keep-alive, proxy, caller-id, from and srtp. docs/telephony.md
    /// has them.
    #[arg(long, value_name = "ADDRESS[,OPTION=VALUE]", env = "ANTIPHON_TRUNK")]
    trunk: Vec<String>,
    /// An address or network that may call. Repeatable.
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    sip_allow: Vec<IpNet>,
    /// A user and password that callers must prove by digest. Repeatable.
    #[arg(long, value_name = "USER:PASSWORD", env = LOGIN_VARIABLE, hide_env_values = true)]
    sip_login: Vec<String>,
    /// Where to listen for SIP over TLS, usually port 5061.
    #[arg(long, value_name = "ADDRESS:PORT", value_parser = address, requires = "sip_cert")]
    sip_tls: Option<SocketAddr>,
    /// The certificate chain for --sip-tls, in PEM form.
    #[arg(long, value_name = "FILE", requires = "sip_tls")]
    sip_cert: Option<PathBuf>,
    /// Its private key [default: in the same file].
    #[arg(long, value_name = "FILE", requires = "sip_cert")]
    sip_key: Option<PathBuf>,
    /// Authorities or servers' own certificates to trust when connecting by TLS, beside the system's.
    #[arg(long, value_name = "FILE")]
    sip_ca: Option<PathBuf>,
    /// A network that is not given --public-address. Repeatable [default: those that this machine is on].
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    sip_local: Vec<IpNet>,
    /// A DNS server to ask for trunks and targets, in place of the system's. Repeatable.
    #[arg(long, value_name = "IP[:PORT]", value_delimiter = ',', value_parser = name_server)]
    sip_dns: Vec<SocketAddr>,
    /// The UDP ports for calls' audio, two a call, such as 10000-20000 [default: any].
    #[arg(long, value_name = "FIRST-LAST")]
    rtp_ports: Option<PortRange>,
    /// Whether a call with unencrypted audio is refused.
    #[arg(long, value_name = "WHEN", value_parser = ["optional", "required"], default_value = "optional")]
    srtp: String,
}

impl SipArgs {
    fn listeners(&self) -> impl Iterator<Item = (&'static str, SocketAddr)> {
        [("--sip", self.sip)].into_iter().chain(self.sip_tls.map(|address| ("--sip-tls", address)))
    }

    pub fn is_on_loopback(&self) -> bool {
        self.listeners().all(|(_, address)| address.ip().is_loopback())
    }

    pub fn check_exposure(&self) -> Result<(), String> {
        let registers = self.trunk.iter().flat_map(|trunk| trunk.parse::<Trunk>()).any(|trunk| trunk.registers());
        let has_rules = registers || !self.sip_allow.is_empty() || !self.sip_login.is_empty();
        match self.listeners().find(|(_, address)| !address.ip().is_loopback()) {
            Some((flag, address)) if !has_rules => Err(format!(
                "{flag} {address} is not on loopback, and anyone could call: say who may with --sip-allow CIDR, \
                 {LOGIN_VARIABLE}=USER:PASSWORD or a --trunk that registers"
            )),
            _ => Ok(()),
        }
    }

    pub fn configure(&self, media: &Media) {
        self.rtp_ports.into_iter().for_each(|ports| media.set_ports(ports));
    }

    /// Logins and trunks are read here, since clap would print a wrong one, password and all.
    pub fn config(&self, public_address: Option<IpAddr>, agents: &[AgentFile]) -> Result<SipConfig, String> {
        let logins = self.sip_login.iter().map(|login| login.parse()).collect::<Result<_, _>>();
        let identity =
            self.sip_cert.as_ref().map(|chain| TlsIdentity::read(chain, self.sip_key.as_ref().unwrap_or(chain)));
        Ok(SipConfig {
            address: self.sip,
            tls: self.sip_tls.zip(identity.transpose()?),
            trust: self.sip_ca.as_deref().map(TlsTrust::read).transpose()?.unwrap_or_default(),
            public_address,
            local_networks: if self.sip_local.is_empty() && !self.is_on_loopback() {
                own_networks()
            } else {
                self.sip_local.clone()
            },
            allowed: self.sip_allow.clone(),
            logins: logins.map_err(|cause| format!("--sip-login or {LOGIN_VARIABLE}: {cause}"))?,
            trunks: self.trunks(agents)?,
            name_servers: self.sip_dns.clone(),
            encryption: if self.srtp == "required" { Encryption::Required } else { Encryption::Optional },
        })
    }

    /// Also checks that they and the agents fit each other.
    pub(super) fn trunks(&self, agents: &[AgentFile]) -> Result<Vec<Trunk>, String> {
        let mut trunks: Vec<Trunk> = Vec::new();
        for written in &self.trunk {
            let trunk: Trunk = written.parse().map_err(|cause| format!("--trunk: {cause}"))?;
            let (name, variable) = (trunk.name(), trunk.password_variable());
            if trunks.iter().any(|earlier| earlier.password_variable() == variable) {
                return Err(format!("two trunks are named `{name}`; tell them apart with ,name=NAME"));
            } else if let Some(agent) = trunk.agent().filter(|agent| agents.iter().all(|file| file.name != *agent)) {
                return Err(format!("trunk `{name}` sends its calls to `{agent}`, and no agent has that name"));
            } else if let Some(tenant) = trunk.tenant().filter(|own| agents.iter().all(|file| file.tenant != *own)) {
                return Err(format!("trunk `{name}` is kept for `{tenant}`, and no agent has that tenant"));
            }
            let its_agent = agents.iter().find(|file| trunk.agent() == Some(&file.name));
            let trunk = match std::env::var(&variable) {
                // A file of secrets often ends in a line break.
                Ok(password) => trunk.with_password(password.trim_end_matches(['\r', '\n'])),
                Err(_) if trunk.needs_password() => {
                    return Err(format!(
                        "trunk `{name}` needs its password in {variable}; set it empty if it has none"
                    ));
                }
                Err(_) => trunk,
            };
            trunks.push(trunk.or_of_tenant(its_agent.map(|file| file.tenant.clone())));
        }
        // With no trunks at all, the file is being tried out on a developer's machine.
        if !trunks.is_empty() {
            agents.iter().try_for_each(|file| check_trunks_of(file, &trunks))?;
        }
        Ok(trunks)
    }
}

fn check_trunks_of(file: &AgentFile, trunks: &[Trunk]) -> Result<(), String> {
    let of_transfers = file.script.transfers.iter().flat_map(|target| &target.trunk);
    file.calls_out.trunk.iter().chain(of_transfers).try_for_each(|name| {
        let fault = match trunks.iter().find(|trunk| trunk.name() == name) {
            Some(trunk) if trunk.is_open_to(&file.tenant) => return Ok(()),
            Some(_) => "which is another tenant's",
            None => "and no trunk has that name",
        };
        Err(format!("agent `{}` calls out by `{name}`, {fault}", file.name))
    })
}

fn own_networks() -> Vec<IpNet> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let networks = interfaces.map(|interface| match interface.addr {
        if_addrs::IfAddr::V4(address) => IpNet::new(address.ip.into(), address.prefixlen),
        if_addrs::IfAddr::V6(address) => IpNet::new(address.ip.into(), address.prefixlen),
    });
    networks.flatten().collect()
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let single = |_| text.trim().parse::<IpAddr>().map(IpNet::from);
    text.trim().parse().or_else(single).map_err(|_| "write an address or a network, such as 192.0.2.0/24")
}

fn name_server(text: &str) -> Result<SocketAddr, &'static str> {
    let with_usual_port = |_| text.trim().parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53));
    text.trim().parse().or_else(with_usual_port).map_err(|_| "write an IP address, with a port if it is not 53")
}
