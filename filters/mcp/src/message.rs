//! Parses one JSON-RPC message without copying it.

use std::borrow::Cow;
use toolgate_json::{Decimal, Error, Json, Kind, decode_utf8};
use toolgate_protocol::{Reason, RpcError};

/// An id is echoed in every response, and kept while a call runs.
const MAX_ID_BYTES: usize = 8 << 10;

/// A message from a client.
pub struct Message<'a> {
    /// The id, if it is valid. An error response repeats it even if `content` is an error.
    pub id: Option<Json<'a>>,
    pub content: Result<MessageContent<'a>, RpcError>,
}

/// The members of a valid message, other than `jsonrpc` and `id`.
pub enum MessageContent<'a> {
    /// A request, or a notification if the message has no id.
    Method { name: Cow<'a, str>, params: Json<'a> },
    /// A response to a request from a backend. `member_name` is `result` or `error`.
    Response { member_name: &'static str, value: Json<'a> },
}

fn create_request_error(message: &str) -> RpcError {
    RpcError::new(Reason::InvalidRequest, message)
}

/// Whether `id` is a string or an integer of at most [`MAX_ID_BYTES`].
pub fn is_valid_id(id: Json) -> bool {
    let is_integer = || {
        id.as_str().bytes().all(|byte| byte.is_ascii_digit())
            || Decimal::parse(id.as_str()).is_some_and(|number| number.is_integer())
    };
    id.as_str().len() <= MAX_ID_BYTES
        && (id.is_kind(Kind::String) || id.is_kind(Kind::Number) && is_integer())
}

/// Returns the members named `keys`, treating null as absent.
pub fn get_non_null_members<'a, const N: usize>(
    object: Json<'a>,
    keys: [&str; N],
) -> [Option<Json<'a>>; N] {
    object.get_members(keys).map(|value| value.filter(|value| !value.is_kind(Kind::Null)))
}

impl<'a> Message<'a> {
    /// Parses the request body `body`, whose nesting must not exceed `max_depth` levels.
    pub fn parse(body: &'a [u8], max_depth: usize) -> Message<'a> {
        let [version, id, method, params, result, error] = match parse_document(body, max_depth) {
            Ok(root) => root.get_members(["jsonrpc", "id", "method", "params", "result", "error"]),
            Err(error) => return Message { id: None, content: Err(error) },
        };
        let content = match (method, result, error) {
            _ if version.and_then(Json::decode_string).as_deref() != Some("2.0") => {
                Err(create_request_error("`jsonrpc` must be \"2.0\""))
            }
            _ if id.is_some_and(|id| !is_valid_id(id)) => {
                Err(create_request_error("`id` must be a string of at most 8 KiB or an integer"))
            }
            (Some(method), None, None) => match method.decode_string() {
                Some(name) => Ok(MessageContent::Method {
                    name,
                    params: params
                        .filter(|params| !params.is_kind(Kind::Null))
                        .unwrap_or(Json::EMPTY_OBJECT),
                }),
                None => Err(create_request_error("`method` must be a string")),
            },
            (None, Some(result), None) if id.is_some() => {
                Ok(MessageContent::Response { member_name: "result", value: result })
            }
            (None, None, Some(error)) => {
                Ok(MessageContent::Response { member_name: "error", value: error })
            }
            _ => Err(create_request_error(
                "The message is not a request, a notification or a response",
            )),
        };
        Message { id: id.filter(|id| is_valid_id(*id)), content }
    }
}

fn parse_document(body: &[u8], max_depth: usize) -> Result<Json<'_>, RpcError> {
    let create_parse_error = |message| RpcError::new(Reason::ParseError, message);
    let text = decode_utf8(body)
        .ok_or_else(|| create_parse_error("Parse error: the body is not UTF-8".into()))?;
    let root = Json::parse_unique_keys(text.strip_prefix('\u{feff}').unwrap_or(text), max_depth)
        .map_err(|error| match error {
            Error::TooDeep => RpcError::new(
                Reason::TooDeep,
                format!(
                    "The JSON is nested too deeply: the limit is {max_depth} levels (maxJsonDepth)"
                ),
            ),
            Error::DuplicateKey => {
                RpcError::new(Reason::DuplicateKey, "An object has a duplicate key")
            }
            Error::Syntax(_) | Error::Truncated => {
                create_parse_error(format!("Parse error: {error}"))
            }
        })?;
    match root.kind() {
        Kind::Object => Ok(root),
        Kind::Array => Err(RpcError::new(
            Reason::BatchNotSupported,
            "Batches are not supported: send one message in each POST",
        )),
        _ => Err(create_request_error("The message must be a JSON object")),
    }
}
