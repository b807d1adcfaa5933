//! Classifies a response that is not a success. No message names a backend's address.

use crate::profile::ToolTarget;
use toolgate_protocol::{Completion, Delivery, Failure, Headers, Reason, RpcError};
use toolgate_stage::{Host, Property};

const BACKEND_BUSY_RETRY_MS: u64 = 1000;

pub fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}

/// The failure for a backend's own status.
pub fn describe_status(status: u16) -> Failure {
    let note = if (300..400).contains(&status) { "; redirects are not followed" } else { "" };
    Failure::new(Reason::BackendStatus, format!("its backend answered HTTP {status}{note}"))
}

/// What a REST backend's status says about whether the call ran.
pub fn infer_delivery(status: u16) -> Delivery {
    match status {
        // 303 points at the result of a request that has been carried out.
        200..300 | 303 => Delivery::Executed,
        307 | 308 | 400..500 => Delivery::Declined,
        _ => Delivery::Unconfirmed,
    }
}

/// Classifies an error response that Envoy generated. Returns `None` if it is the backend's own.
pub fn classify_local_reply(
    target: &ToolTarget,
    may_be_repeated: bool,
    headers: &Headers,
    host: &dyn Host,
) -> Option<Completion> {
    let details =
        host.get_property(Property::ResponseDetails).filter(|details| details != "via_upstream")?;
    let create_failure =
        |reason, cause: &str| Failure::new(reason, format!("{cause} (HTTP {})", headers.status()));
    // `details` describes only the last attempt, and an earlier one may have reached the backend.
    let failed_before_sending =
        if may_be_repeated { Delivery::Unconfirmed } else { Delivery::NotSent };
    let is_connect_failure =
        ["connection_failure", "connection_timeout", "no_healthy_upstream", "cluster_not_found"]
            .iter()
            .any(|cause| details.contains(cause));
    Some(match details.as_str() {
        "request_rate_limited" | "local_rate_limited" => {
            let names = ["retry-after", "x-ratelimit-reset"];
            let seconds = names.iter().find_map(|name| headers.get(name)?.parse::<u32>().ok());
            let message = format!("The quota for tool {} is exhausted", target.tool.name);
            let error = RpcError::new(Reason::QuotaExceeded, message);
            Completion::not_sent(error.with_retry_after(u64::from(seconds.unwrap_or(1)) * 1000))
        }
        "rate_limiter_error" => Completion::not_sent(RpcError::new(
            Reason::QuotaUnavailable,
            "The quota server cannot be reached",
        )),
        "direct_response" | "route_not_found" => Completion::not_sent(RpcError::new(
            Reason::NoDispatchRoute,
            "The proxy has no route to backends",
        )),
        _ if details.contains("overflow") => {
            let error = RpcError::new(
                Reason::BackendBusy,
                "Too many calls to this backend are in progress",
            );
            Completion::new(error.with_retry_after(BACKEND_BUSY_RETRY_MS), failed_before_sending)
        }
        _ if is_connect_failure => Completion::new(
            create_failure(Reason::BackendUnreachable, "its backend is unavailable"),
            failed_before_sending,
        ),
        _ if details.contains("timeout") => Completion::new(
            create_failure(Reason::BackendTimeout, "its backend timed out"),
            Delivery::Unconfirmed,
        ),
        _ => Completion::new(
            create_failure(Reason::BackendUnreachable, "its backend is unavailable"),
            Delivery::Unconfirmed,
        ),
    })
}
