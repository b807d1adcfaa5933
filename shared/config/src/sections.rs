//! Looks up sections of the document. A section that is `null` is treated as absent.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolgate_validate::{DiagnosticPath, decode_embedded_json, read_settings};

/// Returns the member `key` of `parent`, unless it is absent or null.
pub(crate) fn get_non_null<'a>(parent: &'a Value, key: &str) -> Option<&'a Value> {
    parent.get(key).filter(|value| !value.is_null())
}

/// Deserializes the member `key` of `parent`, whose path is `path`. Returns `None` if the member is
/// absent, or if it is invalid, which is reported.
pub(crate) fn read_section<T: DeserializeOwned>(
    parent: &Value,
    key: &str,
    path: &DiagnosticPath,
) -> Option<T> {
    read_settings(get_non_null(parent, key)?, &path.join_key(key))
}

/// Calls `visit` with the name, value and path of each entry in the mapping `parent[key]`. Entries
/// are read separately, so that an invalid one does not hide the problems of the others.
pub(crate) fn visit_entries(
    parent: &Value,
    key: &str,
    path: &DiagnosticPath,
    mut visit: impl FnMut(&str, &Value, &DiagnosticPath),
) {
    let Some(value) = get_non_null(parent, key) else { return };
    let path = path.join_key(key);
    let value = decode_embedded_json(value, &path);
    match value.as_object() {
        Some(members) => {
            for (name, value) in members {
                visit(name, value, &path.join_key(name));
            }
        }
        None => path.report_error(
            format_args!("`{key}` is not a mapping"),
            "write names with their settings",
        ),
    }
}
