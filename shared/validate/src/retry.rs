//! The conditions under which a failed call is retried.

use crate::problem::DiagnosticPath;
use crate::safety::Safety;
use crate::spec::RetrySpec;
use crate::suggest::normalize_name;
use alloc::vec::Vec;

const MAX_ATTEMPTS: u32 = 5;
const MAX_BACKOFF_MS: u32 = 1000;
const RETRYABLE_STATUSES: [u32; 7] = [408, 425, 429, 500, 502, 503, 504];

/// The validated retry policy of an idempotent tool. At least one condition triggers a retry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    /// The most attempts, including the first: 2 to 5.
    pub max_attempts: u32,
    /// Retry if an attempt times out.
    pub on_timeout: bool,
    /// Retry if the connection fails.
    pub on_connect: bool,
    /// Retry if the response has one of these HTTP statuses.
    pub statuses: Vec<u32>,
    /// The longest delay between two attempts, in milliseconds.
    pub backoff_ms: u32,
    /// Only calls that have an idempotency key are retried, because the tool is destructive.
    pub requires_idempotency_key: bool,
}

/// Returns true if the argument `name` is `idempotencyKey`, ignoring case and punctuation.
pub fn is_idempotency_key(name: &str) -> bool {
    normalize_name(name) == b"idempotencykey"
}

impl RetryPolicy {
    /// Returns `None` if no call would ever be retried.
    pub(crate) fn from_spec(
        spec: &RetrySpec,
        safety: &Safety,
        path: &DiagnosticPath,
    ) -> Option<RetryPolicy> {
        if !spec.enabled {
            if spec.max_attempts > 1 {
                path.report_notice("retries are configured but not enabled", "add `enabled: true`");
            }
            return None;
        }
        let mut retry = RetryPolicy {
            max_attempts: spec.max_attempts.min(MAX_ATTEMPTS),
            on_timeout: spec.retry_on_timeout,
            on_connect: spec.retry_on_connect,
            statuses: spec.retry_status_codes.clone(),
            backoff_ms: spec.backoff_ms.min(MAX_BACKOFF_MS),
            requires_idempotency_key: safety.is_destructive(),
        };
        for trigger in &spec.retry_on {
            retry.add_trigger(trigger, path);
        }
        retry.statuses.retain(|status| {
            let is_retryable = RETRYABLE_STATUSES.contains(status);
            if !is_retryable {
                path.report_notice(
                    format_args!("status {status} is never retried"),
                    format_args!("use some of {RETRYABLE_STATUSES:?}"),
                );
            }
            is_retryable
        });
        let fix = if !safety.is_idempotent() {
            "set safety.idempotent, if repeating a call is safe"
        } else if retry.max_attempts < 2 {
            "set maxAttempts to 2 or more"
        } else if !retry.on_timeout && !retry.on_connect && retry.statuses.is_empty() {
            "add retryOn or retryStatusCodes"
        } else {
            return Some(retry);
        };
        path.report_notice("retries are enabled but will never happen", fix);
        None
    }

    fn add_trigger(&mut self, trigger: &str, path: &DiagnosticPath) {
        let name = trigger.trim();
        if name.eq_ignore_ascii_case("timeout") {
            self.on_timeout = true;
        } else if name.eq_ignore_ascii_case("connect") {
            self.on_connect = true;
        } else if let Ok(status) = name.parse() {
            self.statuses.push(status);
        } else {
            path.report_error(
                format_args!("unknown retry trigger `{trigger}`"),
                "use timeout, connect or a status code",
            );
        }
    }
}
