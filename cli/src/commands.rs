//! The subcommands. Each is a module with an `execute` function and, if it takes any, its `Args`.

mod check;
mod drift;
mod explain;
mod feedback;
mod import;
mod proxy_args;
mod render;
mod run;
mod schema;
mod search;
mod status;
mod xds;

use clap::{Parser, Subcommand};

use crate::Result;

/// Turns Envoy or Istio into an MCP gateway.
#[derive(Parser)]
#[command(name = "toolgate", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report every problem in a config
    Check(check::Args),
    /// Serve a config on a local Envoy, and reload it whenever a file changes
    Run(run::Args),
    /// Serve a config over xDS to remote proxies
    Xds(xds::Args),
    /// Print Envoy config or mesh manifests
    Render(render::Args),
    /// Convert an OpenAPI document, an MCP server's tool list or another gateway's files to a
    /// config
    Import(import::Args),
    /// Explain why a caller can see or call a tool, and print the resulting backend request
    Explain(explain::Args),
    /// Compare the declared MCP tools with their live servers
    Drift(drift::Args),
    /// Show a running proxy's config digests, last rejected config, backends and calls
    Status(status::Args),
    /// Rank the catalog's tools for a query, with reasons
    Search(search::Args),
    /// Report search quality from audit logs, and propose keywords and weights
    Feedback(feedback::Args),
    /// Print the JSON Schema of the config, for editors
    Schema,
}

impl Cli {
    /// Runs the selected subcommand.
    pub fn execute(self) -> Result {
        match self.command {
            Command::Check(args) => check::execute(args),
            Command::Run(args) => run::execute(args),
            Command::Xds(args) => xds::execute(args),
            Command::Render(args) => render::execute(args),
            Command::Import(args) => import::execute(args),
            Command::Explain(args) => explain::execute(args),
            Command::Drift(args) => drift::execute(args),
            Command::Status(args) => status::execute(args),
            Command::Search(args) => search::execute(args),
            Command::Feedback(args) => feedback::execute(args),
            Command::Schema => schema::execute(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn argument_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
