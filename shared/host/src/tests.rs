//! Runs the adapter and the real stages against an imitation of Envoy.
//!
//! `fake_abi` has the state behind the host calls, `proxy` moves frames through a filter chain as
//! Envoy does, and `gateway` adds a config, a client and a backend. The tests assert what the client
//! and the backend receive, and not which host calls were made.

mod configs;
mod fake_abi;
mod gateway;
mod proxy;
mod requests;
mod responses;
mod scheduling;
mod uploads;
