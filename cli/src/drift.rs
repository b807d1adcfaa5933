//! Compares the MCP tools that a config declares with the tools that their servers currently list.

mod changes;
mod diff;
mod endpoint;
mod options;
mod overrides;
mod replicas;

use toolgate_config::Config;

use changes::{Change, find_changes};
use endpoint::collect_endpoints;
pub use options::Options;
use overrides::{OverrideError, assign_overrides};
use replicas::{ConnectionError, resolve_replicas};

/// The result of comparing one server, or one replica of a server, with the catalog.
pub struct Comparison {
    /// The server's display name.
    pub server: String,
    /// The differences, or the reason why the server's tool list could not be read.
    pub result: Result<Vec<Change>, ConnectionError>,
}

/// Compares every replica of every MCP backend in `config` with its declared tools. Fails without
/// connecting if a name in `options` does not identify exactly one backend.
pub fn compare_servers(
    config: &Config,
    options: &Options,
) -> Result<Vec<Comparison>, OverrideError> {
    let endpoints = collect_endpoints(config);
    let urls = assign_overrides(&options.urls, &endpoints)?;
    let token_variables = assign_overrides(&options.tokens, &endpoints)?;
    let mut comparisons = Vec::new();
    for ((endpoint, url), token_variable) in endpoints.iter().zip(urls).zip(token_variables) {
        let key = &endpoint.destination.key;
        let replicas = match resolve_replicas(endpoint, url, token_variable, options) {
            Ok(replicas) => replicas,
            Err(error) => {
                comparisons.push(Comparison { server: key.clone(), result: Err(error) });
                continue;
            }
        };
        for replica in &replicas {
            let server = if replicas.len() == 1 {
                key.clone()
            } else {
                format!("{key} at {}", replica.address)
            };
            let result = match replica.server.list_tools() {
                Ok(list) => {
                    Ok(find_changes(endpoint.service, &endpoint.tools, &list.tools, options))
                }
                Err(error) => Err(error.into()),
            };
            comparisons.push(Comparison { server, result });
        }
    }
    Ok(comparisons)
}
