//! Addresses, signals and the async runtime, shared by the commands that use the network.

use std::{
    env, io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use tokio::signal::unix::{SignalKind, signal};
use toolgate_envoy::DEFAULT_CA_BUNDLE;

use crate::Result;

/// The default address on which the proxy accepts clients.
pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

/// Parses `HOST:PORT`, or a port alone, which means that port on loopback. Prefers IPv4.
pub fn parse_address(text: &str) -> io::Result<SocketAddr> {
    let host_and_port =
        if text.parse::<u16>().is_ok() { format!("127.0.0.1:{text}") } else { text.to_owned() };
    host_and_port
        .to_socket_addrs()?
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

/// Runs `command` on the main thread. A child's parent-death signal is tied to the thread that
/// spawned it, so that thread must live as long as the process.
pub fn block_on(command: impl Future<Output = Result>) -> Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// Installs handlers for SIGINT and SIGTERM, and returns a future that completes on either signal.
pub fn watch_shutdown_signals() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Returns the path of this machine's CA bundle: `SSL_CERT_FILE`, or the first standard path that
/// exists.
pub fn find_local_ca_bundle() -> PathBuf {
    if let Some(file) = env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) {
        return file.into();
    }
    [DEFAULT_CA_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"]
        .into_iter()
        .map(PathBuf::from)
        .find(|file| file.is_file())
        .unwrap_or_else(|| DEFAULT_CA_BUNDLE.into())
}
