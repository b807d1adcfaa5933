//! `toolgate xds`: serves a config over xDS to remote proxies.

use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use tokio::{net::TcpListener, sync::mpsc::UnboundedReceiver};
use toolgate_envoy::xds::{self, AckStatus, Event, Fleet, MutualTls};

use super::proxy_args::ProxyArgs;
use crate::{Result, load::ConfigPaths, publisher::Publisher, serving};

/// Arguments of `toolgate xds`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// The address that proxies connect to. A non-loopback address requires --cert, --key and
    /// --client-ca
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:18000", value_parser = serving::parse_address)]
    bind: SocketAddr,
    /// This server's certificate chain
    #[arg(long, value_name = "PEM", requires_all = ["key", "client_ca"])]
    cert: Option<PathBuf>,
    /// This server's private key
    #[arg(long, value_name = "PEM", requires = "cert")]
    key: Option<PathBuf>,
    /// The certificate authority that must have signed each proxy's certificate
    #[arg(long, value_name = "PEM", requires = "cert")]
    client_ca: Option<PathBuf>,
    #[command(flatten)]
    proxy: ProxyArgs,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("{0} is not a loopback address, so it needs mTLS: give --cert, --key and --client-ca")]
    NeedsTls(SocketAddr),
    #[error("cannot listen on {0} (choose another address with --bind)")]
    Bind(SocketAddr, #[source] io::Error),
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
}

/// Serves the config, and each later change to it, until SIGINT or SIGTERM.
pub fn execute(args: Args) -> Result {
    serving::block_on(run_server(args))
}

async fn run_server(args: Args) -> Result {
    let shutdown = serving::watch_shutdown_signals()?;
    let tls = match (&args.cert, &args.key, &args.client_ca) {
        (Some(cert), Some(key), Some(ca)) => Some(MutualTls {
            certificate: read_pem(cert)?,
            key: read_pem(key)?,
            client_ca: read_pem(ca)?,
        }),
        _ if args.bind.ip().is_loopback() => None,
        _ => return Err(StartError::NeedsTls(args.bind).into()),
    };
    let mut publisher = Publisher::new(args.config, args.proxy.into_proxy()?, |_| Vec::new());
    let (fleet, events) = Fleet::new(publisher.build_snapshot()?);
    let socket =
        TcpListener::bind(args.bind).await.map_err(|error| StartError::Bind(args.bind, error))?;
    let url =
        format!("{}://{}", if tls.is_some() { "https" } else { "http" }, socket.local_addr()?);
    let server = xds::serve(socket, tls, fleet.clone())?;
    eprintln!("xds on {url}, with each proxy's state at {url}/status");
    tokio::select! {
        () = shutdown => Ok(()),
        result = server => Ok(result?),
        () = log_events(events) => Ok(()),
        never = publisher.publish_changes(&fleet) => match never {},
    }
}

/// Logs connections and acknowledgements. The node id is chosen by the proxy, so it is escaped.
async fn log_events(mut events: UnboundedReceiver<Event>) {
    while let Some(event) = events.recv().await {
        match event {
            Event::Connected(node) => eprintln!("proxy {node:?} connected"),
            Event::Disconnected(node) => eprintln!("proxy {node:?} disconnected"),
            Event::Decided(node, AckStatus::Accepted(config)) => {
                eprintln!("proxy {node:?} ACK config {} digest {}", config.number, config.digest);
            }
            Event::Decided(node, AckStatus::Rejected(config, reason)) => {
                eprintln!(
                    "proxy {node:?} NACK config {} digest {}: {reason:?}",
                    config.number, config.digest
                );
            }
        }
    }
}

fn read_pem(file: &Path) -> Result<Vec<u8>, StartError> {
    fs::read(file).map_err(|error| StartError::Read(file.into(), error))
}
