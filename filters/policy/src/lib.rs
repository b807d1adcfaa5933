//! The policy stage: it authenticates the caller, authorizes each call, and filters the response.
//!
//! It verifies no signature: it reads the claims that Envoy's `jwt_authn` has verified.
#![warn(missing_docs)]

mod approval;
mod authentication;
mod authorizer;
mod caller;
mod concurrency;
mod expression;
mod factory;
mod filter;
mod list_cache;
mod listing;
mod oauth;
mod path_collision;
mod profile;
mod quota;
mod request;
mod response_policy;
mod rules;
mod sessions;
mod stage;
mod trust;

pub use factory::{build_factory, check, load_filter};
