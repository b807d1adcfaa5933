//! The three roles of a stage, the chain that runs them, and what they may ask of a host.
//!
//! A stage handles one request in one filter. It is a state machine that takes events and returns
//! steps, and it makes no host calls: it reads through a [`Host`] and queues [`Actions`]. The
//! [`Frontend`] speaks MCP to the client, the [`Interceptor`] enforces policy, and the [`Backend`]
//! speaks to the backend. A [`Chain`] runs the stages that one filter contains.
#![warn(missing_docs)]

mod actions;
mod buffer;
mod chain;
mod credentials;
mod factory;
mod host;
mod in_memory;
mod roles;
pub mod table;

pub use actions::{Actions, AuditFields, HttpCallout, Metric, MetricKind};
pub use buffer::{BoundedBuffer, Direction, MemoryReservation, Overflow};
pub use chain::{BodyEvent, Chain, Response, Step};
pub use credentials::{CredentialError, Credentials, iter_audiences, verify_credentials};
pub use factory::{
    BuildContext, BuildFactories, FilterBuilder, FrontendFactory, FrontendSelection,
    StageFactories, StageFactory,
};
pub use host::{Claims, Host, Property};
pub use in_memory::InMemoryHost;
pub use roles::{
    AsyncEvent, Backend, BackendStep, BodyError, Context, Dispatch, Frontend, FrontendStep,
    Interceptor,
};
