//! Support for the tests of the stages, which run in the simulator.
//!
//! A test builds a config with [`config`], loads it into a [`Gateway`], scripts the gateway's
//! [`Backend`], and sends requests with a [`Client`]. The client checks each response against
//! MCP's published schemas. [`check_rows`] runs a table of cases.
//!
//! The gateway uses the split layout, so that every message passes through the wire format. Set
//! `SIMULATOR_LAYOUT=fused` to run the same tests in the fused layout.
#![warn(missing_docs)]

mod backend;
mod client;
pub mod config;
mod gateway;
mod message_schema;
mod response;
mod revisions;
pub mod rules;
mod table;

pub use backend::Backend;
pub use client::Client;
pub use config::{
    build_open_config, build_open_config_with, build_policy_config, build_schema, build_tool, merge,
};
pub use gateway::{Gateway, START_TIME_MS, get_load_errors, get_load_notices};
pub use response::{McpResponse, code};
pub use revisions::{LATEST_REVISIONS, LEGACY, MODERN, REVISIONS};
pub use serde_json::{Value, json};
pub use table::{assert_contains, assert_excludes, check_rows};
pub use toolgate_simulator::{BackendRequest, BackendResponse, ClientRequest, Layout};
