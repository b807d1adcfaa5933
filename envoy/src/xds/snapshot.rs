//! One version of all the resources that a proxy is sent.

use std::{collections::BTreeMap, sync::Arc};

use prost_reflect::prost_types::Any;
use serde_json::{Value, json};
use toolgate_config::{Config, SECRET_VARIABLE};

use super::protobuf::{EncodeError, encode};
use crate::{filters, json::build_type_url, resources::Resources, routes};

/// An xDS resource type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cluster,
    Listener,
    Routes,
    Filter,
}

impl Kind {
    /// Returns the fully qualified name of this type's protobuf message.
    pub fn message_name(self) -> &'static str {
        match self {
            Self::Cluster => "envoy.config.cluster.v3.Cluster",
            Self::Listener => "envoy.config.listener.v3.Listener",
            Self::Routes => "envoy.config.route.v3.RouteConfiguration",
            Self::Filter => "envoy.config.core.v3.TypedExtensionConfig",
        }
    }

    /// Returns the type with this protobuf type URL, if toolgate serves it.
    pub fn from_type_url(url: &str) -> Option<Self> {
        [Self::Cluster, Self::Listener, Self::Routes, Self::Filter]
            .into_iter()
            .find(|k| build_type_url(k.message_name()) == url)
    }

    /// Whether a proxy subscribes to every resource of this type, and not to resources by name.
    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

/// One xDS resource, as JSON for comparison and as protobuf for sending.
#[derive(Debug)]
pub struct Resource {
    pub json: Value,
    pub encoded: Any,
}

impl Resource {
    /// Encodes `json` as a resource of type `kind`.
    pub fn new(kind: Kind, json: Value) -> Result<Arc<Self>, EncodeError> {
        Ok(Arc::new(Self { encoded: encode(kind.message_name(), &json)?, json }))
    }
}

// Protobuf maps are encoded in no fixed order, so the bytes cannot be compared.
impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Eq for Resource {}

/// Resources of one type, by name.
pub type ResourceMap = BTreeMap<String, Arc<Resource>>;

/// The encoded xDS resources of one config.
#[derive(Debug)]
pub struct Snapshot {
    /// Counts the configs this server has published, from 1.
    pub number: u64,
    /// The config's digest, which is also the xDS version.
    pub digest: String,
    /// The environment variables without which a proxy rejects it.
    pub(super) variables: Vec<String>,
    resources: BTreeMap<Kind, ResourceMap>,
}

impl Snapshot {
    /// Encodes the `rendered` resources of `config` as snapshot `number`.
    pub fn new(number: u64, config: &Config, rendered: Resources) -> Result<Self, EncodeError> {
        let Resources { clusters, listener, routes, filters } = rendered;
        let rds = json!({"rds": {"route_config_name": routes::NAME, "config_source": filters::render_ads_source()}});
        let listener =
            listener.render(rds, filters.iter().map(filters::render_ecds_reference).collect());
        let kinds = [
            (Kind::Cluster, clusters),
            (Kind::Listener, vec![listener]),
            (Kind::Routes, vec![routes::render_table(routes)]),
            (Kind::Filter, filters),
        ];
        let mut resources = BTreeMap::<Kind, ResourceMap>::new();
        for (kind, list) in kinds {
            for json in list {
                let name = json.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
                resources.entry(kind).or_default().insert(name, Resource::new(kind, json)?);
            }
        }
        let is_needed = |name: &&str| *name != SECRET_VARIABLE || config.needs_secret();
        let variables = config
            .collect_environment_variables()
            .into_iter()
            .filter(is_needed)
            .map(Into::into)
            .collect();
        Ok(Self { number, digest: config.digest.clone(), variables, resources })
    }

    /// Lists the resources of one type, each with its name.
    pub(super) fn list_resources(
        &self,
        kind: Kind,
    ) -> impl Iterator<Item = (&String, &Arc<Resource>)> {
        self.resources.get(&kind).into_iter().flatten()
    }
}
