use std::{net::Ipv4Addr, time::Duration};

use prost::Message;
use serde_json::json;
use toolgate_config::{Config, FilterKind};

use super::*;
use crate::xds::messages::ErrorDetail;
use crate::xds::retained::{DRAIN_PERIOD, MAX_RETAINED_CONFIGS};
use crate::{Gateway, Layout, Proxy, Resources};

/// The name of an `envoy.config.cluster.v3.Cluster`.
#[derive(Message)]
struct Cluster {
    #[prost(string, tag = "1")]
    name: String,
}

fn build_snapshot(number: u64, layout: Layout, port: u16, enforced: bool) -> Arc<Snapshot> {
    let document = json!({
        "auth": "none",
        "access-control": {"enabled": enforced},
        "backends": {"api": {"url": format!("http://127.0.0.1:{port}")}},
        "mcp-router": {"tools": [{"name": "t", "serviceId": "api", "path": "/t"}]},
    });
    let mut gateway = Gateway {
        config: Config::load(&document, FilterKind::Fused).unwrap(),
        document,
        files: BTreeMap::new(),
    };
    gateway.config.digest = number.to_string();
    let listen = (Ipv4Addr::LOCALHOST, 1).into();
    let proxy =
        Proxy { layout, listen, modules: "/m".into(), system_ca: "/ca".into(), access_log: true };
    Arc::new(
        Snapshot::new(number, &gateway.config, Resources::new(&gateway, &proxy).unwrap()).unwrap(),
    )
}

/// A scripted proxy that records each push as `Kind xCount`, and each reported ACK or NACK.
struct FakeEnvoy {
    session: Session,
    first: Arc<Snapshot>,
    rejected_kind: Kind,
    rejected_versions: Vec<&'static str>,
    clusters: Vec<String>,
    /// The config version that it reports.
    version: String,
    now: Instant,
}

impl FakeEnvoy {
    fn connect(first: Arc<Snapshot>) -> Self {
        let mut envoy = Self {
            session: Session::new(vec![]),
            first,
            rejected_kind: Kind::Filter,
            rejected_versions: vec![],
            clusters: vec![],
            version: String::new(),
            now: Instant::now(),
        };
        envoy.send_request(Kind::Cluster, "", None);
        envoy
    }

    fn start_serving(first: Arc<Snapshot>) -> Self {
        let mut envoy = Self::connect(first.clone());
        envoy.offer_snapshot(first);
        envoy
    }

    /// Opens a new stream to a server that remembers these snapshots.
    fn reconnect(&mut self, remembered: Vec<Arc<Snapshot>>, offered: Arc<Snapshot>) -> Vec<String> {
        self.session = Session::new(remembered);
        self.version = self.first.digest.clone();
        self.send_request(Kind::Cluster, "", None);
        assert_eq!(
            self.offer_snapshot(offered),
            [""; 0],
            "it has yet to say which filters it runs"
        );
        for kind in [Kind::Listener, Kind::Routes, Kind::Filter] {
            self.send_request(kind, "", None);
        }
        self.advance_time(Duration::ZERO)
    }

    fn send_request(&mut self, kind: Kind, nonce: &str, error: Option<&str>) {
        let named = self.first.list_resources(kind).filter(|_| !kind.is_wildcard());
        let request = DiscoveryRequest {
            version_info: self.version.clone(),
            node: None,
            resource_names: named.map(|(name, _)| name.clone()).collect(),
            type_url: build_type_url(kind.message_name()),
            response_nonce: nonce.into(),
            error_detail: error.map(|message| ErrorDetail { message: message.into() }),
        };
        self.session.receive(request);
    }

    fn offer_snapshot(&mut self, snapshot: Arc<Snapshot>) -> Vec<String> {
        self.session.offer_snapshot(snapshot);
        self.advance_time(Duration::ZERO)
    }

    fn advance_time(&mut self, time: Duration) -> Vec<String> {
        self.now += time;
        let mut transcript = Vec::new();
        while let Some(step) = self.session.step(self.now).unwrap() {
            transcript.push(match step {
                Step::Report(AckStatus::Accepted(snapshot)) => {
                    format!("accepted {}", snapshot.number)
                }
                Step::Report(AckStatus::Rejected(snapshot, reason)) => {
                    format!("rejected {}: {reason}", snapshot.number)
                }
                Step::Send(push) => self.acknowledge(&push),
            });
        }
        transcript
    }

    fn acknowledge(&mut self, push: &DiscoveryResponse) -> String {
        assert!(
            self.session.step(self.now).unwrap().is_none(),
            "a second push came before the answer to the first"
        );
        let kind = Kind::from_type_url(&push.type_url).unwrap();
        let rejects = kind == self.rejected_kind
            && self.rejected_versions.contains(&push.version_info.as_str());
        self.send_request(kind, &push.nonce, rejects.then_some("no"));
        match kind {
            Kind::Cluster => {
                self.clusters = push
                    .resources
                    .iter()
                    .map(|any| Cluster::decode(&*any.value).unwrap().name)
                    .collect();
                self.send_request(Kind::Listener, "", None);
            }
            Kind::Listener => {
                self.send_request(Kind::Routes, "", None);
                self.send_request(Kind::Filter, "", None);
            }
            _ => {}
        }
        format!("{kind:?} x{}", push.resources.len())
    }
}

