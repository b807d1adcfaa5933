//! Expands light-gateway's templates: `${name}`, `${name:default}` and `${name:?message}`.

use crate::json::{self, Object};
use serde_json::Value;
use std::collections::BTreeSet;

/// Expands templates with the entries of the values files.
pub struct TemplateResolver<'a> {
    values: &'a Object,
    defaulted: BTreeSet<String>,
    unresolved: BTreeSet<String>,
    /// The names that are being expanded, to detect a value that refers to itself.
    stack: Vec<String>,
}

/// Returns the text before the first template, the text inside its braces, and the text after it.
fn split_at_template(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let mut depth = 1;
    let (end, _) = rest.char_indices().find(|(_, c)| {
        depth += i32::from(*c == '{') - i32::from(*c == '}');
        depth == 0
    })?;
    Some((before, rest.get(..end)?, rest.get(end + 1..)?))
}

impl<'a> TemplateResolver<'a> {
    /// Creates a resolver that looks up names in `values`.
    pub fn new(values: &'a Object) -> Self {
        TemplateResolver {
            values,
            defaulted: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            stack: Vec::new(),
        }
    }

    /// Expands every template in `value`. Returns the names that have neither a value nor a
    /// default, whose templates are left unchanged.
    pub fn expand_templates(&mut self, value: &mut Value) -> BTreeSet<String> {
        self.expand_value(value);
        std::mem::take(&mut self.unresolved)
    }

    /// Returns the sorted names for which a default was used.
    pub fn into_defaulted_names(self) -> Vec<String> {
        self.defaulted.into_iter().collect()
    }

    fn expand_value(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains("${") => *value = self.expand_string(text),
            Value::Object(members) => members.retain(|_, member| {
                let was_template = member.is_string();
                self.expand_value(member);
                !(was_template && member.is_null())
            }),
            other => {
                for item in json::children_mut(other) {
                    self.expand_value(item);
                }
            }
        }
    }

    /// Expands the templates in `text`. If it is exactly one template, the value keeps its JSON
    /// type.
    fn expand_string(&mut self, text: &str) -> Value {
        if let Some(("", template, "")) = split_at_template(text.trim()) {
            return self.resolve_template(template, true).unwrap_or_else(|| text.into());
        }
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, template, after)) = split_at_template(rest) {
            let value = match self.resolve_template(template, false) {
                None => format!("${{{template}}}"),
                Some(Value::Null) => String::new(),
                Some(value) => json::scalar_to_string(&value).unwrap_or_else(|| value.to_string()),
            };
            expanded.extend([before, &value]);
            rest = after;
        }
        (expanded + rest).into()
    }

    fn resolve_template(&mut self, template: &str, is_entire_string: bool) -> Option<Value> {
        let (name, default) = template
            .split_once(':')
            .map_or((template, None), |(name, default)| (name, Some(default)));
        let name = name.trim();
        let configured = self
            .values
            .get(name)
            .filter(|value| !value.is_null() && !self.stack.iter().any(|outer| outer == name));
        let mut value = match (configured, default.filter(|default| !default.starts_with('?'))) {
            (Some(value), _) => value.clone(),
            (None, Some(default)) => {
                self.defaulted.insert(name.into());
                if is_entire_string { parse_default(default.trim()) } else { default.into() }
            }
            (None, None) => {
                self.unresolved.insert(name.into());
                return None;
            }
        };
        self.stack.push(name.into());
        self.expand_value(&mut value);
        self.stack.pop();
        Some(value)
    }
}

/// Parses a default as JSON or as flow-style YAML, and otherwise returns it as a string.
fn parse_default(default: &str) -> Value {
    let is_yaml = default.starts_with(['[', '{', '\'']);
    let parsed = toolgate_validate::parse_json_with_unique_keys(default)
        .ok()
        .or_else(|| toolgate_config::parse_document(default).ok().filter(|_| is_yaml));
    parsed.unwrap_or_else(|| if default.is_empty() { Value::Null } else { default.into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn templates_expand_to_typed_values_or_defaults() {
        let values = json!({"port": 81, "list": ["${port}"], "self": "${self}"});
        let mut file = json!({
            "a": "${list:[]}", "b": "http://${host:h}:${port:80}/", "c": "${c:{}}", "d": "${d:}", "e": "${e:${port}}",
            "f": "${f:false}", "g": "${g:http://h:1}", "h": "${h:?needed}", "i": "${self}", "j": "${open",
        });
        let unresolved =
            TemplateResolver::new(values.as_object().unwrap()).expand_templates(&mut file);
        let expected = json!({
            "a": [81], "b": "http://h:81/", "c": {}, "e": 81,
            "f": false, "g": "http://h:1", "h": "${h:?needed}", "i": "${self}", "j": "${open",
        });
        assert_eq!(file, expected);
        assert!(unresolved.iter().eq(["h", "self"]));
    }
}
