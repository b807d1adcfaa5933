//! Limits on concurrent calls, enforced exactly across a proxy's workers.

use crate::quota::{Limit, QuotaCounter};
use serde::{Deserialize, Serialize};
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::{Reason, RpcError, wire};
use toolgate_stage::Host;
use toolgate_stage::table::Record;
use toolgate_validate::Tool;

const RETRY_AFTER_MS: u64 = 1000;
/// Added to a call's own timeouts, for the token request and the handshake before it.
const LEASE_MARGIN_MS: u64 = 30_000;

/// One call in progress. It expires, in case its worker never releases it.
#[derive(Serialize, Deserialize)]
struct Lease {
    id: u64,
    expires_at: u64,
}

/// One call's leases under the concurrency limits.
#[derive(Default)]
pub struct ConcurrencyPermit {
    lease_id: u64,
    counters: Vec<QuotaCounter>,
}

impl ConcurrencyPermit {
    /// After an error, [`ConcurrencyPermit::release`] returns any lease that was acquired.
    pub fn acquire(
        &mut self,
        tool: &Tool,
        profile: &PolicyProfilePlan,
        principal: &str,
        host: &dyn Host,
    ) -> Result<(), RpcError> {
        let settings = &profile.endpoint.stateless;
        let limit = Limit {
            name: "",
            window_seconds: 0,
            per_caller: settings.max_concurrent_requests_per_principal.map(|count| count as u64),
            overall: settings.max_concurrent_requests.map(|count| count as u64),
        };
        for counter in limit.iter_counters(profile, principal) {
            if self.counters.is_empty() {
                self.lease_id = u64::from_le_bytes(host.generate_random());
            }
            let timeout_ms = tool.backend.as_ref().map_or(0, |backend| backend.total_timeout_ms());
            let expires_at = host.now_ms() + timeout_ms + LEASE_MARGIN_MS;
            let add_lease = |leases: &mut Vec<Lease>| {
                leases.push(Lease { id: self.lease_id, expires_at });
                leases.len() as u64 <= counter.limit
            };
            if !update_leases(&counter, host, &add_lease) {
                let message =
                    format!("Too many calls are in progress: the limit is {}", counter.limit);
                return Err(
                    RpcError::new(Reason::TooManyCalls, message).with_retry_after(RETRY_AFTER_MS)
                );
            }
            self.counters.push(counter);
        }
        Ok(())
    }

    pub fn release(&mut self, host: &dyn Host) {
        for counter in self.counters.drain(..) {
            update_leases(&counter, host, &|leases| {
                leases.extract_if(.., |lease| lease.id == self.lease_id).count() > 0
            });
        }
    }
}

/// Stores the changed list of leases if `change` returns true, and returns whether it did.
fn update_leases(
    counter: &QuotaCounter,
    host: &dyn Host,
    change: &dyn Fn(&mut Vec<Lease>) -> bool,
) -> bool {
    let now_ms = host.now_ms();
    let mut is_changed = false;
    let stored = counter.table.update(&counter.key, host, &mut |record| {
        let mut leases: Vec<Lease> =
            record.and_then(|record| wire::unpack(&record.value)).unwrap_or_default();
        leases.retain(|lease| now_ms < lease.expires_at);
        is_changed = change(&mut leases);
        let expires_at = leases.iter().map(|lease| lease.expires_at).max().unwrap_or(0);
        is_changed.then(|| Record { expires_at, value: wire::pack(&leases, Vec::new()) })
    });
    stored.is_ok() && is_changed
}
