//! Converts a key of `paths` to the path template that the gateway sends.

use super::document::ConversionError;
use crate::json::{self, JsonExt};
use serde_json::{Value, json};

/// Normalizes the nonstandard forms that documents use. Removes a `#` suffix, which distinguishes
/// operations on one path, rewrites `:name` as `{name}`, and moves each placeholder in the query to
/// `parameters`.
pub fn normalize_path(
    raw_path: &str,
    parameters: &mut Vec<Value>,
) -> Result<String, ConversionError> {
    let (raw_path, suffix) = raw_path.trim().split_once('#').unwrap_or((raw_path.trim(), ""));
    if raw_path.ends_with('/') && suffix.contains('/') {
        return Err(ConversionError::FragmentInPath);
    }
    let raw_path = raw_path.split("{?").next().unwrap_or_default();
    let (path, query) = raw_path.split_once('?').unwrap_or((raw_path, ""));
    let segments = path.trim_prefix('/').split('/');
    let segments = segments.map(|segment| match segment.strip_prefix(':') {
        Some(name) if !name.is_empty() => format!("/{{{name}}}"),
        _ => format!("/{segment}"),
    });
    let path: String = segments.collect();
    let mut fixed_query = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.strip_suffix('}').and_then(|pair| pair.split_once("={")) {
            Some((name, placeholder)) => move_to_query(name, placeholder, parameters),
            None => fixed_query.push(pair),
        }
    }
    Ok(if fixed_query.is_empty() { path } else { format!("{path}?{}", fixed_query.join("&")) })
}

/// Declares `name` as a query parameter, reusing the declaration of `placeholder` if there is one.
fn move_to_query(name: &str, placeholder: &str, parameters: &mut Vec<Value>) {
    let find_index = |location, name| {
        parameters.iter().position(|parameter| {
            parameter.get_text("in") == Some(location) && parameter.get_text("name") == Some(name)
        })
    };
    if find_index("query", name).is_some() {
        return;
    }
    let declared_index = find_index("path", placeholder).or(find_index("query", placeholder));
    let mut parameter = match declared_index {
        Some(index) => parameters.remove(index),
        None => json!({"required": true, "schema": {"type": "string"}}),
    };
    json::set_value(&mut parameter, &["in"], "query");
    json::set_value(&mut parameter, &["name"], name);
    parameters.push(parameter);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nonstandard_paths_are_normalized() {
        let mut parameters = vec![json!({"in": "path", "name": "latitude"})];
        let mut normalize = |path| normalize_path(path, &mut parameters).ok();
        assert_eq!(normalize("a/:id/b:run#twin").as_deref(), Some("/a/{id}/b:run"));
        assert_eq!(normalize("/a{?b,c}").as_deref(), Some("/a"));
        assert_eq!(normalize("/a/#env/b"), None);
        assert_eq!(normalize("/a?lat={latitude}&v=2").as_deref(), Some("/a?v=2"));
        assert_eq!(parameters, [json!({"in": "query", "name": "lat"})]);
    }
}
