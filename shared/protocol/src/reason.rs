//! Why a request failed, with the JSON-RPC code, HTTP status and metric label that follow from it.

use serde::{Deserialize, Serialize};

/// JSON-RPC error codes.
pub mod code {
    /// The body is not JSON.
    pub const PARSE: i32 = -32700;
    /// The message or its HTTP request is malformed.
    pub const INVALID_REQUEST: i32 = -32600;
    /// The method does not exist.
    pub const UNKNOWN_METHOD: i32 = -32601;
    /// The method's parameters are invalid.
    pub const INVALID_PARAMS: i32 = -32602;
    /// The server failed.
    pub const INTERNAL: i32 = -32603;
    /// A header differs from the body.
    pub const HEADER_MISMATCH: i32 = -32020;
    /// The client did not declare a required capability.
    pub const MISSING_CAPABILITY: i32 = -32021;
    /// The protocol version is not served.
    pub const UNSUPPORTED_VERSION: i32 = -32022;
    /// The user must open a URL first. Only revision 2025-11-25 has it.
    pub const URL_ELICITATION_REQUIRED: i32 = -32042;
    /// Authentication or policy denies the request.
    pub const DENIED: i32 = -31001;
    /// A quota or another limit is reached.
    pub const OVER_QUOTA: i32 = -31002;
    /// The gateway cannot serve the request now.
    pub const UNAVAILABLE: i32 = -31003;
}

/// The `outcome` of a request in metrics and in the audit record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutcomeLabel {
    /// The request succeeded.
    Ok,
    /// An MCP backend returned a result with `isError`.
    ToolError,
    /// The client was asked for input.
    InputRequired,
    /// The client cancelled or disconnected before there was a response.
    Interrupted,
    /// The request is malformed.
    Invalid,
    /// The caller is not authenticated.
    Unauthenticated,
    /// Policy denies the request.
    Denied,
    /// A limit is reached.
    OverQuota,
    /// The gateway cannot serve the request.
    Unavailable,
    /// A response filter withheld the result.
    Withheld,
    /// The backend produced no usable result.
    BackendError,
}

impl OutcomeLabel {
    /// The label's value.
    pub fn as_str(self) -> &'static str {
        match self {
            OutcomeLabel::Ok => "ok",
            OutcomeLabel::ToolError => "tool_error",
            OutcomeLabel::InputRequired => "input_required",
            OutcomeLabel::Interrupted => "interrupted",
            OutcomeLabel::Invalid => "invalid",
            OutcomeLabel::Unauthenticated => "unauthenticated",
            OutcomeLabel::Denied => "denied",
            OutcomeLabel::OverQuota => "over_quota",
            OutcomeLabel::Unavailable => "unavailable",
            OutcomeLabel::Withheld => "withheld",
            OutcomeLabel::BackendError => "backend_error",
        }
    }
}

macro_rules! define_reasons {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $label:ident, $code:ident, $status:literal;)*) => {
        /// Why a request failed. Its name is in `error.data.reason` and in the audit record.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
        }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Reason] = &[$(Reason::$variant,)*];

            /// The name that clients and operators see.
            pub fn as_str(self) -> &'static str {
                match self { $(Reason::$variant => $name,)* }
            }

            /// The request's `outcome` in metrics and in the audit record.
            pub fn label(self) -> OutcomeLabel {
                match self { $(Reason::$variant => OutcomeLabel::$label,)* }
            }

            /// The code of a JSON-RPC error with this reason.
            pub fn code(self) -> i32 {
                match self { $(Reason::$variant => code::$code,)* }
            }

            /// The default HTTP status of a JSON-RPC error with this reason.
            pub fn status(self) -> u16 {
                match self { $(Reason::$variant => $status,)* }
            }
        }
    };
}

