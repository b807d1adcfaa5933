//! Reads the files that the flags of `toolgate search` name.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::Result;

/// An input file that parses but has invalid contents.
#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", file.display())]
pub struct InvalidFile {
    file: PathBuf,
    message: String,
}

impl InvalidFile {
    /// Creates the error for `file`.
    pub fn new(file: &Path, message: impl ToString) -> InvalidFile {
        InvalidFile { file: file.into(), message: message.to_string() }
    }
}

/// Deserializes a YAML or JSON file.
pub fn read_input<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let document = toolgate_import::read_document(file)?;
    Ok(T::deserialize(document).map_err(|error| InvalidFile::new(file, error))?)
}
