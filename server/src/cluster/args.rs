//! The flags by which a node is known to the others.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use url::Url;

const LONGEST_NAME: usize = 253;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// This node's name in records, when nodes share a --database [default: its advertised address].
    #[arg(long, value_name = "NAME", env = "ANTIPHON_NODE", value_parser = name)]
    node: Option<String>,
    /// Where the other nodes reach --http [default: its address, or this machine's first if it listens on all].
    #[arg(long, value_name = "HOST[:PORT]", env = "ANTIPHON_ADVERTISE", value_parser = advertised)]
    advertise: Option<(String, Option<u16>)>,
}

impl ClusterArgs {
    /// The node's name, and its `HOST:PORT`.
    pub(super) fn identity(&self, bound: SocketAddr) -> (String, String) {
        let address = match &self.advertise {
            Some((host, port)) => format!("{host}:{}", port.unwrap_or(bound.port())),
            None if bound.ip().is_unspecified() => SocketAddr::new(own_address(bound), bound.port()).to_string(),
            None => bound.to_string(),
        };
        (self.node.clone().unwrap_or_else(|| address.clone()), address)
    }
}

fn own_address(bound: SocketAddr) -> IpAddr {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let addresses = interfaces.filter(|it| !it.is_loopback() && !it.is_link_local()).map(|it| it.ip());
    let served = addresses.filter(|address| address.is_ipv4() || bound.is_ipv6());
    served.min_by_key(IpAddr::is_ipv6).unwrap_or(Ipv4Addr::LOCALHOST.into())
}

fn name(text: &str) -> Result<String, String> {
    let fits = (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
    fits.then(|| text.to_owned()).ok_or(format!("write 1 to {LONGEST_NAME} ASCII characters, with no spaces"))
}

fn advertised(text: &str) -> Result<(String, Option<u16>), &'static str> {
    let text = text.parse::<std::net::Ipv6Addr>().map_or_else(|_| text.to_owned(), |address| format!("[{address}]"));
    // A scheme that has no default port keeps every port.
    let url = Url::parse(&format!("node://{text}")).ok().filter(|_| !text.contains(['/', '@', '?', '#']));
    let parts = url.and_then(|url| Some((url.host_str()?.to_owned(), url.port())));
    parts
        .filter(|(host, port)| !["", "0.0.0.0", "[::]"].contains(&host.as_str()) && *port != Some(0))
        .ok_or("write a host that other nodes can reach, with no scheme, such as 10.0.0.5 or voice-1.example:8080")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(advertise: Option<&str>, bound: &str) -> (String, String) {
        let advertise = advertise.map(|text| advertised(text).unwrap());
        ClusterArgs { node: None, advertise }.identity(bound.parse().unwrap())
    }

    #[test]
    fn a_node_is_known_by_an_address_that_can_be_dialled() {
        assert_eq!(identity(None, "127.0.0.1:8081"), ("127.0.0.1:8081".into(), "127.0.0.1:8081".into()));
        assert_eq!(identity(Some("voice-1.example"), "0.0.0.0:8080").1, "voice-1.example:8080");
        assert_eq!(identity(Some("10.0.0.5:80"), "0.0.0.0:8080").1, "10.0.0.5:80");
        assert_eq!(identity(Some("fd00::5"), "[::]:8080").1, "[fd00::5]:8080");
        assert!(!identity(None, "0.0.0.0:8080").1.starts_with("0.0.0.0"));
        for wrong in ["", "http://a", "a/b", "me@a", "0.0.0.0", "::", "a:0", "a:70000", "a b"] {
            assert!(advertised(wrong).is_err(), "{wrong}");
        }
    }
}
