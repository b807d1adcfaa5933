//! Converts light-gateway's config files. The result never allows a caller whom the source denies.

mod bindings;
mod claims;
mod common;
mod conditions;
mod files;
mod inferred_checks;
mod repair;
mod rules;
mod templates;
#[cfg(test)]
mod tests;
mod tools;

use crate::json::{self, JsonExt};
use crate::validation::{self, CompileCheck};
use crate::{Error, Imported, input};
use files::SourceFile;
use serde_json::{Value, json};
use std::path::PathBuf;
use toolgate_config::Document;
use toolgate_config::access::parse_tokens;
use toolgate_validate::parse_embedded_json;

/// Converts the section files and values files in `paths`, which may include config directories.
pub fn import(paths: &[PathBuf], compile_check: CompileCheck) -> Result<Imported, Error> {
    let mut files = Vec::new();
    for path in input::expand_directories(paths, files::is_relevant_file)? {
        let document = input::read_document(&path)?;
        files.push(SourceFile { stem: input::get_lowercase_stem(&path), document });
    }
    convert_files(files, compile_check)
}

fn convert_files(files: Vec<SourceFile>, compile_check: CompileCheck) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let mut document = files::resolve_sections(files, &mut notes)?;
    let registry = json::remove_value(&mut document, &["direct-registry"]).unwrap_or_default();
    if ["mcp-router", "access-control", "rule"]
        .iter()
        .all(|section| json::is_empty(document.get_or_null(section)))
    {
        return Err(Error::Unrecognized("light-gateway"));
    }
    tools::convert_tools(&mut document, &mut notes);
    rules::convert_rules(&mut document, &mut notes);
    bindings::preserve_rule_bindings(&mut document, &mut notes);
    repair::repair_document(&mut document, compile_check, &mut notes)?;
    claims::set_split_claims(&mut document, compile_check);
    let mut document = json::without_empty_members(document);
    let backends = build_backends(
        &parse_embedded_json(registry.get_or_null("directUrls")),
        document.get_or_null("mcp-router").get_array("tools"),
    );
    if !json::is_empty(&backends)
        && let Value::Object(sections) = &mut document
    {
        sections.shift_insert(0, "backends".into(), backends);
    }
    notes.extend(validation::list_check_notes(&document));
    Ok(Imported { document, notes })
}

/// Returns a `backends` section with the registry entries that `tools` use.
fn build_backends(direct_urls: &Value, tools: &[Value]) -> Value {
    let is_called =
        |key: &str| tools.iter().any(|tool| tool.get_text("serviceId") == key.split('|').next());
    let entries = direct_urls.as_object().into_iter().flatten().filter(|(key, _)| is_called(key));
    let to_backend = |(key, urls): (&String, &Value)| match parse_tokens(urls).as_slice() {
        [url] => (key.clone(), json!({"url": url})),
        urls => (key.clone(), json!({"url": urls})),
    };
    entries.map(to_backend).collect()
}

/// Returns true if `document` uses syntax that only light-gateway accepts.
pub(crate) fn is_recognized(document: &Value) -> bool {
    let is_other_module_key = |key: &String| {
        let section = key.split_once('.').map(|(section, _)| section);
        section.is_some_and(|section| {
            !Document::SECTIONS.contains(&section) && !section.starts_with("x-")
        })
    };
    document.as_object().is_some_and(|members| members.keys().any(is_other_module_key))
        || has_legacy_syntax(document)
}

/// Returns true if `value` contains a template, a portal-style tool or a `conditions` list.
fn has_legacy_syntax(value: &Value) -> bool {
    match &*parse_embedded_json(value) {
        Value::String(text) => text.starts_with("${") || text.eq_ignore_ascii_case("internal-only"),
        Value::Array(items) => items.iter().any(has_legacy_syntax),
        Value::Object(members) => {
            let is_unmapped = members.get_text("path").is_some_and(|path| path.contains('{'))
                && parse_embedded_json(members.get_or_null("toolMetadata"))
                    .get_or_null("routing")
                    .get("parameters")
                    .is_none();
            let is_portal_tool = members.contains_key("name")
                && (is_unmapped || members.get_or_null("inputSchema").is_string());
            is_portal_tool
                || !members.get_array("conditions").is_empty()
                || members.values().any(has_legacy_syntax)
        }
        _ => false,
    }
}
