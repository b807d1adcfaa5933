//! The errors that fail an import.

use crate::input::FileError;
use crate::mcp_client::RequestError;
use crate::note::{Note, format_notes};

/// The reason why an import produced no config.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input file could not be read or parsed.
    #[error(transparent)]
    File(#[from] FileError),
    /// The MCP server's tool list could not be read.
    #[error(transparent)]
    Server(#[from] RequestError),
    /// The document declares no supported OpenAPI version.
    #[error(
        "not an OpenAPI 3 or Swagger 2.0 document: /openapi or /swagger must name one of those"
    )]
    NotOpenApi,
    /// A `--tag`, `--path` or `--operation` value matches no operation.
    #[error("--{flag} {value} selects no operation")]
    UnmatchedSelector {
        /// The flag's name, without dashes.
        flag: &'static str,
        /// The value that matches nothing.
        value: String,
    },
    /// The source has no tool that can be converted. The notes give the reasons.
    #[error("nothing could be imported{}", format_notes(.0))]
    NothingImported(Vec<Note>),
    /// The overlay makes valid tools invalid. There is one note for each.
    #[error("the overlay makes a tool invalid{}", format_notes(.0))]
    InvalidOverlay(Vec<Note>),
    /// The source's access control cannot be converted without possibly granting more access.
    #[error("this cannot be converted without guessing who has access{}", format_notes(.0))]
    AmbiguousAccess(Vec<Note>),
    /// The files contain no config of the named program.
    #[error("these files contain no {0} config")]
    Unrecognized(&'static str),
    /// `--server` names a server that the files do not define.
    #[error("no server is named `{0}`")]
    UnknownServer(String),
}
