//! The result cache: unfiltered results, encrypted and shared by a proxy's workers.
//!
//! Envoy never frees a shared key, so the cache is a fixed set of slots, and a result replaces
//! whatever was in its slot. A result that is too large for its slot goes in a tier of larger ones.

mod key;
mod plaintext;

pub use key::{CacheKey, CacheKeyInputs};

use plaintext::PlaintextCache;
use std::rc::Rc;
use toolgate_config::operations::CacheLimits;
use toolgate_protocol::digest::Key;
use toolgate_protocol::{BackendContent, Content, Headers, Keys, wire};
use toolgate_stage::table::get_slot_index;
use toolgate_stage::{Context, Host, Metric, MetricKind};
use toolgate_validate::spec::CacheScope;

/// Request headers that are part of the key, or that are the same for every caller.
const SAFE_VARY_HEADERS: [&str; 6] =
    ["accept", "accept-encoding", "accept-language", "origin", "user-agent", "x-tenant-id"];

/// One profile's cache.
pub struct Cache {
    profile_name: String,
    keys: Keys,
    /// From small slots to large ones.
    tiers: [Tier; 3],
    plaintexts: PlaintextCache,
    counters: Option<LookupCounters>,
}

struct Tier {
    slot_count: usize,
    slot_bytes: usize,
}

struct LookupCounters {
    hits: Rc<Metric>,
    misses: Rc<Metric>,
}

/// Whether a response's status and headers allow caching it in `scope`.
pub fn is_storable(headers: &Headers, scope: CacheScope) -> bool {
    let is_shared = scope == CacheScope::Shared;
    let join_values = |name| {
        let values = headers.get_all(name).collect::<Vec<_>>().join(&b',');
        String::from_utf8_lossy(&values).to_ascii_lowercase()
    };
    let directives = join_values("cache-control");
    let is_forbidden = directives.contains("no-store")
        || directives.contains("no-cache")
        || (is_shared && directives.contains("private"));
    let is_safe_vary =
        |name: &str| if is_shared { SAFE_VARY_HEADERS.contains(&name) } else { name != "*" };
    matches!(headers.status(), 200 | 203 | 204)
        && !is_forbidden
        && !headers.has_media_type(Headers::EVENT_STREAM)
        && !headers.has("set-cookie")
        && join_values("vary")
            .split(',')
            .map(str::trim)
            .all(|name| name.is_empty() || is_safe_vary(name))
}

impl Cache {
    pub fn new(profile_name: &str, limits: &CacheLimits, keys: &Keys, has_metrics: bool) -> Cache {
        let create_tier = |slot_count: usize, total_bytes: usize| Tier {
            slot_count,
            slot_bytes: total_bytes.checked_div(slot_count).unwrap_or(0),
        };
        let create_counter = |result| {
            Metric::new(
                MetricKind::Counter,
                "cache_lookups_total",
                &[("profile", profile_name), ("result", result)],
            )
        };
        Cache {
            profile_name: profile_name.into(),
            keys: keys.clone(),
            tiers: [
                create_tier(limits.max_entries, limits.max_bytes / 4),
                create_tier(limits.max_entries.div_ceil(32), limits.max_bytes / 2),
                create_tier(limits.max_entries.div_ceil(1024), limits.max_bytes / 4),
            ],
            plaintexts: PlaintextCache::default(),
            counters: has_metrics.then(|| LookupCounters {
                hits: create_counter("hit"),
                misses: create_counter("miss"),
            }),
        }
    }

    /// Looks a result up, and records the hit or miss.
    pub fn get(
        &self,
        CacheKey(key): &CacheKey,
        cx: &mut Context,
    ) -> Option<BackendContent<Content>> {
        let content = self.read_slot(key, 0, cx.host);
        cx.actions.audit.add_string("cache", if content.is_some() { "hit" } else { "miss" });
        if let Some(counters) = &self.counters {
            cx.actions.increment_counter(if content.is_some() {
                &counters.hits
            } else {
                &counters.misses
            });
        }
        content
    }

    pub fn insert(
        &self,
        CacheKey(key): &CacheKey,
        content: &BackendContent<Content>,
        ttl_seconds: u32,
        host: &dyn Host,
    ) {
        let expires_at = host.now_ms() + u64::from(ttl_seconds) * 1000;
        let sealed = self.keys.seal(&[b"result", key], &(expires_at, content), host);
        let Some(tier_index) =
            self.tiers.iter().position(|tier| sealed.len() + size_of::<Key>() < tier.slot_bytes)
        else {
            return;
        };
        self.write_slot(key, tier_index, &sealed, host);
        if tier_index > 0 {
            self.write_slot(key, 0, &[tier_index as u8], host);
        }
    }

    /// A slot holds a key, and then an encrypted result or the index of the tier that has it.
    fn read_slot(
        &self,
        key: &Key,
        tier_index: usize,
        host: &dyn Host,
    ) -> Option<BackendContent<Content>> {
        let (stored, _) = host.get_shared_data(&self.get_slot_name(key, tier_index)?)?;
        match stored.strip_prefix(key)? {
            [larger_tier] if usize::from(*larger_tier) > tier_index => {
                self.read_slot(key, usize::from(*larger_tier), host)
            }
            sealed => {
                let decrypt = || self.keys.open_packed(&[b"result", key], sealed);
                let plaintext = self.plaintexts.get_or_decrypt(key, sealed, decrypt)?;
                let (expires_at, content): (u64, _) = wire::unpack(&plaintext)?;
                (host.now_ms() < expires_at).then_some(content)
            }
        }
    }

    fn write_slot(&self, key: &Key, tier_index: usize, value: &[u8], host: &dyn Host) {
        if let Some(name) = self.get_slot_name(key, tier_index) {
            host.set_shared_data(&name, &[key, value].concat(), None);
        }
    }

    fn get_slot_name(&self, key: &Key, tier_index: usize) -> Option<String> {
        let slot_index = get_slot_index(key, self.tiers.get(tier_index)?.slot_count);
        Some(format!("toolgate/cache/{}/{tier_index}/{slot_index}", self.profile_name))
    }
}
