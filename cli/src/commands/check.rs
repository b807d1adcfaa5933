//! `toolgate check`: validates a config and reports every problem.

use std::{
    fmt,
    io::{self, Write},
};

use toolgate_import::{ImportableFile, find_importable_file};

use crate::{
    Result,
    format::format_count,
    load::{ConfigError, ConfigPaths},
};

/// Arguments of `toolgate check`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
}

/// Loads the config and prints a one-line summary if it is valid.
pub fn execute(args: Args) -> Result {
    let gateway = args.config.load().map_err(|problems| CheckError {
        problems,
        importable_file: find_importable_file(&args.config.paths),
    })?;
    let config = gateway.config;
    let tool_count = config.profiles.iter().map(|profile| profile.entries.len()).sum();
    let tools = format_count(tool_count, "tool");
    let endpoints = format_count(config.profiles.len(), "endpoint");
    writeln!(io::stdout(), "ok: {tools} on {endpoints}, digest {}", config.digest)?;
    Ok(())
}

/// The config's problems, followed by an import hint if a file is in another program's format.
#[derive(Debug, thiserror::Error)]
struct CheckError {
    problems: ConfigError,
    importable_file: Option<ImportableFile>,
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.problems)?;
        if let Some(ImportableFile { path, importer }) = &self.importable_file {
            let path = path.display();
            write!(
                f,
                "\n\n{path} looks like a file for `toolgate import {importer}`, which converts it"
            )?;
        }
        Ok(())
    }
}
