//! The clusters and dispatch routes of earlier configs, for as long as a call may still need them.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    protobuf::EncodeError,
    snapshot::{Kind, Resource, ResourceMap, Snapshot},
};
use crate::routes;

/// How long a replaced config's resources are kept. A call uses the config that it started with
/// throughout its upload, token request, handshake and retries.
pub const DRAIN_PERIOD: Duration = Duration::from_secs(60);
/// The largest number of configs whose resources are kept.
pub const MAX_RETAINED_CONFIGS: usize = 32;

/// The resources of the configs that a proxy may still use, oldest first.
#[derive(Default)]
pub struct Retained(VecDeque<RetainedConfig>);

struct RetainedConfig {
    number: u64,
    clusters: ResourceMap,
    routes: ResourceMap,
    /// `None` while a filter may still start calls with this config.
    expires_at: Option<Instant>,
}

impl Retained {
    /// Keeps the resources of `snapshot` with no expiry, because a filter may run it from now on.
    pub fn retain_snapshot(&mut self, snapshot: &Snapshot) {
        let all = |kind| {
            snapshot
                .list_resources(kind)
                .map(|(name, resource)| (name.clone(), resource.clone()))
                .collect()
        };
        self.0.retain(|config| config.number != snapshot.number);
        self.0.push_back(RetainedConfig {
            number: snapshot.number,
            clusters: all(Kind::Cluster),
            routes: all(Kind::Routes),
            expires_at: None,
        });
    }

    /// Records that every filter runs `snapshot`, which starts the drain period of the other
    /// configs.
    pub fn mark_active(&mut self, snapshot: &Snapshot, now: Instant) {
        for config in &mut self.0 {
            config.expires_at.get_or_insert(now + DRAIN_PERIOD);
        }
        self.retain_snapshot(snapshot);
        self.0.drain(..self.0.len().saturating_sub(MAX_RETAINED_CONFIGS));
    }

    /// Removes the configs whose drain period has ended.
    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|config| config.expires_at.is_none_or(|expires_at| now < expires_at));
    }

    /// Returns the earliest time at which a drain period ends.
    pub fn get_next_expiry(&self) -> Option<Instant> {
        self.0.iter().filter_map(|config| config.expires_at).min()
    }

    /// Adds the retained clusters or dispatch routes to the `desired` resources of this kind.
    pub fn add_to(&self, kind: Kind, mut desired: ResourceMap) -> Result<ResourceMap, EncodeError> {
        for config in self.0.iter().rev() {
            let retained = match kind {
                Kind::Cluster => &config.clusters,
                Kind::Routes => &config.routes,
                Kind::Listener | Kind::Filter => break,
            };
            for (name, old) in retained {
                match (kind, desired.get_mut(name)) {
                    (Kind::Cluster, None) => {
                        desired.insert(name.clone(), old.clone());
                    }
                    (Kind::Routes, Some(new)) if new != old => {
                        let merged = routes::retain_old_dispatch_routes(&new.json, &old.json);
                        if merged != new.json {
                            *new = Resource::new(kind, merged)?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(desired)
    }
}
