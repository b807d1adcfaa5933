//! The settings of `render istio` that other meshes lack.

use std::collections::BTreeMap;

/// The gateway pods and ports that Istio manifests apply to, and the resource kind that loads the
/// plugins.
#[derive(Clone, Debug)]
pub struct Options {
    /// The labels of the gateway's pods.
    pub selector: BTreeMap<String, String>,
    /// The pods' HTTP ports. Empty means every port.
    pub ports: Vec<u16>,
    /// Load the paired plugins with `TrafficExtension` instead of `WasmPlugin`.
    pub traffic_extension: bool,
}
