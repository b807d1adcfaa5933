//! The two kinds of error that the gateway words itself.

use crate::reason::Reason;
use serde::{Deserialize, Serialize};

/// A JSON-RPC error, with the HTTP status that carries it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RpcError {
    /// Determines the error code, and is sent as `error.data.reason`.
    pub reason: Reason,
    /// The HTTP status.
    pub status: u16,
    /// The error's `message`.
    pub message: String,
    /// Further members of `error.data`, as keys and JSON texts.
    pub data: Vec<(String, String)>,
    /// An HTTP header to send with the error, such as a challenge.
    pub header: Option<Box<(String, String)>>,
}

impl RpcError {
    /// An error with the default HTTP status of `reason`.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        RpcError {
            reason,
            status: reason.status(),
            message: message.into(),
            data: Vec::new(),
            header: None,
        }
    }

    /// The filters are being updated one by one, and disagree for the moment.
    pub fn config_mismatch() -> Self {
        Self::new(Reason::ConfigMismatch, "The gateway is being updated; try again shortly")
    }

    /// A filter is missing, has failed, or is out of order.
    pub fn filter_missing() -> Self {
        let message = "The gateway cannot serve this request: a filter is missing or out of order";
        Self::new(Reason::FilterMissing, message)
    }

    /// The session has ended. Its HTTP 404 tells a legacy client to initialize again.
    pub fn session_not_found() -> Self {
        Self::new(Reason::SessionNotFound, "The session has ended; initialize again")
    }

    /// The worker has no memory left for unfinished bodies.
    pub fn gateway_busy() -> Self {
        Self::new(Reason::GatewayBusy, "The messages in progress have reached the memory limit of this worker: 128 MiB for requests, or 256 MiB for responses")
            .with_retry_after(1000)
    }

    /// Adds `retryAfterMs` and a `Retry-After` header.
    pub fn with_retry_after(self, delay_ms: u64) -> Self {
        self.with_data("retryAfterMs", delay_ms.to_string())
            .with_header("retry-after", delay_ms.div_ceil(1000).to_string())
    }

    /// Replaces the HTTP status.
    pub fn with_status(self, status: u16) -> Self {
        RpcError { status, ..self }
    }

    /// Adds a member to `error.data`.
    pub fn with_data(mut self, key: &str, json: impl Into<String>) -> Self {
        self.data.push((key.into(), json.into()));
        self
    }

    /// Sets the HTTP header that is sent with the error.
    pub fn with_header(self, name: &str, value: String) -> Self {
        RpcError { header: Some(Box::new((name.into(), value))), ..self }
    }
}

/// A failed tool call, which the model receives as a result with `isError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Recorded in the audit record.
    pub reason: Reason,
    /// A clause such as "its backend timed out". The mcp stage prefixes it with the tool's name
    /// and with whether the call ran. It contains no text from a backend.
    pub cause: String,
}

impl Failure {
    /// A failure with this reason and cause.
    pub fn new(reason: Reason, cause: impl Into<String>) -> Self {
        Failure { reason, cause: cause.into() }
    }

    /// The backend's response exceeds `limit` bytes.
    pub fn response_too_large(limit: usize) -> Self {
        let cause =
            format!("its result is too large: the limit is {limit} bytes (maxResponseBodyBytes)");
        Failure::new(Reason::ResponseTooLarge, cause)
    }

    /// The backend closed its response before it sent a result.
    pub fn no_result() -> Self {
        let cause =
            "its backend's stream ended without a result, and the call may still be running";
        Failure::new(Reason::NoResult, cause)
    }
}
