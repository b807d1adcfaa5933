//! The `toolgate` command-line tool, which validates, imports, renders and serves gateway configs.
//!
//! [`Cli`] parses the command line and runs a subcommand. [`load`] reads and validates the config
//! files that most subcommands take as arguments.

#![warn(missing_docs)]

mod arguments;
mod commands;
mod drift;
mod dry_run;
mod format;
pub mod load;
mod modules;
mod overlay;
mod publisher;
mod serving;

use std::error::Error;

pub use commands::Cli;
pub use format::format_error_chain;

/// The result of a subcommand. By default the error is boxed, and `main` prints it with its sources.
pub type Result<T = (), E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;
