//! Runs the filters' stages in memory, with no proxy and no wasm build.
//!
//! A config, a [`ClientRequest`] with its verified claims, a scripted backend and a clock go in. A
//! [`Transcript`] comes out, with the response, the backend request, the callouts and the audit
//! record. The tests, the fuzzer, `toolgate explain` and `toolgate search` all use it.
//!
//! [`Simulator::send`] runs one request to its end. [`Simulator::start`] stops where the request
//! waits for its backend, so that a test can interleave several requests.
#![warn(missing_docs)]

mod backend;
mod filters;
mod request;
mod simulator;
mod stream;
mod transcript;

pub use backend::{BackendRequest, BackendResponse, BackendScript};
pub use filters::{Layout, LoadError};
pub use request::ClientRequest;
pub use simulator::Simulator;
pub use stream::Stream;
pub use toolgate_protocol::{Headers, HttpResponse};
pub use toolgate_stage::Claims;
pub use transcript::Transcript;
