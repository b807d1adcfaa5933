//! Builders for JSON structures that recur in Envoy's API.

use serde_json::{Value, json};

/// Builds the protobuf type URL of a fully qualified message name.
pub fn build_type_url(message: &str) -> String {
    format!("type.googleapis.com/{message}")
}

/// Builds a protobuf `Any` of type `message` with these `fields`.
pub fn build_any(message: &str, fields: Value) -> Value {
    merge_objects(json!({"@type": build_type_url(message)}), fields)
}

/// Builds a named extension, such as a filter, whose config has the type
/// `envoy.extensions.<message>`.
pub fn build_extension(name: &str, message: &str, fields: Value) -> Value {
    json!({"name": name, "typed_config": build_any(&format!("envoy.extensions.{message}"), fields)})
}

/// Adds the members of `extra_fields` to `object`. Null members are skipped, so an `Option` can be
/// used as a value.
pub fn merge_objects(mut object: Value, extra_fields: Value) -> Value {
    if let (Some(fields), Value::Object(extra_fields)) = (object.as_object_mut(), extra_fields) {
        fields.extend(extra_fields.into_iter().filter(|(_, value)| !value.is_null()));
    }
    object
}

/// Builds an Envoy `Address` for a TCP host and port.
pub fn build_socket_address(host: impl ToString, port: u16) -> Value {
    json!({"socket_address": {"address": host.to_string(), "port_value": port}})
}
