//! How a hosted provider is watched.

use std::time::Duration;

use url::{Position, Url};

use crate::{Endpoint, Secret};

/// Where else a service is, and how it is probed.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// The vendor's own scheme and host. `None` for an embedded model.
    pub usual_address: Option<String>,
    /// Other addresses of the same service.
    pub regions: Vec<String>,
    /// `None` if the file says nothing of it.
    pub health: Option<HealthCheck>,
}

/// How often a service is probed, and what counts against it.
#[derive(Clone, Debug)]
pub struct HealthCheck {
    /// Between probes.
    pub interval: Duration,
    /// This many failures in a row open its breaker.
    pub failures: u32,
    /// A health or metrics page. Its address may hold a token.
    pub page: Option<Secret>,
    /// More waiting requests than this, on that page, open its breaker.
    pub max_queue: u32,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self { interval: Duration::from_secs(10), failures: 3, page: None, max_queue: 10 }
    }
}

impl Endpoint {
    /// The address that is used, or at least its scheme and host.
    pub fn address(&self) -> Option<&str> {
        self.url.as_deref().or(self.watch.usual_address.as_deref())
    }

    /// Its host and port, which are safe to show.
    pub fn host(&self) -> Option<String> {
        Some(Url::parse(self.address()?).ok()?[Position::BeforeHost..Position::AfterPort].to_owned())
    }
}
