//! One proxy's ADS stream as a state machine, with no I/O in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use super::{
    messages::{DiscoveryRequest, DiscoveryResponse},
    protobuf::EncodeError,
    rejection,
    retained::Retained,
    snapshot::{Kind, ResourceMap, Snapshot},
};
use crate::json::build_type_url;

/// A proxy's response to a whole snapshot.
#[derive(Clone, Debug)]
pub enum AckStatus {
    /// The proxy acknowledged every resource of the snapshot.
    Accepted(Arc<Snapshot>),
    /// The proxy rejected a resource of the snapshot, with this message.
    Rejected(Arc<Snapshot>, String),
}

/// An action that a [`Session`] requests from the server.
#[derive(Debug)]
pub enum Step {
    /// Send this response to the proxy.
    Send(Box<DiscoveryResponse>),
    /// Report the proxy's response to a snapshot.
    Report(AckStatus),
}

/// Brings a proxy to a snapshot, one acknowledged push at a time: new clusters and routes go before
/// the filters that use them, and old ones are removed after a drain period. Envoy may apply part of a push
/// that it rejects, so a rejection is followed by the last snapshot it accepted.
///
/// After each [`offer_snapshot`](Self::offer_snapshot) or [`receive`](Self::receive), and at the
/// [deadline](Self::get_deadline), call [`step`](Self::step) until it returns `None`.
#[derive(Default)]
pub struct Session {
    subscriptions: BTreeMap<Kind, Subscription>,
    offered: Option<Arc<Snapshot>>,
    target: Option<Arc<Snapshot>>,
    /// Whether the proxy's response to `target` has yet to be reported.
    is_report_pending: bool,
    last_good: Option<Arc<Snapshot>>,
    /// The snapshots that the proxy may be running, until it reports its filters' version.
    candidates: Vec<Arc<Snapshot>>,
    /// Whether `retained` has every resource that the proxy's filters use.
    is_known: bool,
    retained: Retained,
    pending_ack: Option<(Kind, ResourceMap)>,
    rejection: Option<String>,
    nonce: u64,
}

#[derive(Default)]
struct Subscription {
    names: BTreeSet<String>,
    accepted: ResourceMap,
    /// Whether `accepted` is exactly what the proxy has. False before the first push and after a
    /// NACK.
    is_exact: bool,
    /// Whether the proxy came with resources from an earlier stream.
    is_resumed: bool,
}

impl Session {
    /// Starts a session. `accepted` has the snapshots that proxies accepted recently, oldest first.
    /// The last is the fallback of a new proxy.
    pub fn new(accepted: Vec<Arc<Snapshot>>) -> Self {
        Self { last_good: accepted.last().cloned(), candidates: accepted, ..Self::default() }
    }

    /// Returns the time at which [`step`](Self::step) must next be called, if there is one.
    pub fn get_deadline(&self) -> Option<Instant> {
        self.retained.get_next_expiry()
    }

    /// Makes `snapshot` the next target.
    pub fn offer_snapshot(&mut self, snapshot: Arc<Snapshot>) {
        self.offered = Some(snapshot);
    }

    /// Handles a subscription, ACK or NACK from the proxy.
    pub fn receive(&mut self, request: DiscoveryRequest) {
        let Some(kind) = Kind::from_type_url(&request.type_url) else { return };
        if kind == Kind::Filter {
            self.identify_running_config(&request.version_info);
        }
        let subscription = self.subscriptions.entry(kind).or_insert_with(|| Subscription {
            is_resumed: !request.version_info.is_empty(),
            ..Subscription::default()
        });
        let is_acknowledgement = request.response_nonce == self.nonce.to_string();
        if let Some((_, pushed)) =
            self.pending_ack.take_if(|(awaited, _)| *awaited == kind && is_acknowledgement)
        {
            self.rejection = request.error_detail.map(|status| status.message);
            subscription.is_exact = self.rejection.is_none();
            if subscription.is_exact {
                subscription.accepted = pushed;
            }
        }
        if !kind.is_wildcard() {
            subscription.names = request.resource_names.into_iter().collect();
            subscription.accepted.retain(|name, _| subscription.names.contains(name));
        }
    }

    /// Finds the snapshot that a reconnecting proxy runs by its filters' `version`, since node ids
    /// need not be unique.
    fn identify_running_config(&mut self, version: &str) {
        let candidates = std::mem::take(&mut self.candidates);
        if let Some(running) = candidates.into_iter().rfind(|known| known.digest == version) {
            self.retained.retain_snapshot(&running);
            self.is_known = true;
            self.last_good = Some(running);
        }
    }

