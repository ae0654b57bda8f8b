//! A hosted provider's `regions` and `health`.

use std::time::Duration;

use antiphon_providers::{HealthCheck, Secret, Watch};
use url::Url;

use super::Vendor;
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const MAX_REGIONS: usize = 8;

impl Vendor {
    /// With `regions`, the vendor's usual address is never used: the first of them stands in for a missing `url`.
    pub(super) fn watch(&self, section: &Section<'_>, url: &mut Option<Url>) -> Result<Watch> {
        let mut regions = Vec::new();
        for field in section.read("regions", |field| field.items(MAX_REGIONS))?.unwrap_or_default() {
            match (self.url(&field)?, &url) {
                (region, None) => *url = region,
                (Some(region), Some(first)) if region != *first && !regions.contains(&region) => regions.push(region),
                _ => {}
            }
        }
        Ok(Watch {
            usual_address: self.host.zip(self.scheme).map(|(host, scheme)| format!("{scheme}s://{host}")),
            regions: regions.into_iter().map(String::from).collect(),
            health: section.get("health").map(|_| health(section)).transpose()?,
        })
    }
}

fn health(provider: &Section<'_>) -> Result<HealthCheck> {
    let section = provider.section("health", &["interval", "failures", "url", "max_queue"])?;
    let (usual, intervals) = (HealthCheck::default(), Duration::from_millis(100)..=Duration::from_secs(3_600));
    let page = section.read("url", page)?.flatten();
    if let Some(field) = section.get("max_queue").filter(|_| section.get("url").is_none()) {
        return Err(field.error("needs `health.url`, the address of the server's /metrics"));
    }
    Ok(HealthCheck {
        interval: section.read("interval", |field| field.duration(intervals))?.unwrap_or(usual.interval),
        failures: section.read("failures", |field| field.count(1..=1_000))?.unwrap_or(usual.failures),
        max_queue: section.read("max_queue", |field| field.count(0..=1_000_000))?.unwrap_or(usual.max_queue),
        page,
    })
}

fn page(field: &Field<'_>) -> Result<Option<Secret>> {
    let Some(text) = field.optional_text()? else { return Ok(None) };
    match Url::parse(&text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Some(Secret::new(url))),
        _ => Err(field.error("must be an address such as \"http://127.0.0.1:8000/metrics\"")),
    }
}
