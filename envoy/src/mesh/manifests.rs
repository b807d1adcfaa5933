//! Rendered Kubernetes resources, and the checks on their names and sizes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::MeshError;

/// etcd stores 1.5 MiB for each resource, including the API server's own fields.
const MAX_RESOURCE_BYTES: usize = 1_400_000;
/// Client-side apply copies a resource into an annotation.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The Kubernetes resources that deploy a gateway on a mesh.
#[derive(Debug, Default)]
pub struct Manifests {
    /// The resources, in the order in which to apply them.
    pub resources: Vec<Value>,
    /// Messages that the operator must read before applying the resources.
    pub notices: Vec<String>,
}

impl Manifests {
    /// Checks that names are unique and that each resource fits in Kubernetes. `remediation` is the
    /// advice for one that is too large.
    pub(super) fn validate(mut self, remediation: &'static str) -> Result<Self, MeshError> {
        let mut names = BTreeSet::new();
        let mut needs_server_side = false;
        for resource in &self.resources {
            let get_text = |pointer| {
                resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
            };
            let kind = get_text("/kind");
            let name = get_text("/metadata/name");
            let bytes = resource.to_string().len();
            if bytes > MAX_RESOURCE_BYTES {
                return Err(MeshError::TooLarge {
                    kind,
                    name,
                    bytes,
                    limit: MAX_RESOURCE_BYTES,
                    remediation,
                });
            }
            if !names.insert((kind.clone(), name.clone())) {
                return Err(MeshError::DuplicateName(kind, name));
            }
            needs_server_side |= bytes > MAX_ANNOTATION_BYTES;
        }
        if needs_server_side {
            self.notices
                .push("this is too large for plain `kubectl apply`; add --server-side".into());
        }
        Ok(self)
    }
}
