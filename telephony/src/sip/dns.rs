//! Finds the servers behind a SIP URI (RFC 3263, without NAPTR). Only trunks and targets are ever looked up.

use std::net::{IpAddr, SocketAddr};
use std::sync::OnceLock;
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use rsipstack::resolver::sip_resolver::{LookupSource, SrvRecord, resolve_logic};
use rsipstack::sip::uri::ParamsExt;
use rsipstack::sip::{Domain, Scheme, Transport, Uri};

use super::address::host_name;

/// A URI's servers beyond these are not tried.
const MOST_HOPS: usize = 8;
const QUERY_LIMIT: Duration = Duration::from_secs(2);

/// A server to send to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Hop {
    pub transport: Transport,
    pub address: SocketAddr,
    /// What its certificate must name: the URI's host, not the SRV record's (RFC 5922 §4).
    pub name: String,
}

/// The transport that a URI insists on.
pub(super) fn transport_of(uri: &Uri) -> Option<Transport> {
    if uri.scheme == Some(Scheme::Sips) { Some(Transport::Tls) } else { uri.transport().copied() }
}

pub(super) struct Dns {
    servers: Vec<SocketAddr>,
    resolver: OnceLock<Result<TokioResolver, String>>,
}

impl Dns {
    /// With no servers, it asks the system's.
    pub fn new(servers: Vec<SocketAddr>) -> Self {
        Self { servers, resolver: OnceLock::new() }
    }

    /// In the order in which to try them. There is at least one.
    pub async fn hops(&self, uri: &Uri) -> Result<Vec<Hop>, String> {
        let (name, transport) = (host_name(uri), transport_of(uri));
        // RFC 6761 §6.4. The resolver would still try it under the system's search domains.
        if name.trim_end_matches('.').to_ascii_lowercase().ends_with(".invalid") {
            return Err(format!("{name} is only a placeholder; give a real address in its place"));
        }
        let secure = transport == Some(Transport::Tls);
        let found = resolve_logic(self, &Domain(name.clone()), uri.host_with_port.port, transport, secure).await;
        let found = found.map_err(|_| match self.resolver() {
            Ok(_) => format!("DNS gives no address for {name}"),
            Err(cause) => cause,
        })?;
        let hops = found.into_iter().take(MOST_HOPS);
        Ok(hops.map(|hop| Hop { transport: hop.transport, address: hop.addr, name: name.clone() }).collect())
    }

    fn resolver(&self) -> Result<&TokioResolver, String> {
        let build = || {
            let mut builder = match &self.servers[..] {
                [] => TokioResolver::builder_tokio().map_err(|cause| format!("DNS is not set up: {cause}"))?,
                servers => {
                    let config = ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
                    TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
                }
            };
            builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
            builder.options_mut().timeout = QUERY_LIMIT;
            builder.build().map_err(|cause| format!("DNS is not set up: {cause}"))
        };
        self.resolver.get_or_init(build).as_ref().map_err(String::clone)
    }
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    server.connections.iter_mut().for_each(|connection| connection.port = address.port());
    server
}

#[async_trait::async_trait]
impl LookupSource for Dns {
    async fn lookup_srv(&self, name: &str) -> Result<Vec<SrvRecord>, String> {
        let found = self.resolver()?.srv_lookup(format!("{}.", name.trim_end_matches('.'))).await;
        let found = found.map_err(|cause| cause.to_string())?;
        let records = found.answers().iter().filter_map(|record| match &record.data {
            RData::SRV(srv) => Some(SrvRecord {
                target: srv.target.to_ascii(),
                port: srv.port,
                priority: srv.priority,
                weight: srv.weight,
            }),
            _ => None,
        });
        Ok(records.collect())
    }

    async fn lookup_a_aaaa(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        let found = self.resolver()?.lookup_ip(name).await.map_err(|cause| cause.to_string())?;
        let mut addresses: Vec<_> = found.iter().collect();
        addresses.sort_by_key(IpAddr::is_ipv6);
        Ok(addresses)
    }
}
