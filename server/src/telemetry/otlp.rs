//! Where spans go and who they say they are from, by the standard `OTEL_*` variables.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::thread;
use std::time::Duration;

use opentelemetry::{Array, KeyValue, Value};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{SpanExporter, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use reqwest::Url;

const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// A collector. The exporter reads the same variables again, and the headers and the timeout besides.
pub(super) struct Destination {
    grpc: bool,
    endpoint: String,
}

impl Destination {
    /// `None` when tracing is turned off.
    pub(super) fn from_environment() -> Result<Option<Self>, String> {
        if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        match variable("OTEL_TRACES_EXPORTER").map(|value| value.to_ascii_lowercase()).as_deref() {
            Some("none") => return Ok(None),
            Some(names) if !names.split(',').any(|name| name.trim() == "otlp") => {
                return Err(format!("OTEL_TRACES_EXPORTER is `{names}`; use `otlp` or `none`"));
            }
            _ => {}
        }
        let grpc = match otlp_variable("PROTOCOL") {
            None => false,
            Some((_, protocol)) if protocol.eq_ignore_ascii_case("http/protobuf") => false,
            Some((_, protocol)) if protocol.eq_ignore_ascii_case("grpc") => true,
            Some((name, protocol)) => return Err(format!("{name} is `{protocol}`; use `http/protobuf` or `grpc`")),
        };
        let endpoint = match otlp_variable("ENDPOINT") {
            Some((name, endpoint)) if !grpc && !is_http_url(&endpoint) => {
                return Err(format!("{name} is not a URL that begins with http:// or https://"));
            }
            Some((_, endpoint)) => endpoint,
            None => if grpc { "http://localhost:4317" } else { "http://localhost:4318" }.to_owned(),
        };
        Ok(Some(Self { grpc, endpoint }))
    }

    pub(super) fn exporter(&self) -> Result<SpanExporter, String> {
        let builder = SpanExporter::builder();
        let built = if !self.grpc {
            builder.with_http().with_http_client(self.http_client()?).build()
        } else if has_scheme(&self.endpoint, "http") {
            builder.with_tonic().build()
        } else {
            // Left to itself, the gRPC exporter trusts no certificate at all.
            builder.with_tonic().with_tls_config(ClientTlsConfig::new().with_enabled_roots()).build()
        };
        built.map_err(|error| format!("cannot export traces: {error}"))
    }

    /// The exporter's own client cannot be built on a machine with no root certificates, and it would send spans
    /// that are meant for this machine to a proxy.
    fn http_client(&self) -> Result<reqwest::blocking::Client, String> {
        let url = Url::parse(&self.endpoint).map_err(|error| error.to_string())?;
        let timeout = otlp_variable("TIMEOUT").and_then(|(_, text)| text.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MS);
        let mut builder = reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout));
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        // A blocking client may not be built on a thread of the runtime.
        let built = thread::spawn(|| builder.build()).join().map_err(|_| "cannot make an HTTP client for OTLP")?;
        built.map_err(|error| format!("cannot make an HTTP client for OTLP: {error}"))
    }
}

/// The host and port, without the credentials that a URL may hold.
impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = self.endpoint.split_once("://").map_or(&*self.endpoint, |(_, rest)| rest);
        let host = rest.split(['/', '?']).next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
        write!(formatter, "{host} (OTLP over {})", if self.grpc { "gRPC" } else { "HTTP" })
    }
}

pub(super) fn resource() -> Resource {
    let ip = own_address().to_string();
    Resource::builder_empty()
        .with_attributes([
            KeyValue::new("service.name", "antiphon"),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
            // Jaeger takes a child that outlasts its parent for clock skew, unless both name the same host.
            // Version 1 looks for `ip`, and version 2 for `host.ip`.
            KeyValue::new("ip", ip.clone()),
            KeyValue::new("host.ip", Value::Array(Array::String(vec![ip.into()]))),
        ])
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn own_address() -> IpAddr {
    let addresses = if_addrs::get_if_addrs().unwrap_or_default().into_iter().map(|interface| interface.ip());
    addresses.filter(|ip| !ip.is_loopback()).min_by_key(IpAddr::is_ipv6).unwrap_or(Ipv4Addr::LOCALHOST.into())
}

fn is_http_url(endpoint: &str) -> bool {
    Url::parse(endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn has_scheme(endpoint: &str, scheme: &str) -> bool {
    endpoint.split_once("://").is_some_and(|(found, _)| found.eq_ignore_ascii_case(scheme))
}

/// A setting for traces, or else for all signals, with the name under which it was found.
fn otlp_variable(setting: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
