//! The entry point of the `toolgate` command.

use std::{io, process::ExitCode};

use clap::Parser;
use toolgate_cli::{Cli, format_error_chain};

fn main() -> ExitCode {
    let Err(error) = Cli::parse().execute() else { return ExitCode::SUCCESS };
    // A closed pipe, as with `toolgate ... | head`, needs no message.
    let is_broken_pipe = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !is_broken_pipe {
        eprintln!("error: {}", format_error_chain(&*error));
    }
    ExitCode::FAILURE
}
