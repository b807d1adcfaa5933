//! `toolgate render envoy`: a bootstrap, or fragments for an existing listener.

use std::{net::SocketAddr, path::PathBuf};

use serde_json::Value;
use toolgate_envoy::{
    Resources,
    bootstrap::{self, ClientFiles},
};
use toolgate_validate::{spec::Scheme, target::BaseUrl};

use crate::{Result, commands::proxy_args::ProxyArgs, load::ConfigPaths, serving};

/// Arguments of `toolgate render envoy`.
#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("xds")))]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// The address of Envoy's admin interface [default: none]
    #[arg(long, value_name = "ADDR", value_parser = serving::parse_address)]
    admin: Option<SocketAddr>,
    /// Print only the filters, routes and clusters, to add to a listener of your own
    #[arg(long, conflicts_with_all = ["admin", "listen"])]
    pieces: bool,
    /// Print a bootstrap that takes its config from `toolgate xds` at this URL
    #[arg(long, value_name = "URL", value_parser = BaseUrl::parse, conflicts_with_all = ["paths", "pieces", "ProxyArgs"])]
    xds: Option<BaseUrl>,
    /// The certificate authority of the xDS server, as a path on the proxy
    #[arg(long, value_name = "PEM", requires_all = ["xds", "xds_cert", "xds_key"])]
    xds_ca: Option<PathBuf>,
    /// The proxy's certificate chain for the xDS server
    #[arg(long, value_name = "PEM", requires = "xds_ca")]
    xds_cert: Option<PathBuf>,
    /// The proxy's private key for the xDS server
    #[arg(long, value_name = "PEM", requires = "xds_ca")]
    xds_key: Option<PathBuf>,
    #[command(flatten)]
    proxy: ProxyArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("--xds-ca, --xds-cert and --xds-key are needed for an https URL, and only for one")]
struct SchemeMismatch;

/// Returns the Envoy config that `args` selects.
pub fn render_envoy(args: Args) -> Result<Value> {
    if let Some(server) = args.xds {
        let files = match (args.xds_ca, args.xds_cert, args.xds_key) {
            (Some(ca), Some(certificate), Some(key)) => Some(ClientFiles { ca, certificate, key }),
            _ => None,
        };
        if files.is_some() != (server.scheme == Scheme::Https) {
            return Err(SchemeMismatch.into());
        }
        return Ok(bootstrap::render_dynamic(&server, files.as_ref(), args.admin));
    }
    let gateway = args.config.load()?;
    let proxy = args.proxy.into_proxy()?;
    if args.pieces {
        return Ok(Resources::render_pieces(&gateway, &proxy)?);
    }
    Ok(bootstrap::render_static(Resources::new(&gateway, &proxy)?, args.admin))
}
