//! Loads config files into a validated [`Gateway`], or reports every problem with its location.

mod diagnostic;
mod merge;
mod referenced_files;
mod source_map;
mod sources;
mod watcher;

use std::path::PathBuf;

pub use diagnostic::{ConfigError, Diagnostic, ProblemList};
use sources::Sources;
use toolgate_config::{Config, FilterKind, Problem, Severity};
use toolgate_envoy::Gateway;
pub use watcher::FileWatcher;

use crate::format::format_count;

/// The `CONFIG...` argument.
#[derive(Clone, Debug, clap::Args)]
pub struct ConfigPaths {
    /// Config files, or directories of them, which are merged
    #[arg(value_name = "CONFIG", required = true)]
    pub paths: Vec<PathBuf>,
}

/// A valid config with its non-fatal diagnostics.
pub struct LoadedConfig {
    /// The config, its source document and the files that it references.
    pub gateway: Gateway,
    /// The warnings about the config.
    pub notices: Vec<Diagnostic>,
}

impl ConfigPaths {
    /// Loads the config, and prints its notices to stderr.
    pub fn load(&self) -> Result<Gateway, ConfigError> {
        let LoadedConfig { gateway, notices } = self.load_watched(&mut FileWatcher::default())?;
        for notice in &notices {
            eprintln!("{}", notice.render());
        }
        Ok(gateway)
    }

    /// Loads the config, and prints only the number of its notices, so that they do not obscure the
    /// command's output.
    pub fn load_with_notice_count(&self) -> Result<Gateway, ConfigError> {
        let LoadedConfig { gateway, notices } = self.load_watched(&mut FileWatcher::default())?;
        if !notices.is_empty() {
            eprintln!(
                "note: `toolgate check` has {} on this config",
                format_count(notices.len(), "notice")
            );
        }
        Ok(gateway)
    }

    /// Loads the config without printing anything. Every file that is read is registered with
    /// `watcher`, even if loading fails.
    pub fn load_watched(&self, watcher: &mut FileWatcher) -> Result<LoadedConfig, ConfigError> {
        let sources = Sources::read_paths(&self.paths, watcher)?;
        let (mut document, mut errors) = sources.merge_documents();
        let (mut config, _) = Config::load_partial(&document, FilterKind::Fused);
        let mut problems = std::mem::take(&mut config.notices);
        problems.extend(compile_schemas_and_rules(&config));
        let files = referenced_files::read_referenced_files(
            &mut document,
            sources.base_directory(),
            watcher,
            &mut problems,
        );

        let (fatal_problems, notices): (Vec<Problem>, _) =
            problems.into_iter().partition(|problem| problem.severity == Severity::Error);
        errors.extend(fatal_problems.iter().map(|problem| sources.locate_problem(problem)));
        ConfigError::fail_if_any(errors)?;
        let notices =
            notices.iter().map(|problem| sources.locate_problem(problem).into_notice()).collect();
        Ok(LoadedConfig { gateway: Gateway { document, config, files }, notices })
    }
}

/// Compiles the config's JSON Schemas and CEL rules with the filters' engines, and returns the
/// problems.
pub fn compile_schemas_and_rules(config: &Config) -> Vec<Problem> {
    [toolgate_mcp::check(config), toolgate_policy::check(config)].concat()
}
