//! Applies a response filter to each kind of backend content. The result is rebuilt from the
//! filtered JSON alone, and content that cannot be filtered is withheld.

use crate::filter::{FilterError, ResponseFilter};
use crate::profile::PolicyProfile;
use std::borrow::Cow;
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{Content, Failure, Payload, Reason, ServerMessage, ToolResult};
use toolgate_stage::AuditFields;

const PROGRESS_METHOD: &str = "notifications/progress";

pub fn filter_content(
    content: Content,
    filter: &ResponseFilter,
    profile: &PolicyProfile,
    audit: &mut AuditFields,
) -> Result<Content, Failure> {
    let is_mock = matches!(&content, Content::Payload(payload) if payload.is_mock);
    let filtered = match content {
        // An empty response to a write is a success, and contains no data to filter.
        _ if filter.is_for_write() && is_empty_success(&content) => Ok(Vec::new()),
        Content::Payload(payload) => filter.filter_json(payload.text(), profile),
        Content::Result(result) if result.is_error => {
            let cause = "its backend reported an error, whose text a response filter withholds";
            return Err(Failure::new(Reason::BackendError, cause));
        }
        Content::Result(result) => filter.filter_json(extract_json(&result).as_deref(), profile),
        Content::InputRequired(_) => Err(FilterError::Failed("the backend asked for input")),
        Content::Failure { failure, detail: _ } => return Err(failure),
        Content::Error { fallback, error: _ } => return Err(fallback),
    };
    let (failure, cause) = match filtered {
        Ok(bytes) => {
            audit.add_string("filter", "applied");
            let is_valid_json = !bytes.is_empty();
            return Ok(Content::Payload(Payload {
                bytes,
                is_valid_json,
                is_mock,
                ..Payload::default()
            }));
        }
        Err(FilterError::Denied(cause)) => {
            (Failure::new(Reason::FilterDenied, "Access denied by response filter"), cause)
        }
        Err(FilterError::Failed(cause)) => {
            (Failure::new(Reason::FilterFailed, "Access control response filter failed"), cause)
        }
    };
    audit.add_string("filter", "withheld").add_string("filterCause", cause);
    Err(failure)
}

/// Keeps only the numbers of a progress notification. Any other message could carry data.
pub fn filter_server_message(message: &ServerMessage) -> Option<ServerMessage> {
    if message.method != PROGRESS_METHOD {
        return None;
    }
    let [token, progress, total] = Json::new_unchecked(message.params.as_deref()?).get_members([
        "progressToken",
        "progress",
        "total",
    ]);
    let token = token?.as_str();
    let progress = progress.filter(|value| value.is_kind(Kind::Number))?.as_str();
    let total = total.filter(|value| value.is_kind(Kind::Number)).map(Json::as_str);
    let params = ObjectWriter::build_string(|params| {
        params
            .write_json("progressToken", token)
            .write_json("progress", progress)
            .write_optional_json("total", total);
    });
    Some(ServerMessage { method: PROGRESS_METHOD.into(), id: None, params: Some(params) })
}

fn is_empty_success(content: &Content) -> bool {
    match content {
        Content::Payload(payload) => payload.bytes.trim_ascii().is_empty(),
        Content::Result(result) => {
            !result.is_error
                && result.structured.is_none()
                && result.get_json(&result.content).collect_elements().is_empty()
        }
        Content::InputRequired(_) | Content::Failure { .. } | Content::Error { .. } => false,
    }
}

/// Returns `structuredContent`, or else the text of the result's only block.
fn extract_json(result: &ToolResult) -> Option<Cow<'_, str>> {
    if let Some(range) = &result.structured {
        return Some(result.get_json(range).as_str().into());
    }
    match result.get_json(&result.content).collect_elements().as_slice() {
        [block] if block.get("type").and_then(Json::decode_string).as_deref() == Some("text") => {
            block.get("text")?.decode_string()
        }
        _ => None,
    }
}
