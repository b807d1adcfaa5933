//! Builds the headers that send a call through Envoy's router. No header of the client's is
//! forwarded unless it is listed here or in `Headers::FORWARDED`.

use crate::credential::ResolvedCredential;
use crate::profile::ToolTarget;
use std::collections::BTreeSet;
use toolgate_config::headers::{BACKOFF_HEADER, CLUSTER_HEADER, HOST_HEADER, quota};
use toolgate_json::{Cursor, Json, Kind};
use toolgate_mapping::get_leading_text;
use toolgate_protocol::digest::derive_key;
use toolgate_protocol::{AuthorizationContext, Headers, HttpRequest, ToolCall};
use toolgate_stage::{Dispatch, Host};
use toolgate_validate::header;
use toolgate_validate::retry::{RetryPolicy, is_idempotency_key};
use toolgate_validate::spec::Scheme;
use toolgate_validate::tool::Api;

pub const USER_AGENT: &str = concat!("toolgate/", env!("CARGO_PKG_VERSION"));
/// The client's headers that Envoy needs to route and trace the request.
const ENVOY_HEADERS: [&str; 2] = [":authority", "x-request-id"];
/// Upper bound for `hits_addend`. Envoy's rate-limit filter does not count a request with a larger
/// value, so `costUnits` is clamped.
const MAX_FLEET_COST: u32 = 1_000_000_000;
const TIMEOUT_HEADER: &str = "x-envoy-upstream-rq-timeout-ms";
const MAX_TRACE_HEADER_BYTES: usize = 512;

pub fn build_dispatch(
    request: HttpRequest,
    target: &ToolTarget,
    credential: &ResolvedCredential,
    call: &ToolCall,
    authorization: &AuthorizationContext,
    host: &dyn Host,
) -> Dispatch {
    let client_headers = host.request_headers();
    let upstream = &target.destination.upstream;
    let (method, leading_text) = match &target.backend.api {
        Api::Http(mapping) => (mapping.method.as_str(), get_leading_text(mapping)),
        Api::Mcp(binding) => ("POST", binding.path.as_str()),
    };
    let mut path = request.target;
    path.insert_str(0, upstream.get_missing_prefix(leading_text));
    let mut headers = Headers::new();
    headers.push(":method", method);
    credential.apply(&path, &mut headers);
    for (name, value) in request.headers.iter().filter(|(name, _)| !credential.uses_header(name)) {
        headers.push_bytes(name, value);
    }
    for name in
        ENVOY_HEADERS.iter().chain(&Headers::FORWARDED).filter(|name| !request.headers.has(name))
    {
        for value in client_headers.get_all(name) {
            headers.push(name, value);
        }
    }
    // A backend that is reached over TLS and told `http` would redirect to itself.
    let is_tls =
        upstream.definition.as_ref().is_some_and(|cluster| cluster.scheme == Scheme::Https);
    let scheme =
        if is_tls || client_headers.get(":scheme") == Some("https") { "https" } else { "http" };
    headers.push(":scheme", scheme).push("x-forwarded-proto", scheme);
    if !headers.has("traceparent") {
        add_trace_context(call, &mut headers);
    }
    for (name, value) in [("accept", "application/json, */*;q=0.9"), ("user-agent", USER_AGENT)] {
        if !request.headers.has(name) {
            headers.push(name, value);
        }
    }
    for (name, value) in authorization.identity.iter_headers() {
        headers.push(name, value);
    }
    headers.push("accept-encoding", "identity");
    // Without a length, even a GET would be sent chunked.
    headers.push("content-length", request.body.len().to_string());
    headers.push(CLUSTER_HEADER, &upstream.cluster).push(HOST_HEADER, &upstream.authority);
    // A mesh's spans and access log show this in place of the path, which has arguments and keys.
    headers.push("x-envoy-original-path", &target.profile.endpoint.path);
    add_retry_headers(target, call, &mut headers);
    if target.profile.has_fleet_quotas {
        add_fleet_quota(target, &authorization.principal, &mut headers);
    }
    Dispatch { headers, body: request.body }
}

fn add_fleet_quota(target: &ToolTarget, principal: &str, headers: &mut Headers) {
    let Some(limit) = &target.tool.metadata.runtime.rate_limit else { return };
    let caller = u128::from_be_bytes(derive_key(&[principal.as_bytes()]));
    headers.push(quota::PROFILE, &target.profile.name).push(quota::QUOTA, &limit.key);
    headers.push(quota::CALLER, format!("{caller:032x}"));
    headers.push(quota::COST, limit.cost_units.unwrap_or(1).min(MAX_FLEET_COST).to_string());
}

