//! Parses the files of a config, and maps a path in their merged document back to a file and line.

use std::{
    cell::OnceCell,
    io,
    ops::Range,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use miette::{NamedSource, SourceOffset};
use serde_json::{Map, Value, json};
use toolgate_config::{Document, Problem, SyntaxError, TextPosition};

use super::{
    diagnostic::{ConfigError, Diagnostic, SourceText, format_position},
    merge::{self, KeyPath},
    referenced_files,
    source_map::SourceMap,
    watcher::FileWatcher,
};

/// The parsed files of one config, in merge order.
pub struct Sources {
    files: Vec<Source>,
    base_directory: PathBuf,
}

struct Source {
    text: SourceText,
    /// Whether the file's contents are the section that the file is named after.
    is_section: bool,
    document: Value,
    /// Built on first use, which is only when there is a diagnostic to report.
    source_map: OnceCell<SourceMap>,
}

impl Sources {
    /// Reads and parses each of `roots`: a file, or a directory of YAML and JSON files.
    pub fn read_paths(roots: &[PathBuf], watcher: &mut FileWatcher) -> Result<Self, ConfigError> {
        let mut problems = Vec::new();
        let mut paths = Vec::new();
        for root in roots {
            if !root.is_dir() {
                paths.push(root.clone());
                continue;
            }
            match watcher.list_directory(root) {
                Ok(files) if files.is_empty() => problems.push(
                    Diagnostic::error(format_args!("{} contains no config", root.display()))
                        .with_fix("add a .yaml or .json file"),
                ),
                Ok(files) => paths.extend(files),
                Err(error) => problems.push(diagnose_read_error(root, &error)),
            }
        }
        let mut sources = Self {
            files: Vec::new(),
            base_directory: paths
                .first()
                .map(|first| get_parent_directory(first))
                .unwrap_or_default(),
        };
        for path in paths {
            match Source::read_file(&path, watcher) {
                // A key set that was found by listing a directory is not a config file.
                Ok(source)
                    if referenced_files::is_key_set(&source.document) && !roots.contains(&path) => {
                }
                Ok(mut source) => {
                    if get_parent_directory(&path) != sources.base_directory {
                        referenced_files::resolve_relative_paths(
                            &mut source.document,
                            &get_parent_directory(&path),
                        );
                    }
                    sources.files.push(source);
                }
                Err(ConfigError(file_problems)) => problems.extend(file_problems),
            }
        }
        ConfigError::fail_if_any(problems)?;
        Ok(sources)
    }

    /// Returns the directory against which the merged document's relative paths are resolved.
    pub fn base_directory(&self) -> &Path {
        &self.base_directory
    }

    /// Returns the merged document, and an error for each value on which two files conflict.
    pub fn merge_documents(&self) -> (Value, Vec<Diagnostic>) {
        let mut merged = Map::new();
        let mut conflicts = Vec::new();
        for source in &self.files {
            let Some(sections) = source.document.as_object() else { continue };
            for path in merge::merge_document(&mut merged, sections) {
                let first_position = self
                    .find_source(&path)
                    .map(|(first, path)| format_position(&first.text, &first.find_range(&path)))
                    .unwrap_or_default();
                let message =
                    format!("`{}` is set differently at {first_position}", path.join("."));
                conflicts.push(
                    Diagnostic::error(message)
                        .with_fix("set it in one file")
                        .with_location(&source.text, source.find_range(&path)),
                );
            }
        }
        (Value::Object(merged), conflicts)
    }

    /// Converts a problem in the merged document to a diagnostic that points into its source file.
    pub fn locate_problem(&self, problem: &Problem) -> Diagnostic {
        match self.find_source(&problem.path) {
            Some((source, path)) => {
                diagnose_problem(problem).with_location(&source.text, source.find_range(&path))
            }
            None => diagnose_problem(problem),
        }
    }

    fn find_source(&self, path: &[String]) -> Option<(&Source, KeyPath)> {
        let (index, path) =
            merge::find_source_document(self.files.iter().map(|source| &source.document), path)?;
        Some((self.files.get(index)?, path))
    }
}

impl Source {
    fn read_file(path: &Path, watcher: &mut FileWatcher) -> Result<Self, ConfigError> {
        let content = watcher
            .read_file(path)
            .map_err(|error| ConfigError(vec![diagnose_read_error(path, &error)]))?;
        // A failed command with redirected output leaves an empty file. Accepting it would silently
        // remove that file's tools.
        if content.trim().is_empty() {
            let problem = Diagnostic::error(format_args!("{} is empty", path.display()));
            let fix = "if a command that failed wrote it, run that again; otherwise delete it, or put a comment in it";
            return Err(ConfigError(vec![problem.with_fix(fix)]));
        }
        let text = Arc::new(NamedSource::new(path.to_string_lossy(), content));
        let raw_document = toolgate_import::parse_document(text.inner())
            .map_err(|error| ConfigError(vec![diagnose_syntax_error(&text, &error)]))?;
        let section = detect_section(path, &raw_document);
        let mut source = Self {
            text,
            is_section: section.is_some(),
            document: Value::Null,
            source_map: OnceCell::new(),
        };
        let raw_document = match section {
            // In a section file, a key such as `schema.maxDepth` is a flat key of that section.
            Some(section) => match raw_document {
                Value::Object(keys) => keys
                    .into_iter()
                    .map(|(key, value)| (format!("{section}.{key}"), value))
                    .collect(),
                other => json!({section: other}),
            },
            None if raw_document.is_object() => raw_document,
            None => {
                let problem = Diagnostic::error("this file is not a mapping of sections");
                let fix = "start it with a section such as `mcp-router:`";
                return Err(ConfigError(vec![
                    problem.with_fix(fix).with_location(&source.text, 0..0),
                ]));
            }
        };
        match toolgate_config::normalize_document(raw_document) {
            Ok(document) => source.document = document,
            Err(problems) => {
                let diagnostics = problems.iter().map(|problem| {
                    diagnose_problem(problem)
                        .with_location(&source.text, source.find_range(&problem.path))
                });
                return Err(ConfigError(diagnostics.collect()));
            }
        }
        Ok(source)
    }

    fn find_range(&self, path: &[String]) -> Range<usize> {
        let path_in_file = path.get(usize::from(self.is_section)..).unwrap_or_default();
        self.source_map
            .get_or_init(|| SourceMap::new(self.text.inner()))
            .find_range(path_in_file)
            .unwrap_or_default()
    }
}

/// Returns the section that the file at `path` is named after. Returns `None` if the document has
/// that section or `mcp-router` as a key, since it is then a complete config whatever its name.
fn detect_section(path: &Path, raw_document: &Value) -> Option<&'static str> {
    let section = Document::SECTIONS
        .into_iter()
        .find(|name| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name)))?;
    let mut keys = raw_document.as_object().into_iter().flat_map(Map::keys);
    let is_complete_config = keys.any(|key| {
        key.split('.').next().is_some_and(|first| [section, "mcp-router"].contains(&first))
    });
    if is_complete_config { None } else { Some(section) }
}

