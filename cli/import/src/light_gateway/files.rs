//! Combines light-gateway's section files and values files into its effective config sections.

use super::templates::TemplateResolver;
use crate::Error;
use crate::json::{self, JsonExt, Object};
use crate::note::Note;
use serde_json::Value;
use toolgate_validate::parse_embedded_json;

/// Each section's name, with the keys that identify a file as that section.
const SECTIONS: [(&str, &[&str]); 4] = [
    ("mcp-router", &["tools"]),
    ("access-control", &["defaultDeny", "accessRuleLogic"]),
    ("rule", &["ruleBodies", "endpointRules"]),
    ("direct-registry", &["directUrls"]),
];

/// One parsed input file.
pub struct SourceFile {
    /// The file's name in lowercase, without its extension.
    pub stem: String,
    /// The file's contents.
    pub document: Value,
}

/// Returns true for a section file or values file. A config directory also contains the files of
/// many other light-gateway modules.
pub fn is_relevant_file(stem: &str) -> bool {
    stem == "values" || SECTIONS.iter().any(|(section, _)| *section == stem)
}

/// Returns the section that a file defines, or `None` for a values file.
fn detect_section(stem: &str, file: &Object) -> Option<&'static str> {
    let is_values = file
        .keys()
        .any(|key| SECTIONS.iter().any(|(section, _)| key.split('.').next() == Some(section)));
    let by_name = SECTIONS.iter().find(|(section, _)| *section == stem);
    let by_keys =
        || SECTIONS.iter().find(|(_, keys)| keys.iter().any(|key| file.contains_key(*key)));
    by_name.or_else(by_keys).filter(|_| !is_values && stem != "values").map(|(section, _)| *section)
}

/// Returns a document with every section, after merging the values files and expanding templates.
pub fn resolve_sections(files: Vec<SourceFile>, notes: &mut Vec<Note>) -> Result<Value, Error> {
    let mut section_files = Object::new();
    let mut values = Object::new();
    for SourceFile { stem, document } in files {
        let Value::Object(file) = document else {
            return Err(Error::Unrecognized("light-gateway"));
        };
        let Some(section) = detect_section(&stem, &file) else {
            for (key, value) in file {
                add_value(&mut values, key, value);
            }
            continue;
        };
        if section_files.insert(section.into(), file.into()).is_some() {
            let note = Note::review(section, "two files define this section");
            return Err(Error::AmbiguousAccess(vec![note]));
        }
    }
    let mut document: Value =
        SECTIONS.iter().map(|&(name, _)| (name, section_files.get_or_null(name).clone())).collect();
    for (key, value) in &values {
        let path = split_flat_key(key);
        if path.len() > 1 && SECTIONS.iter().any(|(section, _)| path.first() == Some(section)) {
            add_setting(&mut document, &path, value, notes);
        }
    }
    expand_templates(&mut document, &values, notes)?;
    Ok(document)
}

/// Splits a dotted key into a path. In `rule` and `direct-registry`, the third segment is a rule
/// id, policy key or service id, which may itself contain dots.
fn split_flat_key(key: &str) -> Vec<&str> {
    let has_nested_settings = key.starts_with("mcp-router.") || key.starts_with("access-control.");
    let max_segments = if has_nested_settings { 9 } else { 3 };
    key.splitn(max_segments, '.').collect()
}

/// Expands the templates in each section, and parses the settings that are JSON in a string.
fn expand_templates(
    document: &mut Value,
    values: &Object,
    notes: &mut Vec<Note>,
) -> Result<(), Error> {
    let mut resolver = TemplateResolver::new(values);
    for (section, _) in SECTIONS {
        let Some(settings) = document.get_mut(section) else { continue };
        let unresolved: Vec<Note> = resolver
            .expand_templates(settings)
            .iter()
            .map(|name| Note::review(section, format!("`${{{name}}}` has no value and no default")))
            .collect();
        // An unexpanded template in a policy could stand for a value that a rule must exclude.
        if !unresolved.is_empty() && ["rule", "access-control"].contains(&section) {
            return Err(Error::AmbiguousAccess(unresolved));
        }
        notes.extend(unresolved);
        for setting in json::children_mut(settings) {
            *setting = parse_embedded_json(setting).into_owned();
        }
    }
    let defaulted_names = resolver.into_defaulted_names();
    if !defaulted_names.is_empty() {
        let names = defaulted_names.join(", ");
        let message = format!("the environment is not read, so these have their defaults: {names}");
        notes.push(Note::review("templates", message));
    }
    Ok(())
}

/// Adds one entry of a values file, replacing an earlier one. A nested section is added as flat
/// keys.
fn add_value(values: &mut Object, key: String, value: Value) {
    match value {
        Value::Object(settings) if SECTIONS.iter().any(|(section, _)| *section == key) => {
            values.extend(
                settings.into_iter().map(|(name, setting)| (format!("{key}.{name}"), setting)),
            );
        }
        value => {
            values.insert(key, value);
        }
    }
}

/// Sets `path` from a values file, unless the section's file sets it directly or by a template.
fn add_setting(document: &mut Value, path: &[&str], value: &Value, notes: &mut Vec<Note>) {
    let existing = (2..=path.len())
        .filter_map(|depth| document.pointer(&json::build_pointer(path.get(..depth)?)))
        .next_back();
    let is_exact_path = document.pointer(&json::build_pointer(path)).is_some();
    match existing
        .filter(|existing| !existing.is_null() && (is_exact_path || !existing.is_object()))
    {
        None => json::set_value(document, path, value.clone()),
        Some(existing)
            if existing == value
                || existing.to_string().contains(&format!("${{{}", path.join("."))) => {}
        Some(_) => notes.push(Note::review(
            path.join("."),
            "the section's own file also sets this, and takes precedence",
        )),
    }
}
