//! `toolgate render istio` and `toolgate render envoy-gateway`: Kubernetes manifests.

use serde_json::Value;
use toolgate_envoy::{
    Layout,
    mesh::{Manifests, MeshTarget, envoy_gateway, istio},
};

use crate::{
    Result,
    load::{ConfigPaths, Diagnostic},
};

const EXAMPLE_URL: &str =
    concat!("oci://registry.example.com/{module}:", env!("CARGO_PKG_VERSION"));

/// The flags that both meshes share.
#[derive(clap::Args)]
struct MeshArgs {
    #[command(flatten)]
    config: ConfigPaths,
    /// The URL to pull the modules from; {module} is replaced by toolgate, toolgate_mcp and so on
    #[arg(long, value_name = "URL", default_value = EXAMPLE_URL)]
    module_url: String,
    /// The prefix of each resource's name
    #[arg(long, default_value = "toolgate", value_parser = parse_dns_name)]
    name: String,
    /// The namespace of the Gateway and its pods
    #[arg(long, default_value = "default", value_parser = parse_dns_name)]
    namespace: String,
    /// The name of the Gateway resource
    #[arg(long, value_name = "NAME", default_value = "mcp", value_parser = parse_dns_name)]
    gateway: String,
    /// A host that clients call [default: the one in `auth.audience`, else any]
    #[arg(long = "host", value_name = "HOST", value_parser = parse_dns_name)]
    hosts: Vec<String>,
}

/// Arguments of `toolgate render istio`.
#[derive(clap::Args)]
pub struct IstioArgs {
    #[command(flatten)]
    mesh: MeshArgs,
    /// paired uses Istio's wasm resources; split and fused use EnvoyFilter
    #[arg(long, default_value = "paired")]
    layout: Layout,
    /// A label of the gateway's pods
    #[arg(long, value_name = "KEY=VALUE", default_value = "istio=ingressgateway", value_parser = parse_label)]
    selector: Vec<(String, String)>,
    /// An HTTP port of the gateway's pods. List all of them if the pods also serve TCP [default:
    /// every port]
    #[arg(long = "port", value_name = "PORT")]
    ports: Vec<u16>,
    /// Use TrafficExtension (Istio 1.30 and later) instead of WasmPlugin
    #[arg(long)]
    traffic_extension: bool,
}

/// Arguments of `toolgate render envoy-gateway`.
#[derive(clap::Args)]
pub struct EnvoyGatewayArgs {
    #[command(flatten)]
    mesh: MeshArgs,
    /// How the filters are divided into wasm modules
    #[arg(long, default_value = "split")]
    layout: Layout,
    /// The name of the Gateway's listener
    #[arg(long, value_name = "NAME", default_value = "http", value_parser = parse_dns_name)]
    listener: String,
}

#[derive(Debug, thiserror::Error)]
enum FlagError {
    #[error("write it in lower-case letters, digits, `-` and `.`")]
    InvalidDnsName,
    #[error("write it as KEY=VALUE")]
    InvalidLabel,
    #[error("the split layout has three modules, so --module-url needs {{module}} in it")]
    MissingModulePlaceholder,
    #[error("--traffic-extension can only load the paired layout")]
    UnsupportedLayout,
}

/// Returns the manifests for an Istio ingress gateway, and prints their notices.
pub fn render_istio(args: IstioArgs) -> Result<Vec<Value>> {
    let IstioArgs { mesh, layout, selector, ports, traffic_extension } = args;
    if traffic_extension && layout != Layout::Paired {
        return Err(FlagError::UnsupportedLayout.into());
    }
    let gateway = mesh.config.load()?;
    let target = mesh.into_target(layout)?;
    let options =
        istio::Options { selector: selector.into_iter().collect(), ports, traffic_extension };
    let manifests = istio::render(&gateway, &target, &options)?;
    print_notices(&manifests, &target);
    Ok(manifests.resources)
}

/// Returns the manifests for Envoy Gateway, and prints their notices.
pub fn render_envoy_gateway(args: EnvoyGatewayArgs) -> Result<Vec<Value>> {
    let gateway = args.mesh.config.load()?;
    let target = args.mesh.into_target(args.layout)?;
    let manifests = envoy_gateway::render(&gateway, &target, &args.listener)?;
    print_notices(&manifests, &target);
    Ok(manifests.resources)
}

impl MeshArgs {
    fn into_target(self, layout: Layout) -> Result<MeshTarget, FlagError> {
        let Self { module_url, name, namespace, gateway, hosts, .. } = self;
        if layout == Layout::Split && !module_url.contains("{module}") {
            return Err(FlagError::MissingModulePlaceholder);
        }
        Ok(MeshTarget { name, namespace, gateway, hosts, module_url, layout })
    }
}

fn print_notices(manifests: &Manifests, target: &MeshTarget) {
    let print_notice =
        |message: &str| eprint!("{}", Diagnostic::error(message).into_notice().render());
    for notice in &manifests.notices {
        print_notice(notice);
    }
    if target.module_url == EXAMPLE_URL {
        print_notice("the modules' URL is an example; give yours with --module-url");
    }
}

fn parse_dns_name(text: &str) -> Result<String, FlagError> {
    let is_valid_label = |label: &str| {
        let has_valid_characters = label
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        has_valid_characters && !label.is_empty() && label.trim_matches('-') == label
    };
    if text.split('.').all(is_valid_label) {
        Ok(text.into())
    } else {
        Err(FlagError::InvalidDnsName)
    }
}

/// Parses a Kubernetes label in the form `KEY=VALUE`.
fn parse_label(text: &str) -> Result<(String, String), FlagError> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && !text.contains([',', '*']) => {
            Ok((key.into(), value.into()))
        }
        _ => Err(FlagError::InvalidLabel),
    }
}
