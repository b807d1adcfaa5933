//! Quotas, counted exactly across a proxy's workers.

use std::collections::BTreeMap;
use toolgate_config::operations::Quota;
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{Reason, RpcError, ToolFingerprints, wire};
use toolgate_stage::table::{Record, SharedTable};
use toolgate_stage::{Context, Host};
use toolgate_validate::Tool;

/// Overall counters have a table of their own, so that a large number of callers cannot fill it.
const OVERALL_COUNTERS: SharedTable =
    SharedTable { name: "overall", bucket_count: 64, bucket_size: 64, evicts: false };
const CALLER_COUNTERS: SharedTable =
    SharedTable { name: "callers", bucket_count: 4096, bucket_size: 64, evicts: false };

/// Creates the tables, if `profile` has a quota or a concurrency limit.
pub fn create_tables(profile: &PolicyProfilePlan, host: &dyn Host) {
    let limits = &profile.endpoint.stateless;
    if !profile.quotas.is_empty()
        || limits.max_concurrent_requests.is_some()
        || limits.max_concurrent_requests_per_principal.is_some()
    {
        OVERALL_COUNTERS.create_buckets(host);
        CALLER_COUNTERS.create_buckets(host);
    }
}

/// A quota or a concurrency limit.
pub struct Limit<'a> {
    pub name: &'a str,
    /// Part of the counter's key, so changing it resets the counter. Concurrency limits pass 0,
    /// which config validation rejects for quotas, so their keys cannot collide.
    pub window_seconds: u32,
    pub per_caller: Option<u64>,
    pub overall: Option<u64>,
}

/// One limit's record in a shared table.
pub struct QuotaCounter {
    pub table: &'static SharedTable,
    pub key: Key,
    pub limit: u64,
}

impl<'a> Limit<'a> {
    fn from_quota(name: &'a str, quota: &Quota) -> Limit<'a> {
        Limit {
            name,
            window_seconds: quota.window_seconds,
            per_caller: quota.per_caller,
            overall: quota.overall,
        }
    }

    /// Iterates over the counters that apply to `principal`: its own, then the overall one.
    pub fn iter_counters(
        self,
        profile: &PolicyProfilePlan,
        principal: &str,
    ) -> impl Iterator<Item = QuotaCounter> {
        let scopes =
            [(&CALLER_COUNTERS, principal, self.per_caller), (&OVERALL_COUNTERS, "", self.overall)];
        scopes.into_iter().filter_map(move |(table, owner, limit)| {
            let limit = limit?;
            let key = derive_key(&[
                &self.window_seconds.to_le_bytes(),
                profile.name.as_bytes(),
                self.name.as_bytes(),
                owner.as_bytes(),
            ]);
            Some(QuotaCounter { table, key, limit })
        })
    }
}

impl QuotaCounter {
    /// Returns the end of the window that was charged, or else the milliseconds to wait.
    fn add_cost(&self, cost: u64, window_ms: u64, host: &dyn Host) -> Result<u64, u64> {
        let now_ms = host.now_ms();
        let mut result = Err(window_ms);
        let stored = self.table.update(&self.key, host, &mut |record| {
            let expires_at = record.as_ref().map_or(now_ms + window_ms, |record| record.expires_at);
            let total = record.as_ref().map_or(0, get_used_units) + cost;
            result = if total > self.limit {
                Err(expires_at.saturating_sub(now_ms))
            } else {
                Ok(expires_at)
            };
            result.is_ok().then(|| Record { expires_at, value: wire::pack(&total, Vec::new()) })
        });
        stored.map_err(|_| window_ms).and(result)
    }

    /// Subtracts `cost`, unless the window that ends at `expires_at` is over.
    fn subtract_cost(&self, cost: u64, expires_at: u64, host: &dyn Host) {
        let _ = self.table.update(&self.key, host, &mut |record| {
            let total = get_used_units(&record.filter(|record| record.expires_at == expires_at)?)
                .saturating_sub(cost);
            Some(Record { expires_at, value: wire::pack(&total, Vec::new()) })
        });
    }

    fn get_remaining_units(&self, host: &dyn Host) -> u64 {
        self.limit
            .saturating_sub(self.table.get(&self.key, host).as_ref().map_or(0, get_used_units))
    }
}

fn get_used_units(record: &Record) -> u64 {
    wire::unpack(&record.value).unwrap_or(0)
}

/// What one call has been charged.
#[derive(Default)]
pub struct QuotaCharge {
    cost: u64,
    /// Each counter, with the end of the window that was charged.
    counters: Vec<(QuotaCounter, u64)>,
}

impl QuotaCharge {
    /// Charges the tool's quota. After an error, [`QuotaCharge::refund`] undoes a partial charge.
    pub fn charge(
        &mut self,
        tool: &Tool,
        profile: &PolicyProfilePlan,
        principal: &str,
        cx: &mut Context,
    ) -> Result<(), RpcError> {
        let Some(rate_limit) = &tool.metadata.runtime.rate_limit else { return Ok(()) };
        let Some(quota) = profile.quotas.get(&rate_limit.key) else { return Ok(()) };
        cx.actions.audit.add_string("quota", &rate_limit.key);
        self.cost = rate_limit.cost_units.unwrap_or(1).into();
        for counter in Limit::from_quota(&rate_limit.key, quota).iter_counters(profile, principal) {
            match counter.add_cost(self.cost, u64::from(quota.window_seconds) * 1000, cx.host) {
                Ok(expires_at) => self.counters.push((counter, expires_at)),
                Err(delay_ms) => {
                    let message = format!("The quota for tool {} is exhausted", tool.name);
                    return Err(
                        RpcError::new(Reason::QuotaExceeded, message).with_retry_after(delay_ms)
                    );
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.counters.is_empty()
    }

    pub fn refund(&mut self, host: &dyn Host) {
        for (counter, expires_at) in self.counters.drain(..) {
            counter.subtract_cost(self.cost, expires_at, host);
        }
    }
}

/// Returns the tools that cost more than `principal` has left.
pub fn list_over_quota_tools(
    profile: &PolicyProfilePlan,
    principal: &str,
    host: &dyn Host,
) -> ToolFingerprints {
    if profile.quotas.is_empty() {
        return ToolFingerprints::default();
    }
    let mut remaining_units = BTreeMap::new();
    for (name, quota) in &profile.quotas {
        let counters = Limit::from_quota(name, quota).iter_counters(profile, principal);
        remaining_units.insert(
            name,
            counters.map(|counter| counter.get_remaining_units(host)).min().unwrap_or(u64::MAX),
        );
    }
    let is_over_quota = |tool: &&Tool| {
        tool.metadata.runtime.rate_limit.as_ref().is_some_and(|limit| {
            remaining_units
                .get(&limit.key)
                .is_some_and(|units| *units < limit.cost_units.unwrap_or(1).into())
        })
    };
    profile.iter_served_tools().filter(is_over_quota).map(|tool| tool.fingerprint).collect()
}
