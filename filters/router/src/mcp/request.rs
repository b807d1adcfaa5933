//! Builds `tools/call` for an MCP backend, in the backend's revision.

use super::session;
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{
    BackendSession, Headers, HttpRequest, IMPLEMENTATION, Revision, ToolCall, meta,
};
use toolgate_validate::Tool;
use toolgate_validate::tool::McpBinding;

/// The capabilities for which a stateless client can be asked in `input_required`.
const RELAYED_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

/// `session` is `None` for a stateless backend. The client's capabilities are declared to such a
/// backend only if `accepts_input_requests`.
pub fn build_call_request(
    tool: &Tool,
    binding: &McpBinding,
    call: &ToolCall,
    session: Option<&BackendSession>,
    accepts_input_requests: bool,
) -> HttpRequest {
    let mut headers = Headers::new();
    session::add_json_headers(&mut headers);
    match session {
        Some(session) => session::add_session_headers(session, &mut headers),
        None => add_stateless_headers(tool, binding, call, &mut headers),
    }
    let mut body = Vec::with_capacity(call.outbound_arguments().len() + 512);
    {
        let mut message = ObjectWriter::new(&mut body);
        message
            .write_string("jsonrpc", "2.0")
            .write_json("id", &call.id)
            .write_string("method", "tools/call");
        let mut params = message.begin_object("params");
        params
            .write_string("name", &binding.name)
            .write_json("arguments", call.outbound_arguments());
        if session.is_none() {
            params.write_optional_json("inputResponses", call.input_responses.as_deref());
            params.write_optional_string("requestState", call.request_state.as_deref());
        }
        write_meta(call, session.is_none(), accepts_input_requests, &mut params);
    }
    HttpRequest { target: binding.path.clone(), headers, body }
}

fn add_stateless_headers(
    tool: &Tool,
    binding: &McpBinding,
    call: &ToolCall,
    headers: &mut Headers,
) {
    headers
        .push("mcp-protocol-version", Revision::July2026.as_str())
        .push("mcp-method", "tools/call");
    headers.push("mcp-name", &*Headers::encode_header_value(&binding.name));
    for parameter in &tool.input.header_parameters {
        let value = parameter.get_value(Json::new_unchecked(call.outbound_arguments()), Json::get);
        if let Some(value) = value.filter(|value| !value.is_kind(Kind::Null)) {
            headers
                .push(&parameter.header, &*Headers::encode_header_value(&value.to_unquoted_text()));
        }
    }
}

fn write_meta(
    call: &ToolCall,
    is_stateless: bool,
    accepts_input_requests: bool,
    params: &mut ObjectWriter,
) {
    let members = call
        .meta
        .as_deref()
        .map(|json| Json::new_unchecked(json).collect_members())
        .unwrap_or_default();
    let is_relayed =
        |key: &str| !key.starts_with(meta::PREFIX) || (is_stateless && key == meta::LOG_LEVEL);
    let mut relayed = members.iter().filter(|(key, _)| is_relayed(key)).peekable();
    if !is_stateless && relayed.peek().is_none() {
        return;
    }
    let mut output = params.begin_object("_meta");
    for (key, value) in relayed {
        output.write_json(key, value.as_str());
    }
    if !is_stateless {
        return;
    }
    output
        .write_string(meta::VERSION, Revision::July2026.as_str())
        .write_json(meta::CLIENT, IMPLEMENTATION);
    let mut capabilities = output.begin_object(meta::CAPABILITIES);
    if accepts_input_requests
        && let Some((_, declared)) = members.iter().find(|(key, _)| key == meta::CAPABILITIES)
    {
        for (name, value) in
            RELAYED_CAPABILITIES.iter().zip(declared.get_members(RELAYED_CAPABILITIES))
        {
            capabilities.write_optional_json(name, value.map(Json::as_str));
        }
    }
}
