//! Renders the Envoy configuration that runs toolgate. A [`Gateway`] is rendered once, as JSON
//! values, into [`Resources`]. The [`xds`] server pushes them, [`bootstrap`] writes them into a
//! file, and [`mesh`] wraps the same values in Kubernetes manifests.

#![warn(missing_docs)]

pub mod bootstrap;
mod clusters;
mod filters;
mod gateway;
mod json;
mod jwt;
mod layout;
mod listener;
pub mod mesh;
mod private_address_filter;
mod proxy;
mod quotas;
mod resources;
mod routes;
mod services;
mod telemetry;
mod tls;
pub mod xds;

pub use gateway::{File, Gateway, RenderError};
pub use layout::Layout;
pub use proxy::Proxy;
pub use resources::Resources;
pub use tls::DEFAULT_CA_BUNDLE;
