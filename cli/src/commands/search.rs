//! `toolgate search`: ranks a catalog's tools for a query, as the gateway's search tool would.

mod caller;
mod filter;
mod input;
mod placement;
mod report;
mod scores;

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    rc::Rc,
};

use clap::builder::RangedU64ValueParser;
use toolgate_config::{Config, FilterKind};
use toolgate_import::Overlay;
use toolgate_search::{ExclusionReason, Index, SearchContext, ToolAccess};
use toolgate_validate::Tool;

use crate::{
    Result,
    arguments::select_profile,
    load::{ConfigPaths, ProblemList},
    overlay::apply_overlay,
};
use caller::Caller;
use filter::Filter;
use placement::Placements;
use report::Report;
use scores::Scores;

/// Arguments of `toolgate search`.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("input").required(true).args(["query", "queries"])))]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// A description of the task, or keywords
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    query: Option<String>,
    /// A file with one query per line
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// The maximum number of tools to return [default: search.limit]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    limit: Option<usize>,
    /// Print one line of JSON for each query
    #[arg(long)]
    json: bool,
    /// List every hidden tool, including those that do not match the query
    #[arg(long)]
    all: bool,
    /// The profile to use, if the config has several
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    caller: caller::Args,
    /// Keep only tools with this domain, namespace, protocol, tier, serviceId, envTag, readOnly or
    /// destructive value
    #[arg(long = "where", value_name = "FIELD=VALUE")]
    filters: Vec<Filter>,
    /// Scores from a semantic search, by endpointId or name
    #[arg(long, value_name = "FILE")]
    scores: Option<PathBuf>,
    /// Search as if this overlay had been applied; may be repeated
    #[arg(long, value_name = "FILE")]
    overlay: Vec<PathBuf>,
    /// The result of the caller's tools/list, to confirm which gateway tools are available
    #[arg(long, value_name = "FILE")]
    live: Option<PathBuf>,
    /// A runner's profile, lease and manifest, to confirm which of its tools are available; may be
    /// repeated
    #[arg(long, value_name = "FILE")]
    runner: Vec<PathBuf>,
}

/// Ranks the tools for each query and prints the results.
pub fn execute(args: Args) -> Result {
    let config = Rc::new(load_config(&args)?);
    let profile = select_profile(&config, args.profile.as_deref())?;
    let caller = Caller::new(&args.caller, &config, profile)?;
    let placements = Placements::read_files(args.live.as_deref(), &args.runner, profile)?;
    let declared = profile.entries.iter().map(|entry| &*entry.tool);
    let tools: Vec<&Tool> = declared.chain(&placements.undeclared).collect();
    let get_access = |tool: &Tool| {
        let hidden_reason =
            caller.get_hidden_reason(tool).or_else(|| placements.get_hidden_reason(tool));
        match hidden_reason {
            Some(reason) => ToolAccess::Denied(reason),
            None if args.filters.iter().all(|filter| filter.matches(tool)) => ToolAccess::Allowed,
            None => ToolAccess::Denied(ExclusionReason::FilteredOut),
        }
    };
    let tool_access: Vec<_> = tools.iter().map(|tool| get_access(tool)).collect();
    let scores = args.scores.as_deref().map(|file| Scores::read_file(file, &tools)).transpose()?;
    let queries = read_queries(&args)?;

    let index = Index::new(&tools, &profile.search);
    let report = Report {
        config: &config,
        profile,
        tools: &tools,
        placements: &placements,
        show_all: args.all,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    for query in &queries {
        let seeker = SearchContext {
            tool_access: &tool_access,
            agents: caller.agents.as_deref(),
            can_approve: caller.can_approve,
            external_scores: &scores
                .as_ref()
                .map(|scores| scores.get_for_query(query))
                .unwrap_or_default(),
        };
        let ranking = index.rank_tools(query, &seeker, args.limit.unwrap_or(profile.search.limit));
        if args.json {
            writeln!(out, "{}", report.to_json(query, &ranking))?;
        } else {
            report.write_text(query, &ranking, &mut out)?;
        }
    }
    Ok(out.flush()?)
}

/// Returns the value of `--query`, or the non-empty lines of the `--queries` file.
fn read_queries(args: &Args) -> Result<Vec<String>> {
    let mut queries: Vec<String> = args.query.iter().cloned().collect();
    if let Some(file) = &args.queries {
        let text = toolgate_import::read_text(file)?;
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        queries.extend(lines.map(String::from));
    }
    Ok(queries)
}

/// Loads the config with the `--overlay` files applied.
fn load_config(args: &Args) -> Result<Config> {
    let mut gateway = args.config.load_with_notice_count()?;
    if args.overlay.is_empty() {
        return Ok(gateway.config);
    }
    let profile = select_profile(&gateway.config, args.profile.as_deref())?;
    apply_overlay(&mut gateway.document, profile, &Overlay::read_files(&args.overlay)?);
    Ok(Config::load(&gateway.document, FilterKind::Fused).map_err(ProblemList)?)
}
