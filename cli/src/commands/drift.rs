//! `toolgate drift`: compares the declared MCP tools with the tools that their servers list.

use std::{
    io::{self, Write},
    path::PathBuf,
    process,
    time::Duration,
};

use toolgate_import::Overlay;
use toolgate_validate::target::BaseUrl;

use crate::{
    Result,
    arguments::parse_key_value,
    drift,
    format::{format_count, format_error_chain},
    load::{ConfigPaths, FileWatcher},
};

// The exit statuses follow diff(1).
const EXIT_NO_DRIFT: i32 = 0;
const EXIT_DRIFT: i32 = 1;
const EXIT_ERROR: i32 = 2;

/// Arguments of `toolgate drift`.
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if nothing differs, 1 if something does, and 2 if a server could not be compared."
)]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// An overlay that the tools were imported with, whose edits are not reported; may be repeated
    #[arg(long, value_name = "FILE")]
    overlay: Vec<PathBuf>,
    /// Do not report tools that only the server has
    #[arg(long)]
    ignore_added: bool,
    /// Connect to a backend, named by its key in `backends`, at this URL; may be repeated
    #[arg(long, value_name = "BACKEND=URL", value_parser = parse_key_value)]
    url: Vec<(String, String)>,
    /// Send a backend the bearer token from an environment variable; may be repeated
    #[arg(long, value_name = "BACKEND=VARIABLE", value_parser = parse_key_value)]
    token: Vec<(String, String)>,
    /// The timeout for each server
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u64,
}

/// Prints the differences, and exits the process with a non-zero status on drift or failure.
pub fn execute(args: Args) -> Result {
    match report_drift(args) {
        Ok(EXIT_NO_DRIFT) => Ok(()),
        Ok(status) => process::exit(status),
        Err(error) => {
            eprintln!("error: {}", format_error_chain(&*error));
            process::exit(EXIT_ERROR)
        }
    }
}

/// Compares every server and returns the exit status.
fn report_drift(args: Args) -> Result<i32> {
    let gateway = args.config.load_watched(&mut FileWatcher::default())?.gateway;
    let urls = args
        .url
        .into_iter()
        .map(|(service, url)| BaseUrl::parse_with_query(&url).map(|url| (service, url)));
    let options = drift::Options {
        overlay: Overlay::read_files(&args.overlay)?,
        ignore_added: args.ignore_added,
        urls: urls.collect::<Result<_, _>>()?,
        tokens: args.token.into_iter().collect(),
        files: gateway.files.into_iter().map(|(name, file)| (name, file.path)).collect(),
        timeout: Duration::from_secs(args.timeout),
    };
    let comparisons = drift::compare_servers(&gateway.config, &options)?;
    let mut difference_count = 0;
    let mut failure_count = 0;
    for drift::Comparison { server, result } in &comparisons {
        match result {
            Ok(changes) => {
                for change in changes {
                    writeln!(io::stdout(), "{server}: {change}")?;
                }
                difference_count += changes.len();
            }
            Err(error) => {
                eprintln!("error: {server}: {error}");
                failure_count += 1;
            }
        }
    }
    eprintln!(
        "{} compared: {}",
        format_count(comparisons.len() - failure_count, "MCP server"),
        format_count(difference_count, "difference")
    );
    if failure_count > 0 {
        Ok(EXIT_ERROR)
    } else if difference_count > 0 {
        Ok(EXIT_DRIFT)
    } else {
        Ok(EXIT_NO_DRIFT)
    }
}
