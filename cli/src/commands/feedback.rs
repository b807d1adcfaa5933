//! `toolgate feedback`: reports search quality from audit logs, and proposes keywords and weights.

mod catalog;
mod history;
mod log;
mod proposal;
mod report;
mod unrated_calls;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use serde_json::json;
use toolgate_import::{Overlay, to_yaml};

use crate::{
    Result, arguments::select_profile, format::format_count, load::ConfigPaths,
    overlay::apply_overlay,
};
use catalog::Catalog;
use history::History;
use report::Report;

/// Arguments of `toolgate feedback`.
#[derive(clap::Args)]
#[command(after_help = "Prints the report as YAML comments, and then the proposed overlay.")]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// An access log, or a file of an agent's ratings on calls, as JSON lines; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    log: Vec<PathBuf>,
    /// The profile to use, if the config has several
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print the report and the overlay as one JSON object
    #[arg(long)]
    json: bool,
    /// Print the mcp-router section with the proposal applied, instead of the overlay
    #[arg(long, conflicts_with = "json")]
    catalog: bool,
    /// Propose a word only if it occurs in at least this many searches that led to the tool
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_searches: usize,
}

/// Reads the logs, then prints the report and the proposed overlay.
pub fn execute(args: Args) -> Result {
    let mut gateway = args.config.load_with_notice_count()?;
    let profile = select_profile(&gateway.config, args.profile.as_deref())?;
    let catalog = Catalog::new(profile);
    let history = History::new(log::read_records(&args.log, &profile.name)?, &catalog);
    let has_query_text = history.searches.iter().any(|search| search.query.is_some());
    if !history.searches.is_empty() && !has_query_text {
        eprintln!(
            "note: the log contains no query text, so no keywords are proposed; see `telemetry.logQueries`"
        );
    }
    if history.unmatched_rating_count > 0 {
        let ratings = format_count(history.unmatched_rating_count, "rating");
        eprintln!("note: found no call for {ratings}");
    }
    let mut document =
        json!({"tools": proposal::build_patches(&history, &catalog, args.min_searches)});
    let mut report = Report::new(&history, &catalog);
    let mut out = io::stdout().lock();
    if args.json {
        report.overlay = document;
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
        return Ok(());
    }
    if args.catalog
        && let Some(overlay) = Overlay::from_document(&document)
    {
        document = json!({"mcp-router": apply_overlay(&mut gateway.document, profile, &overlay)});
    }
    for line in report.format_lines() {
        writeln!(out, "{}", format!("# {line}").trim_end())?;
    }
    write!(out, "{}", to_yaml(&document)?)?;
    Ok(())
}