fn get_parent_directory(file: &Path) -> PathBuf {
    path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_default()
}

fn diagnose_problem(problem: &Problem) -> Diagnostic {
    let mut tool = String::new();
    let mut path = problem.path.as_slice();
    if let Some(name) = &problem.tool {
        tool = format!("tool `{name}`: ");
        // The name identifies the tool, so the path up to and including its index is omitted.
        if let Some(index) = path.iter().position(|segment| segment.parse::<usize>().is_ok()) {
            path = path.get(index + 1..).unwrap_or_default();
        }
    }
    let setting = if path.is_empty() { String::new() } else { format!("{}: ", path.join(".")) };
    Diagnostic::error(format_args!("{tool}{setting}{}", problem.message)).with_fix(&problem.fix)
}

fn diagnose_read_error(path: &Path, error: &io::Error) -> Diagnostic {
    let diagnostic = Diagnostic::error(format_args!("cannot read {}: {error}", path.display()));
    diagnostic.with_fix(if error.kind() == io::ErrorKind::InvalidData {
        "save it as UTF-8"
    } else {
        "check the path"
    })
}

fn diagnose_syntax_error(text: &SourceText, error: &SyntaxError) -> Diagnostic {
    let TextPosition { line, column } =
        error.position.unwrap_or(TextPosition { line: 1, column: 1 });
    let offset = SourceOffset::from_location(text.inner(), line as usize, column as usize).offset();
    Diagnostic::error(error)
        .with_fix("correct the YAML or JSON here")
        .with_location(text, offset..offset)
}
