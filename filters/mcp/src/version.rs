//! Determines a request's revision of MCP.

use crate::response::truncate_message;
use toolgate_config::endpoint::{Endpoint, STATELESS_VERSION};
use toolgate_json::{Json, Kind, to_json_string};
use toolgate_protocol::{Headers, Reason, Revision, RpcError, meta};

const VERSION_HEADER: &str = "mcp-protocol-version";
/// The revision of a request with no version header, as the specification prescribes.
const DEFAULT_REVISION: Revision = Revision::March2025;

/// The parts of a JSON-RPC message that determine its revision.
pub struct VersionedMessage<'a> {
    /// `None` for a client's response.
    pub method: Option<&'a str>,
    pub is_request: bool,
    pub meta: Option<Json<'a>>,
}

/// The revision in which to send an error before the body has been parsed.
pub fn get_header_version(headers: &Headers) -> Revision {
    headers.get(VERSION_HEADER).and_then(Revision::parse).unwrap_or(DEFAULT_REVISION)
}

/// Checks that the endpoint serves the legacy revision that the headers state or imply.
pub fn check_legacy_version(headers: &Headers, endpoint: &Endpoint) -> Result<(), RpcError> {
    let version = headers.get(VERSION_HEADER).unwrap_or(DEFAULT_REVISION.as_str());
    if endpoint.legacy_versions.iter().any(|revision| revision.as_str() == version) {
        Ok(())
    } else {
        Err(create_unsupported_error(version, endpoint))
    }
}

pub fn negotiate_version(
    headers: &Headers,
    message: &VersionedMessage,
    endpoint: &Endpoint,
) -> Result<Revision, RpcError> {
    let header = headers.get(VERSION_HEADER);
    let [version, capabilities] = message
        .meta
        .map_or([None; 2], |meta| meta.get_members([meta::VERSION, meta::CAPABILITIES]));
    if version.is_none() && header != Some(STATELESS_VERSION) {
        // `initialize` negotiates the version in its parameters.
        if message.method != Some("initialize") {
            check_legacy_version(headers, endpoint)?;
        }
        return Ok(get_header_version(headers));
    }
    let create_missing_error =
        |key: &str| RpcError::new(Reason::MissingMeta, format!("`params._meta` needs `{key}`"));
    let requested = match version.and_then(Json::decode_string) {
        Some(version) => version,
        None if message.is_request => return Err(create_missing_error(meta::VERSION)),
        None => STATELESS_VERSION.into(),
    };
    if header != Some(&requested) {
        return Err(create_mismatch_error(VERSION_HEADER));
    }
    if requested != STATELESS_VERSION || !endpoint.stateless.enabled {
        return Err(create_unsupported_error(&requested, endpoint));
    }
    if message.is_request
        && !capabilities.is_some_and(|capabilities| capabilities.is_kind(Kind::Object))
    {
        return Err(create_missing_error(meta::CAPABILITIES));
    }
    match message.method {
        Some(method) if headers.get("mcp-method") == Some(method) => Ok(Revision::July2026),
        Some(_) => Err(create_mismatch_error("mcp-method")),
        None => Err(RpcError::new(
            Reason::InvalidRequest,
            "In this revision a client sends no responses",
        )),
    }
}

/// Checks that the header `name` repeats `expected`, as a stateless client's must.
pub fn check_header_matches(headers: &Headers, name: &str, expected: &str) -> Result<(), RpcError> {
    match headers.get(name).and_then(Headers::decode_header_value) {
        Some(value) if value == expected => Ok(()),
        _ => Err(create_mismatch_error(name)),
    }
}

pub fn create_mismatch_error(header_name: &str) -> RpcError {
    let message =
        format!("The header {header_name} is missing, malformed, or differs from the body");
    RpcError::new(Reason::HeaderMismatch, message)
}

/// The versions that the endpoint serves, as a JSON list with the newest first.
pub fn serialize_supported_versions(endpoint: &Endpoint) -> String {
    let stateless = endpoint.stateless.enabled.then_some(STATELESS_VERSION);
    let versions =
        stateless.into_iter().chain(endpoint.legacy_versions.iter().map(|it| it.as_str()));
    format!("[{}]", versions.map(to_json_string).collect::<Vec<_>>().join(","))
}

fn create_unsupported_error(requested: &str, endpoint: &Endpoint) -> RpcError {
    RpcError::new(Reason::UnsupportedVersion, "Unsupported protocol version")
        .with_data("supported", serialize_supported_versions(endpoint))
        .with_data("requested", to_json_string(truncate_message(requested)))
}