    /// Returns the next action, or `None` if the session is waiting.
    pub fn step(&mut self, now: Instant) -> Result<Option<Step>, EncodeError> {
        self.retained.expire(now);
        if self.pending_ack.is_some() {
            return Ok(None);
        }
        if let Some((reason, rejected)) = self.rejection.take().zip(self.target.clone()) {
            self.last_good.take_if(|good| good.number == rejected.number);
            self.target = self.last_good.clone();
            self.is_report_pending = true;
            let reason = rejection::explain(reason, &rejected);
            return Ok(Some(Step::Report(AckStatus::Rejected(rejected, reason))));
        }
        if let Some(offered) = self.offered.take() {
            self.target = Some(offered);
            self.is_report_pending = true;
        }
        let Some(target) = self.target.clone() else { return Ok(None) };
        let has_unknown_clusters = !self.is_known
            && self.subscriptions.get(&Kind::Cluster).is_some_and(|clusters| clusters.is_resumed);
        let push = if has_unknown_clusters {
            self.push_filters_first(&target)
        } else {
            self.push_clusters_first(&target)?
        };
        if push.is_some() || !self.has_subscribed_to_all(&target) {
            return Ok(push);
        }
        if !std::mem::take(&mut self.is_report_pending) {
            return Ok(None);
        }
        self.retained.mark_active(&target, now);
        self.is_known = true;
        self.last_good = Some(target.clone());
        Ok(Some(Step::Report(AckStatus::Accepted(target))))
    }

    fn push_clusters_first(&mut self, target: &Snapshot) -> Result<Option<Step>, EncodeError> {
        for kind in [Kind::Cluster, Kind::Listener, Kind::Routes, Kind::Filter] {
            let desired = self.retained.add_to(kind, self.select_subscribed(kind, target))?;
            if let Some(push) = self.push(kind, desired, &target.digest) {
                if kind == Kind::Filter {
                    self.retained.retain_snapshot(target);
                }
                return Ok(Some(push));
            }
        }
        Ok(None)
    }

    /// Returns the next push for a proxy that has unknown clusters. A cluster push removes those
    /// that it omits, so it waits until no filter needs them. Filters are pushed one at a time in
    /// name order, because a NACK would not undo the others. That puts Envoy's own first, and the
    /// router stage last.
    fn push_filters_first(&mut self, target: &Snapshot) -> Option<Step> {
        if let Some(push) = self.push_subscribed(Kind::Listener, target) {
            return Some(push);
        }
        let filters = self.select_subscribed(Kind::Filter, target);
        let mut desired = ResourceMap::new();
        for (name, filter) in &filters {
            desired.insert(name.clone(), filter.clone());
            // Only the last push may let the proxy be recognised as running the target.
            let version = if desired.len() == filters.len() { &target.digest } else { "partial" };
            if let Some(push) = self.push(Kind::Filter, desired.clone(), version) {
                return Some(push);
            }
        }
        let are_filters_updated = if self.subscriptions.contains_key(&Kind::Listener) {
            self.has_subscribed_to_all(target)
        } else {
            !desired.is_empty()
        };
        if !are_filters_updated {
            return None;
        }
        [Kind::Cluster, Kind::Routes]
            .into_iter()
            .find_map(|kind| self.push_subscribed(kind, target))
    }

    fn push_subscribed(&mut self, kind: Kind, target: &Snapshot) -> Option<Step> {
        self.push(kind, self.select_subscribed(kind, target), &target.digest)
    }

    fn select_subscribed(&self, kind: Kind, target: &Snapshot) -> ResourceMap {
        let names = self.subscriptions.get(&kind).map(|subscription| &subscription.names);
        let is_requested =
            |name: &String| kind.is_wildcard() || names.is_some_and(|names| names.contains(name));
        target
            .list_resources(kind)
            .filter(|(name, _)| is_requested(name))
            .map(|(name, found)| (name.clone(), found.clone()))
            .collect()
    }

    /// Whether the proxy has subscribed to every filter of `target`, and to its routes if it uses
    /// toolgate's listener.
    fn has_subscribed_to_all(&self, target: &Snapshot) -> bool {
        let is_requested = |kind| {
            self.select_subscribed(kind, target).len() == target.list_resources(kind).count()
        };
        is_requested(Kind::Filter)
            && (is_requested(Kind::Routes) || !self.subscriptions.contains_key(&Kind::Listener))
    }

    fn push(&mut self, kind: Kind, desired: ResourceMap, version: &str) -> Option<Step> {
        let subscription = self.subscriptions.get(&kind)?;
        let is_applied = |name: &String, resource| {
            subscription.is_exact && subscription.accepted.get(name) == Some(resource)
        };
        // Envoy keeps a named resource that a push omits, so an unchanged filter is not reloaded.
        let changed = desired
            .iter()
            .filter(|(name, resource)| kind.is_wildcard() || !is_applied(name, resource));
        let changed: Vec<_> = changed.map(|(_, resource)| resource).collect();
        let is_current = if kind.is_wildcard() {
            subscription.is_exact && subscription.accepted == desired
        } else {
            changed.is_empty()
        };
        if is_current {
            return None;
        }
        self.nonce += 1;
        let response = DiscoveryResponse {
            version_info: version.into(),
            resources: changed.into_iter().map(|resource| resource.encoded.clone()).collect(),
            type_url: build_type_url(kind.message_name()),
            nonce: self.nonce.to_string(),
        };
        self.pending_ack = Some((kind, desired));
        Some(Step::Send(Box::new(response)))
    }
}

#[cfg(test)]
mod tests;
