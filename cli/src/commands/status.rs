//! `toolgate status`: reports the state of a running proxy from Envoy's admin interface.

mod admin;
mod report;
mod text;

use std::{
    io::{self, Write},
    net::SocketAddr,
    time::SystemTime,
};

use admin::AdminClient;
use report::Report;

use crate::{Result, serving};

/// Arguments of `toolgate status`.
#[derive(clap::Args)]
pub struct Args {
    /// The address of Envoy's admin interface. A port alone means loopback; Istio uses 15000
    #[arg(long, value_name = "ADDR", value_parser = parse_admin_address)]
    admin: SocketAddr,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the Envoy at {0} runs no toolgate filter: it has been given none, or has rejected every config so far. \
     Look in its log for `toolgate: config rejected`; a common cause is that its environment lacks \
     TOOLGATE_SECRET or a credential's variable"
)]
struct NoFilters(SocketAddr);

/// Queries the admin interface and prints the report.
pub fn execute(args: Args) -> Result {
    serving::block_on(async {
        let admin = AdminClient::new(args.admin)?;
        let report = Report::new(&admin.get_stats().await?, admin.get_clusters().await?);
        if report.filters.is_empty() {
            return Err(NoFilters(args.admin).into());
        }
        let output = if args.json {
            serde_json::to_string(&report)?
        } else {
            text::render_report(&report, SystemTime::UNIX_EPOCH.elapsed()?.as_secs())
        };
        Ok(writeln!(io::stdout(), "{output}")?)
    })
}

/// Parses an address, or the admin URL that `toolgate run` prints.
fn parse_admin_address(text: &str) -> io::Result<SocketAddr> {
    serving::parse_address(text.trim_start_matches("http://").trim_end_matches('/'))
}
