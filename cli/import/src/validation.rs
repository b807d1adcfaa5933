//! Validates an importer's output with the gateway's config loader.

use crate::json;
use crate::note::{Note, format_problem};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use toolgate_config::{Config, FilterKind, Problem, Severity};

/// Returns the problems that the filters' JSON Schema and CEL engines find in a config. The caller
/// supplies it, because this crate does not link those engines.
pub type CompileCheck = fn(&Config) -> Vec<Problem>;

/// Loads `document` without its `auth` and `backends` sections, which the user may not have written
/// yet. Returns the valid part of the config, and all problems.
pub fn load_partial(document: &Value, compile_check: CompileCheck) -> (Config, Vec<Problem>) {
    let mut document = document.clone();
    json::remove_value(&mut document, &["backends"]);
    json::set_value(&mut document, &["auth"], json!({"issuer": "unset", "audience": "unset"}));
    let (config, _) = Config::load_partial(&document, FilterKind::Policy);
    let problems = [config.notices.clone(), compile_check(&config)].concat();
    (config, problems)
}

/// Returns the problems from [`load_partial`] that are errors.
pub fn find_errors(document: &Value, compile_check: CompileCheck) -> Vec<Problem> {
    let (_, mut problems) = load_partial(document, compile_check);
    problems.retain(|problem| problem.severity == Severity::Error);
    problems
}

/// Returns the first error of each invalid tool, by index in `tools`.
pub fn find_tool_errors(tools: &[Value], compile_check: CompileCheck) -> BTreeMap<usize, String> {
    let document = json!({"access-control": {"enabled": false}, "mcp-router": {"tools": tools}});
    let errors = find_errors(&document, compile_check);
    errors
        .iter()
        .rev()
        .filter_map(|error| Some((get_tool_index(error)?, format_problem(error))))
        .collect()
}

/// Returns the index in `mcp-router.tools` of the tool that `problem` concerns.
pub fn get_tool_index(problem: &Problem) -> Option<usize> {
    match problem.path.as_slice() {
        [section, tools, index, ..] if section == "mcp-router" && tools == "tools" => {
            index.parse().ok()
        }
        _ => None,
    }
}

/// Returns what `toolgate check` will report for `document`. Notes with the same message are
/// combined.
pub fn list_check_notes(document: &Value) -> Vec<Note> {
    let (config, _) = Config::load_partial(document, FilterKind::Fused);
    let mut notes: Vec<Note> = Vec::new();
    for note in config.notices.iter().map(Note::from_problem) {
        match notes.iter_mut().find(|existing| existing.message == note.message) {
            Some(existing) => {
                existing.location = format!("{}, {}", existing.location, note.location)
            }
            None => notes.push(note),
        }
    }
    notes
}
