//! `toolgate render`: prints Envoy config or mesh manifests as YAML.

mod envoy;
mod mesh;

use std::io::{self, Write};

use serde_json::Value;

use crate::Result;

/// Arguments of `toolgate render`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Target {
    /// A bootstrap for Envoy, or the filters, routes and clusters to add to an existing listener
    Envoy(envoy::Args),
    /// Manifests for an Istio ingress gateway
    Istio(mesh::IstioArgs),
    /// Manifests for Envoy Gateway
    EnvoyGateway(mesh::EnvoyGatewayArgs),
}

/// Renders the target's documents and prints them as a YAML stream.
pub fn execute(args: Args) -> Result {
    let documents = match args.target {
        Target::Envoy(args) => vec![envoy::render_envoy(args)?],
        Target::Istio(args) => mesh::render_istio(args)?,
        Target::EnvoyGateway(args) => mesh::render_envoy_gateway(args)?,
    };
    let texts = documents.iter().map(to_yaml).collect::<Result<Vec<_>, _>>()?;
    Ok(io::stdout().write_all(texts.join("---\n").as_bytes())?)
}

fn to_yaml(document: &Value) -> Result<String, serde_saphyr::SerializeError> {
    serde_saphyr::to_string_with_options(
        document,
        serde_saphyr::ser_options! { prefer_block_scalars: false },
    )
}
