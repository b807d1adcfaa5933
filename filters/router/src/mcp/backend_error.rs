//! Translates an MCP backend's JSON-RPC error for the client.

use super::message::Message;
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{
    Content, Delivery, Failure, InputRequired, Reason, Revision, RpcError, Session, ToolCall, code,
    meta,
};

/// The codes with which servers reject a request in their transport layer.
const TRANSPORT_ERROR_CODES: [i32; 3] = [-32000, -32001, code::INVALID_REQUEST];
const LOST_SESSION_PHRASES: [&str; 9] = [
    "session id",
    "session-id",
    "sessionid",
    "session not found",
    "session expired",
    "invalid session",
    "unknown session",
    "no valid session",
    "server not initialized",
];
const MAX_ERROR_DEPTH: usize = 64;

/// Whether the body of an HTTP 400 says that the session is unknown. The specification asks for 404,
/// but the example servers of the official SDKs answer 400.
pub fn is_about_session(body: &[u8]) -> bool {
    let error =
        Message::parse(body, MAX_ERROR_DEPTH).and_then(|message| message.error.get_json(body));
    if error.and_then(get_code).is_some_and(|code| !TRANSPORT_ERROR_CODES.contains(&code)) {
        return false;
    }
    let message = match error.and_then(|error| error.get("message")) {
        Some(message) => message.to_unquoted_text().to_ascii_lowercase(),
        None => String::from_utf8_lossy(body).to_ascii_lowercase(),
    };
    LOST_SESSION_PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// What a JSON-RPC error says about whether the tool ran. Any error but these may come from the
/// tool's own code.
pub fn infer_error_delivery(error: Json) -> Delivery {
    match get_code(error) {
        Some(
            code::PARSE
            | code::INVALID_REQUEST
            | code::UNKNOWN_METHOD
            | code::INVALID_PARAMS
            | code::MISSING_CAPABILITY
            | code::URL_ELICITATION_REQUIRED,
        ) => Delivery::Declined,
        _ => Delivery::Unconfirmed,
    }
}

/// The client can act on a missing capability, rejected input and a URL elicitation. Any other
/// error is between the gateway and the backend, so the model receives it as a failed call.
pub fn translate_error(
    error: Json,
    call: &ToolCall,
    client_revision: Revision,
    client_session: Option<&Session>,
) -> Content {
    let error_code = get_code(error).unwrap_or(code::INTERNAL);
    let message = error
        .get("message")
        .map(|message| message.to_unquoted_text().into_owned())
        .unwrap_or_default();
    let get_data = |key| error.get("data")?.get(key);
    let failure = Failure::new(
        Reason::BackendError,
        format!("its backend answered with MCP error {error_code}"),
    );
    let is_later_round = call.request_state.is_some() || call.input_responses.is_some();
    match error_code {
        code::MISSING_CAPABILITY
            if client_revision.is_stateless()
                && let Some(required) = get_data("requiredCapabilities") =>
        {
            let message =
                format!("Tool {} needs a client capability that was not declared", call.name);
            let error = RpcError::new(Reason::MissingCapability, message)
                .with_data("requiredCapabilities", required.as_str());
            Content::Error { error, fallback: failure }
        }
        code::INVALID_PARAMS if is_later_round => Content::Error {
            error: create_relayed_error(Reason::InvalidInput, message),
            fallback: failure,
        },
        code::URL_ELICITATION_REQUIRED
            if let Some(elicitations) =
                get_data("elicitations").filter(|list| !list.collect_elements().is_empty()) =>
        {
            if !declares_url_elicitation(call, client_revision, client_session) {
                let cause = format!(
                    "{}: the user must open a URL, which needs a client that declares URL elicitation",
                    failure.cause
                );
                Content::Failure { failure: Failure { cause, ..failure }, detail: message }
            } else if client_revision.is_stateless() {
                Content::InputRequired(convert_to_input_requests(elicitations))
            } else {
                let error = create_relayed_error(Reason::UrlElicitationRequired, message)
                    .with_data("elicitations", elicitations.as_str());
                Content::Error { error, fallback: failure }
            }
        }
        _ => Content::Failure { failure, detail: message },
    }
}

/// A JSON-RPC error needs a message, even if the backend's is empty.
fn create_relayed_error(reason: Reason, message: String) -> RpcError {
    if message.is_empty() {
        RpcError::new(reason, reason.as_str())
    } else {
        RpcError::new(reason, message)
    }
}

fn get_code(error: Json) -> Option<i32> {
    error.get("code")?.as_str().parse().ok()
}

fn declares_url_elicitation(
    call: &ToolCall,
    revision: Revision,
    session: Option<&Session>,
) -> bool {
    let capabilities = if revision.is_stateless() {
        call.meta.as_deref().and_then(|json| Json::new_unchecked(json).get(meta::CAPABILITIES))
    } else {
        session.map(|session| Json::new_unchecked(&session.capabilities))
    };
    capabilities.and_then(|capabilities| capabilities.get("elicitation")?.get("url")).is_some()
}

/// Revision 2026-07-28 has no error -32042: it asks for the same through `input_required`.
fn convert_to_input_requests(elicitations: Json) -> InputRequired {
    let requests = ObjectWriter::build_string(|requests| {
        for (index, elicitation) in elicitations.collect_elements().into_iter().enumerate() {
            let [url, message] = elicitation.get_members(["url", "message"]).map(|value| {
                value.filter(|value| value.is_kind(Kind::String)).map_or("\"\"", Json::as_str)
            });
            let mut request = requests.begin_object(&format!("url_{index}"));
            request.write_string("method", "elicitation/create");
            request
                .begin_object("params")
                .write_string("mode", "url")
                .write_json("url", url)
                .write_json("message", message);
        }
    });
    InputRequired { requests: Some(requests), state: None }
}
