//! One quota for each tenant, which all its agents share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use antiphon_agent::{AgentFile, QuotaConfig};
use antiphon_runtime::Quota;

/// By tenant.
pub type Quotas = HashMap<String, Arc<Quota>>;

/// One agent may state its tenant's quota for all of them. Those that state one must agree.
pub fn of_tenants(files: &[AgentFile]) -> Result<Quotas, String> {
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
    let quota =
        |file: &AgentFile| Some((file.tenant.clone(), Arc::new(Quota::new(file.gateway.quota, Instant::now())?)));
    Ok(stated.into_values().filter_map(quota).collect())
}
