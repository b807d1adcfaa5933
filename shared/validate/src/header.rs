//! Validates the header and cookie names that a config uses.

/// Why a header or cookie name is rejected. The message is a predicate, to be printed after the
/// name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// The name is not an HTTP token (RFC 9110, section 5.6.2).
    #[error("is not a valid name: only letters, digits and !#$%&'*+-.^_`|~ are allowed")]
    NotAToken,
    /// The header is reserved for the gateway.
    #[error("is a header that only the gateway may set")]
    Protected,
    /// The cookie name starts with `$`.
    #[error("starts with `$`, which cookies reserve")]
    ReservedCookie,
}

/// Headers that control HTTP framing, the connection or the MCP transport.
const PROTOCOL_HEADERS: &[&str] = &[
    "host",
    "content-length",
    "content-type",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
    "connection",
    "proxy-connection",
    "keep-alive",
    "te",
    "trailer",
    "upgrade",
    "expect",
    "mcp-session-id",
    "mcp-protocol-version",
    "mcp-method",
    "mcp-name",
];

/// Headers that carry credentials or authentication challenges.
const CREDENTIAL_HEADERS: &[&str] = &[
    "authorization",
    "proxy-authorization",
    "proxy-authenticate",
    "www-authenticate",
    "cookie",
    "set-cookie",
];

/// Headers that a backend may trust for the caller's identity, or for the request's method or URL.
const TRUSTED_HEADERS: &[&str] = &[
    "x-user-id",
    "x-host-id",
    "x-tenant-id",
    "x-mcp-human-id",
    "x-mcp-agent-id",
    "x-mcp-team-id",
    "x-mcp-agent-session",
    "forwarded",
    "x-real-ip",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

const RESERVED_PREFIXES: &[&str] = &["mcp-param-", "x-forwarded-", "x-envoy-", "x-toolgate-"];

/// Returns true if `name` is an HTTP token, as header names and cookie names must be.
pub fn is_token(name: &str) -> bool {
    let is_token_byte =
        |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_token_byte)
}

/// Returns true if `text` can be a header value: it has no control character other than a tab.
pub fn is_valid_value(text: &str) -> bool {
    !text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t')
}

fn check_header_name(name: &str, deny_lists: &[&[&str]]) -> Result<(), NameError> {
    if !is_token(name) {
        return Err(NameError::NotAToken);
    }
    // Many servers read `x_user_id` as `x-user-id`.
    let name = name.to_ascii_lowercase().replace('_', "-");
    let is_protected = deny_lists.iter().any(|list| list.contains(&name.as_str()))
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    if is_protected { Err(NameError::Protected) } else { Ok(()) }
}

/// Checks the name of a request header that an argument is mapped to.
pub fn check_argument_header(name: &str) -> Result<(), NameError> {
    check_header_name(name, &[PROTOCOL_HEADERS, CREDENTIAL_HEADERS, TRUSTED_HEADERS])
}

/// Checks the name of a request header that carries a backend's credential.
pub fn check_credential_header(name: &str) -> Result<(), NameError> {
    check_header_name(name, &[PROTOCOL_HEADERS, TRUSTED_HEADERS])
}

/// Checks the name of a response header that is included in a tool result.
pub fn check_response_header(name: &str) -> Result<(), NameError> {
    check_header_name(name, &[CREDENTIAL_HEADERS, &["mcp-session-id"]])
}

/// Checks the name of a cookie that an argument is mapped to.
pub fn check_cookie_name(name: &str) -> Result<(), NameError> {
    if !is_token(name) {
        Err(NameError::NotAToken)
    } else if name.starts_with('$') {
        Err(NameError::ReservedCookie)
    } else {
        Ok(())
    }
}

/// Returns the `type/subtype` part of a media type.
pub fn strip_media_parameters(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}