define_reasons! {
    // The request is malformed.
    /// The body is not JSON.
    ParseError = "parse_error", Invalid, PARSE, 400;
    /// The body is not a valid JSON-RPC message.
    InvalidRequest = "invalid_request", Invalid, INVALID_REQUEST, 400;
    /// The body exceeds `maxJsonDepth`.
    TooDeep = "too_deep", Invalid, INVALID_REQUEST, 400;
    /// An object in the body repeats a key.
    DuplicateKey = "duplicate_key", Invalid, INVALID_REQUEST, 400;
    /// The body is a JSON-RPC batch.
    BatchNotSupported = "batch_not_supported", Invalid, INVALID_REQUEST, 400;
    /// The endpoint does not accept the HTTP method.
    MethodNotAllowed = "method_not_allowed", Invalid, INVALID_REQUEST, 405;
    /// `Accept` excludes a type that the gateway may send.
    NotAcceptable = "not_acceptable", Invalid, INVALID_REQUEST, 406;
    /// The body did not arrive in time.
    RequestTimeout = "request_timeout", Invalid, INVALID_REQUEST, 408;
    /// The body exceeds `maxRequestBodyBytes`.
    RequestTooLarge = "request_too_large", Invalid, INVALID_REQUEST, 413;
    /// The body is not uncompressed `application/json`.
    UnsupportedMediaType = "unsupported_media_type", Invalid, INVALID_REQUEST, 415;
    /// A DELETE has no `Mcp-Session-Id`.
    MissingSession = "missing_session", Invalid, INVALID_REQUEST, 400;
    /// The session has ended, so the client must initialize again.
    SessionNotFound = "session_not_found", Invalid, INVALID_REQUEST, 404;
    /// The endpoint has no OAuth metadata.
    NoMetadata = "no_metadata", Invalid, INVALID_REQUEST, 404;
    /// A header differs from the part of the body that it repeats.
    HeaderMismatch = "header_mismatch", Invalid, HEADER_MISMATCH, 400;
    /// The endpoint does not serve the protocol version.
    UnsupportedVersion = "unsupported_version", Invalid, UNSUPPORTED_VERSION, 400;
    /// A stateless request lacks a required `_meta` key.
    MissingMeta = "missing_meta", Invalid, INVALID_PARAMS, 400;
    /// The gateway does not implement the method.
    UnknownMethod = "unknown_method", Invalid, UNKNOWN_METHOD, 200;
    /// `params` has the wrong shape.
    InvalidParams = "invalid_params", Invalid, INVALID_PARAMS, 200;
    /// The gateway did not issue the list cursor.
    InvalidCursor = "invalid_cursor", Invalid, INVALID_PARAMS, 200;
    /// The catalog has no such tool.
    UnknownTool = "unknown_tool", Invalid, INVALID_PARAMS, 200;
    /// The arguments do not match `inputSchema`.
    InvalidArguments = "invalid_arguments", Invalid, INVALID_PARAMS, 200;
    /// An argument cannot be written into the HTTP request.
    UnsendableArgument = "unsendable_argument", Invalid, INVALID_PARAMS, 200;
    /// The backend rejected the client's `inputResponses` or `requestState`.
    InvalidInput = "invalid_input", Invalid, INVALID_PARAMS, 200;
    /// The backend needs a capability that the client did not declare.
    MissingCapability = "missing_capability", Invalid, MISSING_CAPABILITY, 400;

    // The caller is not authenticated.
    /// The request has no bearer token.
    MissingToken = "missing_token", Unauthenticated, DENIED, 401;
    /// The bearer token is not valid for this endpoint.
    InvalidToken = "invalid_token", Unauthenticated, DENIED, 401;
    /// The request has no usable certificate or identity.
    MissingIdentity = "missing_identity", Unauthenticated, DENIED, 401;
    /// `trust` requires a consent session, and the request names none.
    MissingConsentSession = "missing_session", Unauthenticated, DENIED, 401;
    /// The caller has no consent session of that name.
    ConsentSessionNotFound = "session_not_found", Unauthenticated, DENIED, 401;
    /// The consent session is revoked.
    ConsentSessionRevoked = "session_revoked", Unauthenticated, DENIED, 401;
    /// The consent session has expired.
    ConsentSessionExpired = "session_expired", Unauthenticated, DENIED, 401;

    // Policy denies the request.
    /// `Origin` is not in `originAllowlist`.
    OriginNotAllowed = "origin_not_allowed", Denied, DENIED, 403;
    /// The session belongs to another caller.
    SessionOwnerMismatch = "session_owner_mismatch", Denied, DENIED, 403;
    /// The token lacks a scope that the tool requires.
    InsufficientScope = "insufficient_scope", Denied, DENIED, 403;
    /// The tool has no `req-acc` rule, and `defaultDeny` is on.
    NoRule = "no_rule", Denied, DENIED, 200;
    /// The tool's `req-acc` rules do not pass.
    RuleDenied = "rule_denied", Denied, DENIED, 200;
    /// The caller does not match the entry's `visibility`.
    NotVisible = "not_visible", Denied, DENIED, 200;
    /// The tool is retired.
    ToolRetired = "tool_retired", Denied, DENIED, 200;
    /// The tool's sensitivity tier exceeds the caller's clearance.
    TierTooHigh = "tier_too_high", Denied, DENIED, 200;
    /// A destructive tool has no rule or grant of its own.
    DestructiveNeedsRule = "destructive_needs_rule", Denied, DENIED, 200;
    /// A path argument produces the path of a tool with another policy.
    OtherEndpoint = "other_endpoint", Denied, DENIED, 200;
    /// The caller's token does not have the backend as an audience.
    AudienceMismatch = "audience_mismatch", Denied, DENIED, 200;
    /// The backend's credential needs exactly one bearer token from the caller.
    CallerTokenMissing = "caller_token_missing", Denied, DENIED, 200;
    /// No grant has the caller as its subject.
    NoMatchingGrant = "no_matching_grant", Denied, DENIED, 200;
    /// Every grant of the caller has expired.
    GrantExpired = "grant_expired", Denied, DENIED, 200;
    /// No grant of the caller covers the tool.
    ToolNotGranted = "tool_not_granted", Denied, DENIED, 200;
    /// A tool rule denies the tool.
    ToolDenied = "tool_denied", Denied, DENIED, 200;
    /// The delegated policy has no rule for the tool.
    ToolNotAllowed = "tool_not_allowed", Denied, DENIED, 200;
    /// The tool's side effect is not declared.
    ToolSideEffectUnknown = "tool_side_effect_unknown", Denied, DENIED, 200;
    /// No grant allows the tool's side effect.
    SideEffectNotAllowed = "side_effect_not_allowed", Denied, DENIED, 200;
    /// The effective trust level is below the required one.
    TrustTooLow = "trust_too_low", Denied, DENIED, 200;
    /// The tool needs approval, and the client cannot ask its user.
    ApprovalUnavailable = "approval_unavailable", Denied, DENIED, 200;
    /// The approval is for another caller, tool or arguments.
    ApprovalInvalid = "approval_invalid", Denied, DENIED, 200;
    /// The approval has expired, or predates this proxy's start.
    ApprovalExpired = "approval_expired", Denied, DENIED, 200;
    /// The approval has been used.
    ApprovalReused = "approval_reused", Denied, DENIED, 200;
    /// The user did not approve the call.
    ApprovalDeclined = "approval_declined", Denied, DENIED, 200;

    // A limit is reached.
    /// The tool's quota is exhausted.
    QuotaExceeded = "quota_exceeded", OverQuota, OVER_QUOTA, 200;
    /// A limit on concurrent calls is reached.
    TooManyCalls = "too_many_calls", OverQuota, OVER_QUOTA, 200;
    /// The backend's circuit breaker is open.
    BackendBusy = "backend_busy", OverQuota, OVER_QUOTA, 200;
    /// The worker's memory for unfinished bodies is exhausted.
    GatewayBusy = "gateway_busy", OverQuota, OVER_QUOTA, 200;

    // The gateway cannot serve the request.
    /// The filters have different configs, during an update.
    ConfigMismatch = "config_mismatch", Unavailable, UNAVAILABLE, 200;
    /// A filter is missing, has failed or is out of order.
    FilterMissing = "filter_missing", Unavailable, UNAVAILABLE, 200;
    /// No single profile serves the route.
    NoProfile = "no_profile", Unavailable, UNAVAILABLE, 503;
    /// Envoy has no route to backends.
    NoDispatchRoute = "no_dispatch_route", Unavailable, UNAVAILABLE, 200;
    /// The fleet's rate-limit service cannot be reached.
    QuotaUnavailable = "quota_unavailable", Unavailable, UNAVAILABLE, 200;
    /// The keys of the token's issuer cannot be fetched.
    KeysUnavailable = "keys_unavailable", Unavailable, UNAVAILABLE, 503;
    /// The caller has used too many approvals recently.
    ApprovalsFull = "approvals_full", Unavailable, UNAVAILABLE, 200;
    /// The tool's schema cannot be compiled.
    BadSchema = "bad_schema", Unavailable, INTERNAL, 200;

    // The call has no usable result.
    /// The caller may see none of the result.
    FilterDenied = "filter_denied", Withheld, INTERNAL, 200;
    /// The result cannot be filtered.
    FilterFailed = "filter_failed", Withheld, INTERNAL, 200;
    /// The client cancelled the call.
    Cancelled = "cancelled", Interrupted, INTERNAL, 200;
    /// The backend needs the user to open a URL first.
    UrlElicitationRequired = "url_elicitation_required", InputRequired, URL_ELICITATION_REQUIRED, 200;
    /// The backend needs input that this client cannot give.
    InputRequired = "input_required", BackendError, INTERNAL, 200;
    /// The token endpoint issued no token for the backend.
    TokenFailed = "token_failed", BackendError, INTERNAL, 200;
    /// The MCP backend opened no session.
    HandshakeFailed = "handshake_failed", BackendError, INTERNAL, 200;
    /// The connection to the backend failed or was reset.
    BackendUnreachable = "backend_unreachable", BackendError, INTERNAL, 200;
    /// The backend did not answer in time.
    BackendTimeout = "backend_timeout", BackendError, INTERNAL, 200;
    /// The backend's HTTP status is not a success.
    BackendStatus = "backend_status", BackendError, INTERNAL, 200;
    /// The MCP backend answered with a JSON-RPC error.
    BackendError = "backend_error", BackendError, INTERNAL, 200;
    /// The MCP backend's response is not a valid result.
    BadBackendReply = "bad_backend_reply", BackendError, INTERNAL, 200;
    /// The backend's stream ended without a result.
    NoResult = "no_result", BackendError, INTERNAL, 200;
    /// The response has an unknown `Content-Encoding`.
    UnsupportedEncoding = "unsupported_encoding", BackendError, INTERNAL, 200;
    /// The response cannot be decompressed.
    BadEncoding = "bad_encoding", BackendError, INTERNAL, 200;
    /// The response is not valid text in its charset.
    InvalidText = "invalid_text", BackendError, INTERNAL, 200;
    /// The response exceeds `maxResponseBodyBytes`.
    ResponseTooLarge = "response_too_large", BackendError, INTERNAL, 200;
    /// The response exceeds `maxJsonDepth`.
    ResponseTooDeep = "response_too_deep", BackendError, INTERNAL, 200;
    /// The response appears to be cut short.
    ResponseTruncated = "response_truncated", BackendError, INTERNAL, 200;
    /// The result does not match `outputSchema`.
    OutputMismatch = "output_mismatch", BackendError, INTERNAL, 200;
}

#[cfg(test)]
mod tests {
    use super::Reason;

    #[test]
    fn the_manual_lists_every_reason() {
        let manual = include_str!("../../../docs/protocol.md");
        for reason in Reason::ALL {
            assert!(manual.contains(&format!("`{}`", reason.as_str())), "{}", reason.as_str());
        }
    }
}
