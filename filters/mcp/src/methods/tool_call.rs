//! `tools/call`.

use super::{ListRequest, Method, ParsedRequest, PendingResponse, RequestInfo};
use crate::arguments::{check_header_parameters, rewrite_arguments, validate_arguments};
use crate::disclosure::{CallTarget, resolve_call_target};
use crate::profile::{McpProfile, PreparedTool};
use crate::version::check_header_matches;
use toolgate_json::{Json, Kind};
use toolgate_protocol::{Headers, Operation, Reason, RpcError, ToolCall, meta};

/// The request's id and its non-null parameters, not yet checked.
pub(super) struct CallParams<'a> {
    pub id: Json<'a>,
    pub meta: Option<Json<'a>>,
    pub name: Option<Json<'a>>,
    pub arguments: Option<Json<'a>>,
    pub input_responses: Option<Json<'a>>,
    pub request_state: Option<Json<'a>>,
}

impl RequestInfo {
    pub(super) fn parse_tool_call(
        &mut self,
        params: &CallParams,
        headers: &Headers,
        profile: &McpProfile,
    ) -> Result<ParsedRequest, RpcError> {
        let create_error = |message| RpcError::new(Reason::InvalidParams, message);
        let is_stateless = self.revision.is_stateless();
        let name = params
            .name
            .and_then(Json::decode_string)
            .ok_or_else(|| create_error("`name` must be a string"))?;
        if is_stateless {
            check_header_matches(headers, "mcp-name", &name)?;
        }
        let arguments = params.arguments.unwrap_or(Json::EMPTY_OBJECT);
        if !arguments.is_kind(Kind::Object) {
            return Err(create_error("`arguments` must be an object"));
        }
        let input_responses = params.input_responses.filter(|_| is_stateless);
        let request_state = params.request_state.filter(|_| is_stateless);
        if input_responses.is_some_and(|responses| !responses.is_kind(Kind::Object))
            || request_state.is_some_and(|state| !state.is_kind(Kind::String))
        {
            return Err(create_error(
                "`inputResponses` must be an object, and `requestState` a string",
            ));
        }
        let can_approve = || is_stateless && params.meta.is_some_and(meta::can_elicit);
        let (name, arguments, is_wrapped) =
            match resolve_call_target(&name, arguments, can_approve, profile) {
                Ok(CallTarget::Direct) => (name, arguments, false),
                Ok(CallTarget::Wrapped { name, arguments }) => (name, arguments, true),
                Ok(CallTarget::Search(query)) => {
                    self.method = Method::SearchTools;
                    return Ok(ParsedRequest::list(ListRequest::Search(query)));
                }
                Err(failure) => return Ok(ParsedRequest::local(failure.into())),
            };
        self.tool = profile.prepare_tool(&name);
        let mut call = ToolCall {
            name: name.into(),
            fingerprint: self.tool.as_ref().map(|prepared| prepared.tool.fingerprint),
            has_validation_error: false,
            arguments: arguments.as_str().into(),
            rewritten_arguments: None,
            id: params.id.as_str().into(),
            meta: params.meta.map(|meta| meta.as_str().into()),
            input_responses: input_responses.map(|responses| responses.as_str().into()),
            request_state: request_state.and_then(Json::decode_string).map(Into::into),
        };
        let checked = match &self.tool {
            Some(prepared) => {
                // A client cannot know which arguments inside `call_tool` to repeat in headers. If
                // it repeats any, they must all match.
                let has_header_parameter = || {
                    prepared
                        .tool
                        .input
                        .header_parameters
                        .iter()
                        .any(|parameter| headers.has(&parameter.header))
                };
                let checks_headers = is_stateless && (!is_wrapped || has_header_parameter());
                check_call(prepared, arguments, checks_headers.then_some(headers))
            }
            None => {
                Err(RpcError::new(Reason::UnknownTool, format!("Unknown tool: {}", call.name))
                    .into())
            }
        };
        let pending_response = match checked {
            Ok(rewritten_arguments) => {
                call.rewritten_arguments = rewritten_arguments;
                PendingResponse::FromLaterStage
            }
            Err(response) => {
                call.has_validation_error = true;
                response
            }
        };
        Ok(ParsedRequest::new(Operation::CallTool(call), pending_response))
    }
}

/// Returns the rewritten arguments, if they differ. `headers` is present if they must repeat the
/// `x-mcp-header` arguments.
fn check_call(
    prepared: &PreparedTool,
    arguments: Json,
    headers: Option<&Headers>,
) -> Result<Option<String>, PendingResponse> {
    let Some(schemas) = &prepared.schemas else {
        return Err(RpcError::new(Reason::BadSchema, "The tool's schema cannot be used").into());
    };
    validate_arguments(&prepared.tool, &schemas.input, arguments)?;
    if let Some(headers) = headers {
        check_header_parameters(&prepared.tool.input.header_parameters, arguments, headers)?;
    }
    Ok(rewrite_arguments(&prepared.tool, &schemas.input, arguments)?)
}
