//! Imports the tools of a running MCP server.

pub use crate::mcp_client::{RequestError, Server, ToolList};

use crate::catalog::{Settings, ToolDraft, build_endpoint_id};
use crate::json::{self, JsonExt, Object, without_empty_members};
use crate::names::{NameRequest, assign_names};
use crate::note::Note;
use crate::{Error, Imported};
use serde_json::{Value, json};
use toolgate_validate::spec::BackendProtocol;

/// Each MCP tool annotation with the `toolMetadata.safety` flag that corresponds to it.
const SAFETY_HINTS: [(&str, &str); 3] = [
    ("readOnlyHint", "read_only"),
    ("idempotentHint", "idempotent"),
    ("destructiveHint", "destructive"),
];

/// Lists the tools of `server` and converts them.
///
/// Returns the catalog, and an overlay document with the safety flags from the server's tool
/// annotations. The annotations are untrusted, so they are not applied to the catalog.
pub fn import(server: &Server, settings: &Settings) -> Result<(Imported, Value), Error> {
    convert_tool_list(&server.list_tools()?, server, settings)
}

fn convert_tool_list(
    list: &ToolList,
    server: &Server,
    settings: &Settings,
) -> Result<(Imported, Value), Error> {
    let service = settings.service.as_str();
    let requests: Vec<NameRequest> = list
        .tools
        .iter()
        .map(get_remote_name)
        .map(|name| NameRequest {
            name: format!("{}{name}", settings.prefix),
            identity: name.into(),
        })
        .collect();
    let names = assign_names(&requests);
    let mut known_keys = names.clone();
    let mut drafts = Vec::new();
    let mut suggestions = Object::new();
    for (listed, name) in list.tools.iter().zip(&names) {
        let remote_name = get_remote_name(listed);
        let endpoint_id = build_endpoint_id(service, remote_name);
        let mut warnings = Vec::new();
        let safety = get_safety_hints(listed);
        if !safety.is_empty() {
            let flags = json!(safety);
            warnings.push(format!("the server suggests safety {flags}, which is not applied"));
            suggestions.insert(endpoint_id.clone(), json!({"toolMetadata": {"safety": flags}}));
        }
        known_keys.push(endpoint_id);
        drafts.push(ToolDraft {
            source_location: format!("tool `{remote_name}`"),
            tool: convert_tool(listed, name, list.protocol, server, service),
            warnings,
        });
    }
    let notes = list_server_notes(list, server, service);
    Ok((settings.build_catalog(drafts, &known_keys, notes)?, json!({"tools": suggestions})))
}

/// Converts one entry of `tools/list` to a catalog tool named `name`.
fn convert_tool(
    listed: &Value,
    name: &str,
    protocol: BackendProtocol,
    server: &Server,
    service: &str,
) -> Value {
    let remote_name = get_remote_name(listed);
    let is_stateless = protocol == BackendProtocol::Stateless;
    let mut tool = json!({"name": name});
    json_patch::merge(
        &mut tool,
        &json!({
            "title": listed.get_text("title"),
            "description": listed.get_or_null("description"),
            "endpointId": build_endpoint_id(service, remote_name),
            "apiType": "mcp",
            "serviceId": service,
            "path": server.url.path,
            "endpointName": (name != remote_name).then_some(remote_name),
            "endpoint": format!("{name}@call"),
            "backendMcpProtocol": if is_stateless { "stateless" } else { "legacy" },
            "backendCredentialMode": (is_stateless && server.headers.is_empty()).then_some("anonymous"),
        }),
    );
    // A merge patch would drop the nulls in a schema, such as `default: null`.
    json::set_value(&mut tool, &["inputSchema"], get_input_schema(listed));
    json::set_value(&mut tool, &["outputSchema"], listed.get_or_null("outputSchema").clone());
    let routing = json!({
        "semanticNamespace": service,
        "semanticWeight": 1.0,
        "sensitivityTier": "internal",
        "sourceProtocol": "mcp",
    });
    json::set_value(&mut tool, &["toolMetadata", "routing"], routing);
    without_empty_members(tool)
}

fn get_remote_name(listed: &Value) -> &str {
    listed.get_or_null("name").as_str().unwrap_or_default()
}

/// Returns the safety flags that correspond to a listed tool's annotations.
fn get_safety_hints(listed: &Value) -> Object {
    let mut safety = Object::new();
    for (hint, flag) in SAFETY_HINTS {
        if let Some(value) = listed.get_or_null("annotations").get_bool(hint) {
            safety.insert(flag.into(), value.into());
        }
    }
    safety
}

/// Returns the notes that concern the server and not one of its tools.
fn list_server_notes(list: &ToolList, server: &Server, service: &str) -> Vec<Note> {
    let mut notes = Vec::new();
    if list.tools.is_empty() {
        notes.push(Note::review("server", "it lists no tools"));
    }
    if !server.headers.is_empty() {
        let message = format!("headers are not copied: give `backends.{service}` a `credential`");
        notes.push(Note::review("server", message));
    }
    if server.url.query.is_some() {
        let message =
            "the URL's query may contain a secret and is not copied: add what is needed to `path`";
        notes.push(Note::review("server", message));
    }
    notes
}

/// Returns the input schema of an entry of `tools/list`. Adds `type: object` to the root, which
/// some servers omit.
pub fn get_input_schema(listed: &Value) -> Value {
    let mut schema = listed.get_or_null("inputSchema").clone();
    json::set_if_absent(&mut schema, &["type"], "object");
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use toolgate_validate::target::BaseUrl;

    fn import_tools(tools: Value) -> Result<(Imported, Value), Error> {
        let server = Server::new(
            BaseUrl::parse_with_query("https://example.com/v1/mcp?key=secret").unwrap(),
        );
        let list = ToolList {
            protocol: BackendProtocol::Stateless,
            tools: tools.as_array().unwrap().clone(),
        };
        convert_tool_list(&list, &server, &Settings::for_tests())
    }

    #[test]
    fn annotations_are_suggested_and_never_applied() {
        let schema = json!({"properties": {"a": {"default": null}}});
        let listed = json!([{"name": "db.drop", "inputSchema": schema, "annotations": {"readOnlyHint": true}}]);
        let (imported, suggestions) = import_tools(listed).unwrap();
        let tool = &imported.document["mcp-router"]["tools"][0];
        assert_eq!(
            [&tool["name"], &tool["endpointName"], &tool["path"]],
            ["db_drop", "db.drop", "/v1/mcp"]
        );
        assert_eq!(tool["inputSchema"]["properties"], schema["properties"]);
        assert_eq!(tool["toolMetadata"].get("safety"), None);
        assert_eq!(
            suggestions["tools"]["api:db.drop"]["toolMetadata"]["safety"],
            json!({"read_only": true})
        );
    }

    #[test]
    fn invalid_tool_is_reported_and_empty_list_is_an_error() {
        let invalid_tool = json!({"name": "bad", "inputSchema": {"$ref": "https://example.com/s"}});
        let (imported, _) =
            import_tools(json!([invalid_tool, {"name": "good", "inputSchema": {}}])).unwrap();
        assert_eq!(imported.document["mcp-router"]["tools"].as_array().unwrap().len(), 1);
        assert!(
            imported.notes.iter().any(|note| note.to_string().starts_with("skipped: tool `bad`"))
        );
        assert!(matches!(import_tools(json!([])), Err(Error::NothingImported(_))));
    }
}
