//! The ports that Envoy is about to listen on.

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    time::Duration,
};

use tokio::net::{TcpSocket, TcpStream};

/// An address that cannot be bound, and the flag that selects another.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} (choose another address with {flag})")]
pub struct PortError {
    address: SocketAddr,
    flag: &'static str,
    source: io::Error,
}

/// An exclusive claim on a port for Envoy. Envoy listens with `SO_REUSEPORT`, so a second Envoy on
/// a busy port would silently receive half of the connections. The TCP port is therefore tested
/// here, and the UDP port of the same number is held as a lock against other runs while Envoy
/// loads.
pub struct Port {
    /// The claimed address, whose port is never 0.
    pub address: SocketAddr,
    _claim: UdpSocket,
    _reservation: Option<TcpSocket>,
}

impl Port {
    /// Claims `address`, or a free port if its port is 0. `flag` is the option to name in the
    /// error.
    pub fn claim(address: SocketAddr, flag: &'static str) -> Result<Self, PortError> {
        let claim = || {
            let address = TcpListener::bind(address)?.local_addr()?;
            let reservation =
                cfg!(target_os = "linux").then(|| reserve_port(address)).transpose()?;
            Ok(Self { address, _claim: UdpSocket::bind(address)?, _reservation: reservation })
        };
        claim().map_err(|source| PortError { address, flag, source })
    }

    /// Waits until Envoy accepts connections, which it does only when its filters and routes are
    /// ready.
    pub async fn wait_until_listening(&self) {
        while TcpStream::connect(self.address).await.is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// Binds a socket without listening. Linux then lets Envoy bind the port too, but never assigns it
/// as an ephemeral port.
fn reserve_port(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
