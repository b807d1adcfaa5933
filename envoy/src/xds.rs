//! The xDS server: listeners, routes, clusters and filter configs (ECDS) over one ADS stream per proxy.

mod fleet;
mod messages;
mod protobuf;
mod rejection;
mod retained;
mod server;
mod session;
mod snapshot;

pub use fleet::{Event, Fleet};
pub use protobuf::EncodeError;
pub use server::{MutualTls, ServeError, serve};
pub use session::AckStatus;
pub(crate) use snapshot::Kind;
pub use snapshot::Snapshot;
