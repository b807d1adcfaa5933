//! Kubernetes manifests for the control planes that configure their own Envoys.

pub mod envoy_gateway;
mod error;
pub mod istio;
mod manifests;
mod target;
mod unsupported;

pub use error::MeshError;
pub use manifests::Manifests;
pub use target::MeshTarget;
