//! Checks a JSON-RPC response against the rules of MCP and its published schemas.

use crate::revisions::MODERN;
use jsonschema::Validator;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

/// Holds the `schema.json` of each MCP revision as `<revision>.json`. It is outside the repository.
const SCHEMA_DIRECTORY: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/mcp-schema");
/// This revision only adds to the earlier ones, so its schema serves for them too.
const OLDEST_SCHEMA: &str = "2025-06-18";
const MAX_ERROR_MESSAGE_BYTES: usize = 1024;

static HAS_SCHEMAS: LazyLock<bool> = LazyLock::new(|| {
    let has_schemas = Path::new(SCHEMA_DIRECTORY).is_dir();
    if !has_schemas {
        // The test harness captures `eprintln!`, but not a direct write.
        let warning = format!(
            "warning: {SCHEMA_DIRECTORY} is absent; skipping the checks against MCP's schemas"
        );
        writeln!(std::io::stderr(), "{warning}").unwrap();
    }
    has_schemas
});

/// Asserts that `message` is a valid response to `method` in the revision `version`.
pub(crate) fn assert_valid_message(message: &Value, method: &str, version: &str) {
    assert_eq!(message["jsonrpc"], "2.0");
    if let Some(id) = message.get("id") {
        assert!(id.is_string() || id.is_number(), "invalid id: {id}");
    }
    let keys = message.as_object().unwrap().keys().map(String::as_str);
    match keys.filter(|key| !["jsonrpc", "id"].contains(key)).collect::<Vec<_>>()[..] {
        ["error"] => assert_valid_error(&message["error"], version),
        ["result"] => assert_valid_result(&message["result"], method, version),
        ref keys => panic!("expected either `result` or `error`, found {keys:?}"),
    }
}

fn assert_valid_error(error: &Value, version: &str) {
    let code = error["code"].as_i64().unwrap();
    let message_length = error["message"].as_str().unwrap().len();
    assert!((1..=MAX_ERROR_MESSAGE_BYTES).contains(&message_length), "{error}");
    let reason = error["data"]["reason"].as_str().unwrap();
    assert!(reason.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'), "{error}");
    if version == MODERN {
        let is_reserved = (-32099..=-32023).contains(&code) || code == -32002;
        assert!(!is_reserved, "{MODERN} reserves the error code {code}");
    }
}

fn assert_valid_result(result: &Value, method: &str, version: &str) {
    let mut definition = match method {
        "initialize" => "InitializeResult",
        "ping" => "EmptyResult",
        "server/discover" => "DiscoverResult",
        "tools/call" => "CallToolResult",
        "tools/list" => "ListToolsResult",
        _ => return,
    };
    if version != MODERN {
        assert!(result.get("structuredContent").is_none_or(Value::is_object), "{result}");
    } else if result["resultType"] == "input_required" {
        definition = "InputRequiredResult";
    } else {
        assert_eq!(result["resultType"], "complete");
    }
    if *HAS_SCHEMAS
        && let Err(error) = get_validator(version.max(OLDEST_SCHEMA), definition).validate(result)
    {
        panic!("invalid {definition} in {version}, at {}: {error}", error.instance_path());
    }
}

/// Returns the validator of one definition in a revision's schema, compiling it on first use.
fn get_validator(version: &str, definition: &str) -> Arc<Validator> {
    static VALIDATORS: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());
    let mut validators = VALIDATORS.lock().unwrap();
    let validator = validators.entry(format!("{version}#{definition}")).or_insert_with(|| {
        let text = std::fs::read(format!("{SCHEMA_DIRECTORY}/{version}.json")).unwrap();
        let mut schema: Value = serde_json::from_slice(&text).unwrap();
        let section = if schema.get("$defs").is_some() { "$defs" } else { "definitions" };
        schema["$ref"] = format!("#/{section}/{definition}").into();
        Arc::new(jsonschema::validator_for(&schema).unwrap())
    });
    validator.clone()
}
