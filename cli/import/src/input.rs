//! Reads YAML and JSON files.

mod copy_artifacts;

pub use copy_artifacts::parse_document;

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A file could not be read or parsed.
#[derive(Debug, thiserror::Error)]
#[error("{}: {kind}", file.display())]
pub struct FileError {
    /// The file's path.
    pub file: PathBuf,
    /// The cause.
    pub kind: FileErrorKind,
}

/// The cause of a [`FileError`].
#[derive(Debug, thiserror::Error)]
pub enum FileErrorKind {
    /// The file could not be read as UTF-8 text.
    #[error(transparent)]
    Read(#[from] io::Error),
    /// The file is not valid YAML or JSON.
    #[error(transparent)]
    Syntax(#[from] toolgate_config::SyntaxError),
    /// The file is not a valid multi-document YAML stream.
    #[error(transparent)]
    Stream(#[from] Box<serde_saphyr::Error>),
    /// An overlay file does not have the form of an overlay.
    #[error(
        "an overlay is `tools:` and, under it, a mapping or null for each tool's endpointId or name"
    )]
    NotAnOverlay,
    /// An overlay file is empty.
    #[error(
        "it is empty: if a command that failed wrote it, run that again; otherwise put a comment in it"
    )]
    Empty,
}

impl FileError {
    /// Creates the error for `file`.
    pub(crate) fn new(file: &Path, kind: impl Into<FileErrorKind>) -> FileError {
        FileError { file: file.into(), kind: kind.into() }
    }
}

/// Reads a UTF-8 text file, without its byte order mark.
pub fn read_text(file: &Path) -> Result<String, FileError> {
    let text = fs::read_to_string(file).map_err(|error| FileError::new(file, error))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Reads a file that contains one YAML or JSON document.
pub fn read_document(file: &Path) -> Result<Value, FileError> {
    parse_document(&read_text(file)?).map_err(|error| FileError::new(file, error))
}

/// Reads a file that contains any number of YAML or JSON documents.
pub fn read_documents(file: &Path) -> Result<Vec<Value>, FileError> {
    let text = read_text(file)?;
    parse_documents(&text).map_err(|error| {
        let artifact = copy_artifacts::find_copy_artifact(
            &text,
            error.location().map(|location| location.line()),
        );
        FileError::new(file, artifact.map_or(FileErrorKind::Stream(error), FileErrorKind::Syntax))
    })
}

/// Parses a multi-document YAML stream.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, Box<serde_saphyr::Error>> {
    serde_saphyr::from_str_multiple_with_options(text, toolgate_config::build_yaml_options())
        .map_err(Box::new)
}

/// Returns `paths` with each directory replaced by its YAML and JSON files, sorted by name.
/// `is_included` selects those files by their lowercase stem.
pub fn expand_directories(
    paths: &[PathBuf],
    is_included: impl Fn(&str) -> bool,
) -> Result<Vec<PathBuf>, FileError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(|error| FileError::new(path, error))?;
        entries.sort();
        files.extend(entries.into_iter().filter(|file| {
            let extension = file.extension().unwrap_or_default();
            ["yml", "yaml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
                && is_included(&get_lowercase_stem(file))
        }));
    }
    Ok(files)
}

/// Returns the file's name without its extension, in lowercase.
pub fn get_lowercase_stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}
