//! What can be decided from a request's headers alone.

use crate::response::JSON_MEDIA_TYPE;
use toolgate_config::endpoint::Endpoint;
use toolgate_protocol::{Headers, HttpResponse, Reason, RpcError};
use toolgate_stage::BodyError;

/// Returns the request's origin, if it has one. A match with `Host` would prove nothing, because
/// DNS rebinding sets both.
pub fn check_origin<'a>(
    headers: &'a Headers,
    endpoint: &Endpoint,
) -> Result<Option<&'a str>, RpcError> {
    match headers.get("origin") {
        Some(origin) if !endpoint.allowed_origins.iter().any(|allowed| allowed == origin) => {
            Err(RpcError::new(Reason::OriginNotAllowed, "This Origin is not in originAllowlist"))
        }
        origin => Ok(origin),
    }
}

pub fn build_preflight_response(request_headers: &Headers, allowed_methods: &str) -> HttpResponse {
    let mut headers = Headers::from_iter([
        (":status", "204"),
        ("allow", allowed_methods),
        ("access-control-allow-methods", allowed_methods),
        ("access-control-max-age", "600"),
    ]);
    for requested in request_headers.get_all("access-control-request-headers") {
        headers.push("access-control-allow-headers", requested);
    }
    HttpResponse { headers, body: Vec::new() }
}

pub fn create_method_error(allowed_method: &str) -> RpcError {
    RpcError::new(Reason::MethodNotAllowed, format!("This endpoint takes only {allowed_method}"))
        .with_header("allow", allowed_method.into())
}

pub fn create_too_large_error(endpoint: &Endpoint) -> RpcError {
    let limit = endpoint.max_request_bytes;
    let message =
        format!("The request is too large: the limit is {limit} bytes (maxRequestBodyBytes)");
    RpcError::new(Reason::RequestTooLarge, message)
}

pub fn create_timeout_error() -> RpcError {
    let message = format!(
        "The request body arrived too slowly: the limits are {} s without data and {} s in all",
        BodyError::IDLE_TIMEOUT_MS / 1000,
        BodyError::TOTAL_TIMEOUT_MS / 1000
    );
    RpcError::new(Reason::RequestTimeout, message)
}

pub fn check_post_headers(headers: &Headers, endpoint: &Endpoint) -> Result<(), RpcError> {
    if !accepts_json_and_events(headers) {
        let message = "Accept must allow both application/json and text/event-stream";
        return Err(RpcError::new(Reason::NotAcceptable, message));
    }
    let is_json = !headers.has("content-type") || headers.has_media_type(JSON_MEDIA_TYPE);
    let is_compressed = headers
        .get("content-encoding")
        .is_some_and(|coding| !coding.eq_ignore_ascii_case("identity"));
    if !is_json || is_compressed {
        let message = "Content-Type must be application/json, with no Content-Encoding";
        return Err(RpcError::new(Reason::UnsupportedMediaType, message));
    }
    if headers.content_length().is_some_and(|length| length > endpoint.max_request_bytes) {
        return Err(create_too_large_error(endpoint));
    }
    Ok(())
}

fn accepts_json_and_events(headers: &Headers) -> bool {
    if matches!(headers.get("accept"), None | Some("application/json, text/event-stream")) {
        return true;
    }
    let accept = headers.get_all("accept").collect::<Vec<_>>().join(&b',');
    let accept = String::from_utf8_lossy(&accept).to_ascii_lowercase().replace([' ', '\t'], "");
    accepts_media_type(&accept, ["application/json", "application/*", "*/*"])
        && accepts_media_type(&accept, ["text/event-stream", "text/*", "*/*"])
}

/// `ranges` match one media type, from the most specific to the least. The first that is present in
/// `accept` decides.
fn accepts_media_type(accept: &str, ranges: [&str; 3]) -> bool {
    let find_item =
        |range: &&str| accept.split(',').find(|item| item.split(';').next() == Some(range));
    let is_zero_quality = |parameter: &str| {
        parameter
            .strip_prefix("q=")
            .is_some_and(|quality| quality.trim_matches(['0', '.']).is_empty())
    };
    ranges.iter().find_map(find_item).is_some_and(|item| !item.split(';').any(is_zero_quality))
}
