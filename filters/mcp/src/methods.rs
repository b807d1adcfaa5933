//! Translates each MCP method into an operation for the later stages, and into what this stage
//! keeps for the response.

mod handshake;
mod tool_call;

use crate::disclosure::Query;
use crate::listing::Selection;
use crate::message::{MessageContent, get_non_null_members, is_valid_id};
use crate::profile::{McpProfile, PreparedTool};
use crate::version::{VersionedMessage, negotiate_version};
use std::rc::Rc;
use tool_call::CallParams;
use toolgate_config::search::SEARCH_TOOL;
use toolgate_json::{Json, Kind};
use toolgate_protocol::{
    Failure, Headers, ItemKind, Operation, Reason, Revision, RpcError, SessionOperation,
};

/// What is known about a request, as far as it has been parsed.
pub struct RequestInfo {
    pub revision: Revision,
    pub method: Method,
    /// The tool of a `tools/call`, if the catalog has it.
    pub tool: Option<Rc<PreparedTool>>,
}

/// The kind of a request. The set is fixed, so it is safe in a metric's label.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    CallTool,
    ListTools,
    SearchTools,
    Initialize,
    Ping,
    Discover,
    Cancelled,
    /// Any other notification.
    Notification,
    /// Any other request.
    Unknown,
    /// A client's response to a backend's request.
    Response,
    /// An HTTP DELETE.
    Close,
    /// A GET of the OAuth metadata.
    Metadata,
    /// The request ended before its method was known.
    NotRead,
}

pub struct ParsedRequest {
    pub operation: Operation,
    pub pending_response: PendingResponse,
}

/// The response for a caller whom the policy stage authorizes.
pub enum PendingResponse {
    /// This HTTP status, with no body.
    Empty(u16),
    /// A result, as a JSON object.
    Result(String),
    Error(RpcError),
    Failure(Failure),
    /// It is built from the tools that the caller may see.
    List(ListRequest),
    FromLaterStage,
}

pub enum ListRequest {
    Page(Selection),
    Search(Query),
}

impl Method {
    fn parse(name: &str, is_request: bool) -> Method {
        let known = [
            Method::CallTool,
            Method::ListTools,
            Method::Initialize,
            Method::Ping,
            Method::Discover,
            Method::Cancelled,
        ];
        let fallback = if is_request { Method::Unknown } else { Method::Notification };
        known.into_iter().find(|method| method.as_str() == name).unwrap_or(fallback)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Method::CallTool => "tools/call",
            Method::ListTools => "tools/list",
            Method::SearchTools => SEARCH_TOOL,
            Method::Initialize => "initialize",
            Method::Ping => "ping",
            Method::Discover => "server/discover",
            Method::Cancelled => "notifications/cancelled",
            Method::Notification => "notification",
            Method::Unknown => "unknown",
            Method::Response => "response",
            Method::Close => "close",
            Method::Metadata => "metadata",
            Method::NotRead => "none",
        }
    }
}

impl ParsedRequest {
    pub fn new(operation: Operation, pending_response: PendingResponse) -> ParsedRequest {
        ParsedRequest { operation, pending_response }
    }

    fn local(pending_response: PendingResponse) -> ParsedRequest {
        ParsedRequest::new(Operation::LocalResponse, pending_response)
    }

    fn list(request: ListRequest) -> ParsedRequest {
        ParsedRequest::new(Operation::List(ItemKind::Tool), PendingResponse::List(request))
    }
}

impl From<RpcError> for PendingResponse {
    fn from(error: RpcError) -> Self {
        PendingResponse::Error(error)
    }
}

impl From<Failure> for PendingResponse {
    fn from(failure: Failure) -> Self {
        PendingResponse::Failure(failure)
    }
}

impl RequestInfo {
    /// Fills in this request's fields as they become known, so that an error is recorded with them.
    pub fn parse_message(
        &mut self,
        id: Option<Json>,
        content: MessageContent,
        headers: &Headers,
        profile: &McpProfile,
    ) -> Result<ParsedRequest, RpcError> {
        let (name, params) = match content {
            MessageContent::Method { name, params } => (name, params),
            MessageContent::Response { member_name, value } => {
                self.method = Method::Response;
                let message = VersionedMessage { method: None, is_request: false, meta: None };
                self.revision = negotiate_version(headers, &message, &profile.endpoint)?;
                return Ok(parse_client_response(id, member_name, value, profile));
            }
        };
        self.method = Method::parse(&name, id.is_some());
        let [meta, tool_name, arguments, input_responses, request_state] = get_non_null_members(
            params,
            ["_meta", "name", "arguments", "inputResponses", "requestState"],
        );
        let message = VersionedMessage { method: Some(&name), is_request: id.is_some(), meta };
        self.revision = negotiate_version(headers, &message, &profile.endpoint)?;
        let Some(id) = id else { return self.parse_notification(params, profile) };
        if !params.is_kind(Kind::Object) || meta.is_some_and(|meta| !meta.is_kind(Kind::Object)) {
            return Err(RpcError::new(
                Reason::InvalidParams,
                "`params` and its `_meta` must be objects",
            ));
        }
        let is_stateless = self.revision.is_stateless();
        match self.method {
            Method::CallTool => {
                let params = CallParams {
                    id,
                    meta,
                    name: tool_name,
                    arguments,
                    input_responses,
                    request_state,
                };
                self.parse_tool_call(&params, headers, profile)
            }
            Method::ListTools => {
                Ok(ParsedRequest::list(ListRequest::Page(Selection::parse(params, is_stateless)?)))
            }
            Method::Initialize if !is_stateless => self.parse_initialize(params, profile),
            Method::Ping if !is_stateless => {
                Ok(ParsedRequest::local(PendingResponse::Result("{}".into())))
            }
            Method::Discover if is_stateless => Ok(ParsedRequest::local(PendingResponse::Result(
                handshake::build_discover_result(&profile.endpoint),
            ))),
            _ => {
                let error =
                    RpcError::new(Reason::UnknownMethod, format!("Method not found: {name}"));
                Err(if is_stateless { error.with_status(404) } else { error })
            }
        }
    }

    fn parse_notification(
        &self,
        params: Json,
        profile: &McpProfile,
    ) -> Result<ParsedRequest, RpcError> {
        let operation = match (self.method, params.get("requestId").filter(|id| is_valid_id(*id))) {
            (Method::Cancelled, Some(id)) if profile.has_sessions => {
                Operation::Session(SessionOperation::Cancel { request_id: id.as_str().into() })
            }
            (Method::Cancelled | Method::Notification, _) => Operation::LocalResponse,
            (method, _) => {
                let message = format!("`{}` is a request, and needs an `id`", method.as_str());
                return Err(RpcError::new(Reason::InvalidRequest, message));
            }
        };
        Ok(ParsedRequest::new(operation, PendingResponse::Empty(202)))
    }
}

/// The gateway relays requests only under string ids, so any other response is acknowledged and
/// dropped.
fn parse_client_response(
    id: Option<Json>,
    member_name: &str,
    value: Json,
    profile: &McpProfile,
) -> ParsedRequest {
    let operation = match id.and_then(Json::decode_string) {
        Some(id) if profile.has_sessions => Operation::Session(SessionOperation::ClientResponse {
            id: id.into(),
            member_name: member_name.into(),
            member_json: value.as_str().into(),
        }),
        _ => Operation::LocalResponse,
    };
    ParsedRequest::new(operation, PendingResponse::Empty(202))
}
