//! Adapts a config document to a proxy whose clusters and virtual hosts are managed by Istio.

use serde_json::{Map, Value, json};
use toolgate_config::{Config, FilterKind, Severity, profile::DEFAULT_PROFILE_NAME};

use crate::{
    gateway::Gateway,
    mesh::{
        error::MeshError,
        target::{ANY_HOST, MeshTarget},
    },
};

/// The sections that make the top-level profile, and that other profiles do not inherit.
const PROFILE_SECTIONS: [&str; 8] =
    ["mcp-router", "access-control", "rule", "trust", "search", "quotas", "cache", "sandbox"];

/// Returns the config without `targets.urlTemplate`, so that every backend URL has a cluster
/// definition.
pub fn define_all_clusters(gateway: &Gateway) -> Result<Gateway, MeshError> {
    reload_document(gateway, set_url_template(gateway, Value::Null))
}

/// Returns the config with Istio's cluster names, and with each profile restricted to its hosts. A
/// plugin sees every host of a listener, and a call that it dispatched on another host would follow
/// that host's routes.
pub fn adapt_to_mesh(gateway: &Gateway, site: &MeshTarget) -> Result<Gateway, MeshError> {
    let mut document = set_url_template(gateway, json!("outbound|{port}||{host}"));
    for profile in &gateway.config.profiles {
        let hosts = site.get_hosts(profile);
        if hosts == [ANY_HOST] || !profile.selector.routes.0.is_empty() {
            continue;
        }
        if profile.location.is_empty() {
            let sections = PROFILE_SECTIONS
                .iter()
                .filter_map(|name| Some((*name, document.shift_remove(*name)?)));
            let sections = Value::from_iter(sections);
            edit_mapping(&mut document, "profiles", |profiles| {
                profiles.insert(DEFAULT_PROFILE_NAME.into(), sections);
            });
        }
        edit_mapping(&mut document, "profiles", |profiles| {
            edit_mapping(profiles, &profile.name, |sections| {
                sections.insert("match".into(), json!({"hosts": hosts}));
            });
        });
    }
    reload_document(gateway, document)
}

fn set_url_template(gateway: &Gateway, template: Value) -> Map<String, Value> {
    let set = |sections: &mut Map<String, Value>| {
        edit_mapping(sections, "targets", |targets| {
            targets.insert("urlTemplate".into(), template.clone());
        });
    };
    let mut document = gateway.document.as_object().cloned().unwrap_or_default();
    set(&mut document);
    if let Some(profiles) = document.get_mut("profiles").and_then(Value::as_object_mut) {
        for sections in profiles.values_mut().filter_map(Value::as_object_mut) {
            if sections.get("targets").is_some_and(|targets| !targets.is_null()) {
                set(sections);
            }
        }
    }
    document
}

/// Edits the mapping under a key, which may be absent or be JSON in a string.
fn edit_mapping(
    parent: &mut Map<String, Value>,
    key: &str,
    edit: impl FnOnce(&mut Map<String, Value>),
) {
    let slot = parent.entry(key).or_insert(Value::Null);
    let mut members =
        toolgate_validate::parse_embedded_json(slot).as_object().cloned().unwrap_or_default();
    edit(&mut members);
    *slot = members.into();
}

fn reload_document(original: &Gateway, document: Map<String, Value>) -> Result<Gateway, MeshError> {
    let document = Value::Object(document);
    let config = Config::load(&document, FilterKind::Fused).map_err(|problems| {
        let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
        MeshError::InvalidAdaptedConfig(Vec::from_iter(errors.map(ToString::to_string)).join("; "))
    })?;
    Ok(Gateway { document, config, files: original.files.clone() })
}
