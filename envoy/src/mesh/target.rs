//! The namespace, names and hosts under which a gateway is deployed on a mesh.

use serde_json::{Value, json};
use toolgate_config::Profile;
use toolgate_validate::target::BaseUrl;

use crate::{
    json::merge_objects,
    layout::{Layout, Plugin},
};

/// The host name that matches every host.
pub const ANY_HOST: &str = "*";

/// The location of a gateway in a Kubernetes cluster, and the source of its modules.
#[derive(Clone, Debug)]
pub struct MeshTarget {
    /// The first part of each resource's name.
    pub name: String,
    /// The namespace of the `Gateway` and of every rendered resource.
    pub namespace: String,
    /// The name of the `Gateway` resource.
    pub gateway: String,
    /// The hosts of profiles that have no `match.hosts`.
    pub hosts: Vec<String>,
    /// The URL from which a module is pulled, with `{module}` in place of its name.
    pub module_url: String,
    /// How the stages are divided among filters.
    pub layout: Layout,
}

impl MeshTarget {
    /// Builds a resource named `<name>-<part>`, or `<name>` if `part` is empty.
    pub(super) fn build_resource(
        &self,
        api_version: &str,
        kind: &str,
        part: &str,
        spec: Value,
    ) -> Value {
        let metadata = json!({"name": self.build_name(part), "namespace": self.namespace});
        merge_objects(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
            json!({"spec": spec}),
        )
    }

    /// Builds a valid Kubernetes name from the prefix and `part`.
    pub(super) fn build_name(&self, part: &str) -> String {
        let name = format!("{}-{part}", self.name).to_ascii_lowercase();
        name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_end_matches('-').to_owned()
    }

    /// Returns the URL of the module that `plugin` runs.
    pub(super) fn get_module_url(&self, plugin: &Plugin) -> String {
        self.module_url.replace("{module}", plugin.module)
    }

    /// Returns the first non-empty list among the profile's `match.hosts`, the default hosts, and
    /// the host of the profile's public URL. Otherwise returns [`ANY_HOST`].
    pub(super) fn get_hosts(&self, profile: &Profile) -> Vec<String> {
        let public =
            profile.auth.jwt.as_ref().and_then(|jwt| BaseUrl::parse(jwt.resource.as_ref()?).ok());
        let public =
            Vec::from_iter(public.filter(|url| url.ip_address().is_none()).map(|url| url.host));
        let named = [&profile.selector.hosts.0, &self.hosts, &public]
            .into_iter()
            .find(|hosts| !hosts.is_empty());
        named.cloned().unwrap_or_else(|| vec![ANY_HOST.into()])
    }
}
