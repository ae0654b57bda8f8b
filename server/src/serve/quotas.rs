//! One quota for each tenant, which all its agents share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use antiphon_agent::{AgentFile, QuotaConfig};
use antiphon_runtime::Quota;

/// By tenant.
#[derive(Clone, Default)]
pub(super) struct Quotas(HashMap<String, (QuotaConfig, Arc<Quota>)>);

impl Quotas {
    /// The quotas of these agents. One that has not changed keeps what has been used of it.
    ///
    /// One agent may state its tenant's quota for all of them. Those that state one must agree.
    pub(super) fn following(&self, files: &[AgentFile]) -> Result<Self, String> {
        let mut stated = HashMap::new();
        for file in files.iter().filter(|file| file.gateway.quota != QuotaConfig::default()) {
            let first: &AgentFile = stated.entry(&file.tenant).or_insert(file);
            if first.gateway.quota != file.gateway.quota {
                return Err(format!(
                    "the agents `{}` and `{}` give the tenant `{}` different quotas; keep one [gateway.quota]",
                    first.name, file.name, file.tenant
                ));
            }
        }
        let quota = |file: &AgentFile| {
            let config = file.gateway.quota;
            let quota = match self.0.get(&file.tenant) {
                Some((before, quota)) if *before == config => quota.clone(),
                _ => Arc::new(Quota::new(config, Instant::now())?),
            };
            Some((file.tenant.clone(), (config, quota)))
        };
        Ok(Self(stated.into_values().filter_map(quota).collect()))
    }

    pub(super) fn of(&self, tenant: &str) -> Option<&Arc<Quota>> {
        self.0.get(tenant).map(|(_, quota)| quota)
    }

    pub(super) fn is_same_for(&self, tenant: &str, other: &Self) -> bool {
        self.of(tenant).map(Arc::as_ptr) == other.of(tenant).map(Arc::as_ptr)
    }
}
