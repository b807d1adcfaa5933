//! A tool's fingerprint, by which filters that are updated one by one detect that they disagree.
//!
//! It leaves out what cannot change a request or its policy, such as descriptions and search terms,
//! and what only one filter reads, such as timeouts. An edit to those fails no call.

use crate::digest;
use crate::embedded_json::parse_embedded_json;
use crate::schema::{SubschemaLayout, get_subschema_layout};
use alloc::vec::Vec;
use serde_json::Value;
use sha2::{Digest, Sha256};

const IGNORED_ROUTING_KEYS: &[&str] =
    &["domain", "semanticNamespace", "semanticDescription", "semanticKeywords", "semanticWeight"];
const IGNORED_RUNTIME_KEYS: &[&str] =
    &["timeoutMs", "retry", "cacheTtlSeconds", "costTier", "estimatedLatencyMs"];

/// What a value in a tool's definition is, which decides which of its members count.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Tool,
    Metadata,
    /// A section of `toolMetadata`, with its ignored keys.
    Section(&'static [&'static str]),
    /// A subschema, or a list of them.
    Schema,
    /// Subschemas by name, as in `properties`.
    NamedSchemas,
    /// All of it counts.
    Verbatim,
}

/// Computes the fingerprint of one entry of `tools`.
pub fn compute_fingerprint(definition: &Value) -> u64 {
    let mut bytes = Vec::new();
    write_value(definition, Scope::Tool, &mut bytes);
    digest::truncate_to_u64(Sha256::digest(bytes).into())
}

/// Returns the scope of the member `key`, or `None` if that member does not count.
fn get_member_scope(scope: Scope, key: &str, value: &Value) -> Option<Scope> {
    match (scope, key) {
        (Scope::Tool, "description" | "title")
        | (Scope::Metadata, "ui" | "relatedTools" | "orchestration") => None,
        (Scope::Tool, "inputSchema" | "outputSchema") | (Scope::NamedSchemas, _) => {
            Some(Scope::Schema)
        }
        (Scope::Tool, "toolMetadata") => Some(Scope::Metadata),
        (Scope::Metadata, "routing") => Some(Scope::Section(IGNORED_ROUTING_KEYS)),
        (Scope::Metadata, "runtime") => Some(Scope::Section(IGNORED_RUNTIME_KEYS)),
        (Scope::Metadata, "lifecycle") => Some(Scope::Section(&["version"])),
        (Scope::Section(ignored_keys), _) if ignored_keys.contains(&key) => None,
        // An annotation of the wrong type makes the schema invalid, so it has to count.
        (Scope::Schema, "description" | "title" | "$comment") if value.is_string() => None,
        (Scope::Schema, "examples") if value.is_array() => None,
        (Scope::Schema, _) => Some(match get_subschema_layout(key) {
            Some(SubschemaLayout::Map) => Scope::NamedSchemas,
            Some(_) => Scope::Schema,
            None => Scope::Verbatim,
        }),
        _ => Some(Scope::Verbatim),
    }
}

fn write_value(value: &Value, scope: Scope, output: &mut Vec<u8>) {
    match value {
        Value::Array(schemas) if scope == Scope::Schema => {
            output.push(b'[');
            for schema in schemas {
                write_value(schema, scope, output);
            }
            output.push(b']');
        }
        Value::Object(members) if scope != Scope::Verbatim => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            output.push(b'{');
            for (key, value) in members {
                write_member(key, value, scope, output);
            }
            output.push(b'}');
        }
        _ => digest::encode_value(value, output),
    }
}

fn write_member(key: &str, value: &Value, parent_scope: Scope, output: &mut Vec<u8>) {
    let Some(scope) = get_member_scope(parent_scope, key, value) else { return };
    let member_start = output.len();
    digest::encode_string(key, output);
    let value_start = output.len();
    if parent_scope == Scope::Tool && scope != Scope::Verbatim {
        write_value(&parse_embedded_json(value), scope, output);
    } else {
        write_value(value, scope, output);
    }
    // Metadata with only ignored keys counts as absent.
    if matches!(scope, Scope::Metadata | Scope::Section(_))
        && output.get(value_start..) == Some(b"{}")
    {
        output.truncate(member_start);
    }
}