/// Copies the trace context from the call's `_meta` into headers.
fn add_trace_context(call: &ToolCall, headers: &mut Headers) {
    let Some(meta) = call.meta.as_deref().filter(|meta| meta.contains("traceparent")) else {
        return;
    };
    let [parent, state] =
        Json::new_unchecked(meta).get_members(["traceparent", "tracestate"]).map(|value| {
            value?
                .decode_string()
                .filter(|text| text.len() <= MAX_TRACE_HEADER_BYTES && header::is_valid_value(text))
        });
    let Some(parent) = parent else { return };
    headers.push("traceparent", &*parent);
    if let Some(state) = state.filter(|_| !headers.has("tracestate")) {
        headers.push("tracestate", &*state);
    }
}

/// Adds the headers that set Envoy's timeouts and retry policy for this call.
fn add_retry_headers(target: &ToolTarget, call: &ToolCall, headers: &mut Headers) {
    match find_retry(target, call) {
        Some(retry) => add_configured_retry_headers(target, retry, headers),
        None => add_single_attempt_headers(target, headers),
    }
}

/// Returns the tool's retry policy, if it applies to `call`.
fn find_retry<'a>(target: &'a ToolTarget, call: &ToolCall) -> Option<&'a RetryPolicy> {
    target
        .backend
        .retry
        .as_ref()
        .filter(|retry| !retry.requires_idempotency_key || has_idempotency_key(call))
}

/// Whether Envoy may repeat `call` after an attempt that reached the backend.
pub fn may_be_repeated(target: &ToolTarget, call: &ToolCall) -> bool {
    find_retry(target, call).is_some_and(|retry| retry.on_timeout || !retry.statuses.is_empty())
}

/// Adds the headers for a call that must reach a backend at most once.
fn add_single_attempt_headers(target: &ToolTarget, headers: &mut Headers) {
    if target.destination.upstream.has_failover {
        // A failed connection has sent nothing, so any call may go to another replica.
        headers.push("x-envoy-retry-on", "connect-failure").push("x-envoy-max-retries", "3");
    } else {
        // A mesh's default retry policy would repeat any request.
        headers.push("x-envoy-max-retries", "0");
    }
    headers.push(TIMEOUT_HEADER, target.backend.timeout_ms.to_string());
}

fn add_configured_retry_headers(target: &ToolTarget, retry: &RetryPolicy, headers: &mut Headers) {
    let mut conditions = Vec::new();
    if retry.on_connect || target.destination.upstream.has_failover {
        conditions.push("connect-failure,refused-stream");
    }
    if retry.on_timeout {
        conditions.push("reset");
    }
    if !retry.statuses.is_empty() {
        conditions.push("retriable-status-codes");
    }
    headers.push("x-envoy-retry-on", conditions.join(","));
    headers.push("x-envoy-max-retries", (retry.max_attempts - 1).to_string());
    headers.push(TIMEOUT_HEADER, target.backend.total_timeout_ms().to_string());
    headers.push("x-envoy-upstream-rq-per-try-timeout-ms", target.backend.timeout_ms.to_string());
    headers.push(BACKOFF_HEADER, retry.backoff_ms.to_string());
    if !retry.statuses.is_empty() {
        let statuses: Vec<String> = retry.statuses.iter().map(u32::to_string).collect();
        headers.push("x-envoy-retriable-status-codes", statuses.join(","));
    }
}

/// Whether a non-empty idempotency key reaches the backend unmasked.
fn has_idempotency_key(call: &ToolCall) -> bool {
    let from_client: BTreeSet<_> = find_idempotency_keys(&call.arguments).into_iter().collect();
    find_idempotency_keys(call.outbound_arguments()).iter().any(|key| from_client.contains(key))
}

/// Returns the JSON text of each idempotency key in `arguments` and in the objects nested in them.
fn find_idempotency_keys(arguments: &str) -> Vec<&str> {
    let mut keys = Vec::new();
    match collect_idempotency_keys(&mut Json::new_unchecked(arguments).cursor(), &mut keys) {
        Ok(()) => keys,
        Err(_) => Vec::new(),
    }
}

fn collect_idempotency_keys<'a>(
    cursor: &mut Cursor<'a>,
    keys: &mut Vec<&'a str>,
) -> Result<(), toolgate_json::Error> {
    cursor.read_object(|name, cursor| {
        if cursor.peek_kind() == Kind::Object {
            return collect_idempotency_keys(cursor, keys);
        }
        let value = cursor.read_value()?;
        if matches!(value.kind(), Kind::String | Kind::Number)
            && is_idempotency_key(&name.decode())
            && !value.to_unquoted_text().trim().is_empty()
        {
            keys.push(value.as_str());
        }
        Ok(())
    })
}
