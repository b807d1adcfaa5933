//! The form that asks a user to confirm a call, and the user's answer.

use serde_json::json;
use toolgate_json::Json;
use toolgate_protocol::ToolCall;

/// The key of the request in `inputRequests`, and of the answer in `inputResponses`.
const REQUEST_KEY: &str = "toolgate_approval";

/// Returns the `inputRequests` for `call`, as JSON.
pub fn build_elicitation(call: &ToolCall) -> String {
    let mut message = format!("Allow the tool {} to run with these arguments?\n", call.name);
    for character in Json::new_unchecked(call.outbound_arguments()).to_canonical_text().chars() {
        if is_invisible_control(character) {
            message.extend(character.escape_unicode());
        } else {
            message.push(character);
        }
    }
    let schema = json!({
        "type": "object",
        "properties": {"confirm": {"type": "boolean", "title": "Run it"}},
        "required": ["confirm"],
    });
    let params = json!({"mode": "form", "message": message, "requestedSchema": schema});
    json!({REQUEST_KEY: {"method": "elicitation/create", "params": params}}).to_string()
}

pub fn is_confirmed(call: &ToolCall) -> bool {
    let Some(answer) = call
        .input_responses
        .as_deref()
        .and_then(|responses| Json::new_unchecked(responses).get(REQUEST_KEY))
    else {
        return false;
    };
    let [action, content] = answer.get_members(["action", "content"]);
    action.and_then(Json::decode_string).as_deref() == Some("accept")
        && content.and_then(|content| content.get("confirm")).map(Json::as_str) == Some("true")
}

/// Whether `character` hides or reorders text, so that the user would not read what is sent.
fn is_invisible_control(character: char) -> bool {
    matches!(
        character,
        '\u{7f}'..='\u{9f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{e0000}'..='\u{e007f}'
    )
}
