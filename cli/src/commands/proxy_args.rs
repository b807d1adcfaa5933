//! The flags that describe an Envoy which toolgate does not start, shared by `render envoy` and
//! `xds`.

use std::{net::SocketAddr, path::PathBuf};

use toolgate_envoy::{DEFAULT_CA_BUNDLE, Layout, Proxy};

use crate::{Result, modules, serving};

/// The settings of the proxy that the config is rendered for.
#[derive(clap::Args)]
#[command(next_help_heading = "The proxy")]
pub struct ProxyArgs {
    /// The address that clients connect to
    #[arg(long, value_name = "ADDR", default_value = serving::DEFAULT_LISTEN, value_parser = serving::parse_address)]
    listen: SocketAddr,
    /// How the filters are divided into wasm modules
    #[arg(long, default_value = "split")]
    layout: Layout,
    /// The directory of the .wasm files on the proxy [default: their directory on this machine]
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,
    /// The bundle of public certificate authorities on the proxy
    #[arg(long, value_name = "FILE", default_value = DEFAULT_CA_BUNDLE)]
    ca_bundle: PathBuf,
    /// Turn the access log off
    #[arg(long)]
    quiet: bool,
}

impl ProxyArgs {
    /// Converts the flags to a [`Proxy`], and locates the modules if `--modules` is absent.
    pub fn into_proxy(self) -> Result<Proxy> {
        let modules = match self.modules {
            Some(directory) => directory,
            None => modules::find_directory()?,
        };
        Ok(Proxy {
            layout: self.layout,
            listen: self.listen,
            modules,
            system_ca: self.ca_bundle,
            access_log: !self.quiet,
        })
    }
}
