//! Words a failed call for the model. Once a call that changes something has been sent, the text
//! says so, because a model that reads only "failed" repeats the call.

use crate::response::truncate_message;
use toolgate_protocol::{Delivery, Failure, Reason, RpcError};
use toolgate_validate::Tool;

/// The limit for a backend's explanation of an error.
const MAX_DETAIL_BYTES: usize = 2048;

/// Whether a write has been sent and has not been declined, so that repeating it may repeat its
/// effect.
fn may_have_taken_effect(tool: Option<&Tool>, delivery: Delivery) -> bool {
    matches!(delivery, Delivery::Executed | Delivery::Unconfirmed)
        && tool.is_some_and(Tool::is_write)
}

/// Clients treat a JSON-RPC error, and its retry hint, as a call that did not happen. If that may
/// be untrue, this returns the failure to send instead.
pub fn convert_error_after_sending(
    error: &RpcError,
    tool: Option<&Tool>,
    delivery: Delivery,
) -> Option<Failure> {
    if !may_have_taken_effect(tool, delivery) {
        return None;
    }
    let cause = match error.reason {
        Reason::GatewayBusy => "the gateway had no memory left for its response",
        Reason::BackendBusy => "its backend had too many calls in progress for a retry",
        _ => "the gateway could not process its response",
    };
    Some(Failure::new(error.reason, cause))
}

/// Returns the text of the `isError` result. `detail` is the backend's own explanation.
pub fn describe_failure(
    failure: &Failure,
    detail: &str,
    tool: Option<&Tool>,
    delivery: Delivery,
) -> String {
    let name = tool.map_or("", |tool| &tool.name);
    let is_withheld = matches!(failure.reason, Reason::FilterDenied | Reason::FilterFailed);
    let mut cause = truncate_message(&failure.cause).to_owned();
    let detail = detail.trim();
    if !detail.is_empty() {
        cause.extend([
            ": ",
            detail.get(..detail.floor_char_boundary(MAX_DETAIL_BYTES)).unwrap_or_default(),
        ]);
    }
    if !may_have_taken_effect(tool, delivery) {
        let is_complete_sentence = is_withheld || failure.reason == Reason::InvalidArguments;
        return if is_complete_sentence { cause } else { format!("Tool {name} failed: {cause}") };
    }
    if is_withheld {
        cause = "the response filter withholds it".into();
    }
    if delivery == Delivery::Executed {
        format!(
            "The call to tool {name} ran, and only its result is missing: {cause}. Do not repeat the call."
        )
    } else {
        format!(
            "The call to tool {name} was sent and may have run, but there is no result: {cause}. Check its effect before you repeat it."
        )
    }
}