#[test]
fn a_new_proxy_gets_everything_in_dependency_order() {
    let first = build_snapshot(1, Layout::Split, 81, false);
    let transcript = FakeEnvoy::connect(first.clone()).offer_snapshot(first);
    assert_eq!(transcript, ["Cluster x1", "Listener x1", "Routes x1", "Filter x3", "accepted 1"]);
}

#[test]
fn a_policy_edit_reaches_only_the_policy_filter() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Split, 81, false));
    assert_eq!(
        envoy.offer_snapshot(build_snapshot(2, Layout::Split, 81, true)),
        ["Filter x1", "accepted 2"]
    );
    assert_eq!(envoy.offer_snapshot(build_snapshot(3, Layout::Split, 81, true)), ["accepted 3"]);
}

#[test]
fn a_moved_backend_keeps_its_old_cluster_and_route_for_calls_in_flight() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Paired, 81, false));
    let transcript = envoy.offer_snapshot(build_snapshot(2, Layout::Paired, 82, false));
    assert_eq!(transcript, ["Cluster x2", "Routes x1", "Filter x1", "accepted 2"]);
    assert_eq!(envoy.session.get_deadline(), Some(envoy.now + DRAIN_PERIOD));
    assert_eq!(envoy.advance_time(DRAIN_PERIOD / 2), [""; 0]);
    assert_eq!(envoy.advance_time(DRAIN_PERIOD / 2), ["Cluster x1", "Routes x1"]);
    assert_eq!(envoy.session.get_deadline(), None);
}

#[test]
fn later_edits_neither_prolong_old_clusters_nor_pile_them_up() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Fused, 81, false));
    envoy.offer_snapshot(build_snapshot(2, Layout::Fused, 82, false));
    envoy.advance_time(DRAIN_PERIOD / 2);
    envoy.offer_snapshot(build_snapshot(3, Layout::Fused, 83, false));
    assert_eq!(envoy.advance_time(DRAIN_PERIOD / 2), ["Cluster x2"]);
    for port in 100..150 {
        envoy.offer_snapshot(build_snapshot(port.into(), Layout::Fused, port, false));
    }
    assert_eq!(envoy.clusters.len(), MAX_RETAINED_CONFIGS);
}

#[test]
fn a_proxy_that_reconnects_keeps_its_clusters_and_falls_back_on_its_own_config() {
    let [first, second] = [1, 2].map(|n| build_snapshot(n.into(), Layout::Fused, 80 + n, false));
    let mut envoy = FakeEnvoy::start_serving(first.clone());
    envoy.rejected_versions = vec!["2"];
    let transcript = envoy.reconnect(vec![first, second.clone()], second);
    assert_eq!(transcript[..4], ["Cluster x2", "Listener x1", "Routes x1", "Filter x1"]);
    assert_eq!(transcript[4..], ["rejected 2: no", "Filter x1", "accepted 1"]);
}

#[test]
fn clusters_that_the_server_does_not_know_stay_until_every_filter_has_moved() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Split, 81, false));
    envoy.rejected_versions = vec!["2"];
    let transcript = envoy.reconnect(vec![], build_snapshot(2, Layout::Split, 82, false));
    assert_eq!(
        transcript,
        ["Listener x1", "Filter x1", "Filter x1", "Filter x1", "rejected 2: no"]
    );
    let transcript = envoy.offer_snapshot(build_snapshot(3, Layout::Split, 83, false));
    assert_eq!(transcript[..3], ["Filter x1"; 3]);
    assert_eq!(transcript[3..], ["Cluster x1", "Routes x1", "accepted 3"]);
    let transcript = envoy.offer_snapshot(build_snapshot(4, Layout::Split, 84, false));
    assert_eq!(transcript.first().unwrap(), "Cluster x2");
}

#[test]
fn a_rejection_puts_every_filter_and_cluster_back() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Split, 81, false));
    let before = envoy.clusters.clone();
    envoy.rejected_versions = vec!["2"];
    let transcript = envoy.offer_snapshot(build_snapshot(2, Layout::Split, 82, true));
    assert_eq!(
        transcript,
        ["Cluster x2", "Filter x2", "rejected 2: no", "Filter x3", "accepted 1"]
    );
    assert_eq!(envoy.advance_time(DRAIN_PERIOD), ["Cluster x1"]);
    assert_eq!(envoy.clusters, before);
}

#[test]
fn a_rejected_fallback_is_not_sent_again_and_the_next_config_is_tried() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Fused, 81, false));
    envoy.rejected_versions = vec!["1", "2"];
    let transcript = envoy.offer_snapshot(build_snapshot(2, Layout::Fused, 81, true));
    assert_eq!(transcript, ["Filter x1", "rejected 2: no", "Filter x1", "rejected 1: no"]);
    assert_eq!(
        envoy.offer_snapshot(build_snapshot(3, Layout::Fused, 81, false)),
        ["Filter x1", "accepted 3"]
    );
}

#[test]
fn a_rejected_cluster_is_not_kept_for_old_filters() {
    let mut envoy = FakeEnvoy::start_serving(build_snapshot(1, Layout::Fused, 81, false));
    envoy.rejected_kind = Kind::Cluster;
    envoy.rejected_versions = vec!["2"];
    let transcript = envoy.offer_snapshot(build_snapshot(2, Layout::Fused, 82, false));
    assert_eq!(transcript, ["Cluster x2", "rejected 2: no", "Cluster x1", "accepted 1"]);
}
