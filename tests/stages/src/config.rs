//! Builders of config documents.

use serde_json::{Value, json};

/// The issuer of the default `auth` section.
pub const ISSUER: &str = "https://id.example.com";
/// The audience of the default `auth` section.
pub const AUDIENCE: &str = "https://mcp.example.com/mcp";

/// Returns `base` with the members of `overrides`. Objects are merged at every depth.
pub fn merge(base: Value, overrides: Value) -> Value {
    match (base, overrides) {
        (Value::Object(mut members), Value::Object(overrides)) => {
            for (key, value) in overrides {
                let member = members.entry(key).or_insert(Value::Null);
                *member = merge(member.take(), value);
            }
            Value::Object(members)
        }
        (_, overrides) => overrides,
    }
}

/// An object schema. A property that is given as a string has that type.
pub fn build_schema(mut properties: Value) -> Value {
    for property in properties.as_object_mut().unwrap().values_mut() {
        if property.is_string() {
            *property = json!({"type": property});
        }
    }
    json!({"type": "object", "properties": properties})
}

/// A GET tool at `/<name>` on the backend `api`, with `fields` merged in. The fields `routing`,
/// `safety`, `runtime` and `lifecycle` go in its `toolMetadata`.
pub fn build_tool(name: &str, mut fields: Value) -> Value {
    let mut tool = json!({
        "name": name,
        "description": format!("The {name} tool"),
        "path": format!("/{name}"),
        "method": "GET",
    });
    if fields.get("targetHost").is_none() {
        tool["serviceId"] = "api".into();
    }
    for key in ["routing", "safety", "runtime", "lifecycle"] {
        if let Some(section) = fields.as_object_mut().unwrap().shift_remove(key) {
            tool["toolMetadata"][key] = section;
        }
    }
    merge(tool, fields)
}

/// A catalog that anyone may use.
pub fn build_open_config(tools: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "auth": "none",
        "access-control": {"enabled": false},
        "mcp-router": {"tools": Value::from_iter(tools)},
    })
}

/// A catalog that anyone may use, with `settings` merged into its `mcp-router` section.
pub fn build_open_config_with(tools: impl IntoIterator<Item = Value>, settings: Value) -> Value {
    merge(build_open_config(tools), json!({"mcp-router": settings}))
}

/// A catalog that needs tokens. `entries` maps tool names to their `endpointRules` entries. A name
/// that is not among `tools` gets the default tool of [`build_tool`].
pub fn build_policy_config(entries: Value, tools: impl IntoIterator<Item = Value>) -> Value {
    let mut tools = Vec::from_iter(tools);
    let mut rules = json!({});
    for (name, entry) in entries.as_object().unwrap() {
        if !tools.iter().any(|tool| tool["name"] == *name) {
            tools.push(build_tool(name, json!({})));
        }
        let tool = tools.iter().find(|tool| tool["name"] == *name).unwrap();
        let get_field = |field: &str| tool[field].as_str().unwrap();
        let key = match tool["endpoint"].as_str() {
            Some(key) => key.to_owned(),
            None => format!("{}@{}", get_field("path"), get_field("method").to_lowercase()),
        };
        rules[key] = entry.clone();
    }
    json!({"mcp-router": {"tools": tools}, "rule": {"endpointRules": rules}})
}

/// The default `auth` section.
pub fn build_auth() -> Value {
    json!({"issuer": ISSUER, "audience": AUDIENCE, "jwks": {"url": format!("{ISSUER}/jwks.json")}})
}

/// Adds the backends `api` and `other`, and the default `auth` unless `config` has its own.
pub fn complete_config(config: &Value) -> Value {
    let mut config = config.clone();
    let sections = config.as_object_mut().unwrap();
    sections.entry("auth").or_insert_with(build_auth);
    let backends = sections.entry("backends").or_insert(json!({})).as_object_mut().unwrap();
    backends.entry("api").or_insert(json!({"url": "http://127.0.0.1:9001"}));
    backends.entry("other").or_insert(json!({"url": "http://127.0.0.1:9002"}));
    config
}
