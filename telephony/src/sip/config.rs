//! How a SIP listener is set up.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

use super::sdp::Encryption;
use super::tls::{TlsIdentity, TlsTrust};
use super::trunk::Trunk;

/// What a [`SipListener`](crate::SipListener) listens on, whom it lets call, and which trunks it keeps.
#[derive(Clone)]
pub struct SipConfig {
    /// For UDP and TCP. Port 0 picks one that is free for both. `[::]` takes IPv4 as well.
    pub address: SocketAddr,
    /// Where to listen for TLS, and as whom.
    pub tls: Option<(SocketAddr, TlsIdentity)>,
    /// The certificates that are trusted when we connect by TLS.
    pub trust: TlsTrust,
    /// What `Contact`, `Via` and SDP name in place of the bound address, for peers of the same IP version.
    pub public_address: Option<IpAddr>,
    /// Peers on our side of the NAT, which are given the bound address all the same.
    pub local_networks: Vec<IpNet>,
    /// Where calls may come from. With neither this nor `logins`, only loopback and registered trunks may call.
    pub allowed: Vec<IpNet>,
    /// If there are any, a caller must prove one of them.
    pub logins: Vec<Login>,
    /// The first takes the calls out that name none.
    pub trunks: Vec<Trunk>,
    /// DNS servers to ask in place of the system's.
    pub name_servers: Vec<SocketAddr>,
    /// Whether calls must use SRTP.
    pub encryption: Encryption,
}

impl SipConfig {
    /// UDP and TCP on `address`, and nothing more.
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            tls: None,
            trust: TlsTrust::default(),
            public_address: None,
            local_networks: Vec::new(),
            allowed: Vec::new(),
            logins: Vec::new(),
            trunks: Vec::new(),
            name_servers: Vec::new(),
            encryption: Encryption::default(),
        }
    }
}

/// A user and a password for digest authentication, written `USER:PASSWORD`.
#[derive(Clone)]
pub struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

impl FromStr for Login {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once(':').filter(|(user, password)| is_login_name(user) && !password.is_empty());
        let (user, password) = parts.ok_or("write USER:PASSWORD")?;
        Ok(Self { user: user.into(), password: password.into() })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("user", &self.user).finish_non_exhaustive()
    }
}

/// Whether it can stand between the quotes of a digest header.
pub(super) fn is_login_name(user: &str) -> bool {
    !user.is_empty() && user.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}
