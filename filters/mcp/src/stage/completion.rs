//! Turns the end of a request into the client's response.

use super::McpStage;
use crate::disclosure::write_builtin_list;
use crate::failure::{convert_error_after_sending, describe_failure};
use crate::methods::{ListRequest, PendingResponse};
use crate::response::Chunks;
use crate::result::ResultWriter;
use crate::telemetry::RequestStatus;
use toolgate_protocol::{
    BodyFormat, Completion, Content, Delivery, Failure, Headers, HttpResponse, InputRequired,
    Outcome, OutcomeLabel, Reason, RpcError, ToolList,
};
use toolgate_stage::Context;
use toolgate_validate::Tool;

pub(super) struct RenderedResponse {
    /// `None` for the headers of an ordinary JSON response.
    pub headers: Option<Headers>,
    pub chunks: Chunks,
    status: RequestStatus,
}

impl RenderedResponse {
    fn new(chunks: Chunks, status: impl Into<RequestStatus>) -> RenderedResponse {
        RenderedResponse { headers: None, chunks, status: status.into() }
    }
}

impl McpStage {
    /// Renders the response and records the end of the request.
    pub(super) fn render_completion(
        &mut self,
        completion: Completion,
        cx: &mut Context,
    ) -> RenderedResponse {
        let Completion { outcome, delivery } = completion;
        let pending =
            std::mem::replace(&mut self.pending_response, PendingResponse::FromLaterStage);
        let rendered = match outcome {
            Outcome::Error(error) => self.render_error(&error, delivery),
            Outcome::Failure(failure) => self.render_failure(&failure, "", delivery),
            Outcome::Document(document) => {
                RenderedResponse::new(vec![document.into_bytes()], OutcomeLabel::Ok)
            }
            Outcome::ApprovalRequired(input) => self.render_input_required(&input),
            Outcome::Content(content) => match content.release() {
                Some(content) => self.render_content(content, delivery),
                None => self.render_error(&RpcError::filter_missing(), delivery),
            },
            Outcome::ToolList(tools) => match pending {
                PendingResponse::List(request) => self.render_list(&request, &tools, cx),
                _ => self.render_error(&RpcError::filter_missing(), delivery),
            },
            Outcome::Authorized => self.render_pending(pending),
            Outcome::SessionCreated { session_id } => {
                let mut headers = self.response_builder.build_headers(200, Some(BodyFormat::Json));
                headers.push("mcp-session-id", session_id);
                RenderedResponse { headers: Some(headers), ..self.render_pending(pending) }
            }
        };
        self.record_end(rendered.status, cx);
        rendered
    }

    /// Renders what this stage prepared before the caller was authorized.
    fn render_pending(&self, pending: PendingResponse) -> RenderedResponse {
        match pending {
            PendingResponse::Empty(status) => RenderedResponse {
                headers: Some(self.response_builder.build_headers(status, None)),
                ..RenderedResponse::new(Vec::new(), OutcomeLabel::Ok)
            },
            PendingResponse::Result(result) => {
                let message =
                    [&self.response_builder.start_message("result"), result.as_bytes(), b"}"]
                        .concat();
                RenderedResponse::new(vec![message], OutcomeLabel::Ok)
            }
            PendingResponse::Error(error) => self.render_error(&error, Delivery::NotSent),
            PendingResponse::Failure(failure) => {
                self.render_failure(&failure, "", Delivery::NotSent)
            }
            PendingResponse::List(_) | PendingResponse::FromLaterStage => {
                self.render_error(&RpcError::filter_missing(), Delivery::NotSent)
            }
        }
    }

    fn render_list(
        &self,
        request: &ListRequest,
        tools: &ToolList,
        cx: &mut Context,
    ) -> RenderedResponse {
        let profile = &self.profile;
        let revision = self.request.revision;
        let message = match request {
            ListRequest::Search(query) => {
                let payload = query.search_tools(tools, profile, revision, &mut cx.actions.audit);
                return self.render_content(Content::Payload(payload), Delivery::NotSent);
            }
            ListRequest::Page(_) if profile.search.progressive => {
                self.response_builder.build_result(|result| {
                    write_builtin_list(&tools.visible, profile, revision, result)
                })
            }
            ListRequest::Page(selection) => self.response_builder.build_result(|result| {
                profile.get_listing(revision).write_page(
                    &tools.visible,
                    selection,
                    &profile.endpoint,
                    revision,
                    result,
                );
            }),
        };
        RenderedResponse::new(vec![message], OutcomeLabel::Ok)
    }

    fn render_content(&self, content: Content, delivery: Delivery) -> RenderedResponse {
        let mut label = OutcomeLabel::Ok;
        let serialized = match content {
            Content::Payload(payload) => self.create_writer().write_payload(payload),
            // Masks follow the schema of a result, so they cannot find a value in an error's text.
            Content::Result(result) if result.is_error && self.has_output_masks() => {
                let cause = "its backend reported an error, whose text an output mask withholds";
                Err(Failure::new(Reason::BackendError, cause))
            }
            Content::Failure { failure, .. } | Content::Error { fallback: failure, .. }
                if self.has_output_masks() =>
            {
                Err(failure)
            }
            Content::Result(result) => {
                if result.is_error {
                    label = OutcomeLabel::ToolError;
                }
                self.create_writer().write_relayed_result(result)
            }
            Content::InputRequired(input) => return self.render_input_required(&input),
            Content::Failure { failure, detail } => {
                return self.render_failure(&failure, &detail, delivery);
            }
            Content::Error { error, .. } => return self.render_error(&error, delivery),
        };
        match serialized {
            Ok(chunks) => RenderedResponse::new(chunks, label),
            Err(failure) => self.render_failure(&failure, "", delivery),
        }
    }

    fn render_input_required(&self, input: &InputRequired) -> RenderedResponse {
        RenderedResponse::new(
            vec![self.create_writer().write_input_required(input)],
            OutcomeLabel::InputRequired,
        )
    }

    fn render_error(&self, error: &RpcError, delivery: Delivery) -> RenderedResponse {
        if let Some(failure) = convert_error_after_sending(error, self.get_tool(), delivery) {
            return self.render_failure(&failure, "", delivery);
        }
        let HttpResponse { headers, body } = self.response_builder.build_error_response(error);
        RenderedResponse {
            headers: Some(headers),
            ..RenderedResponse::new(vec![body], error.reason)
        }
    }

    fn render_failure(
        &self,
        failure: &Failure,
        detail: &str,
        delivery: Delivery,
    ) -> RenderedResponse {
        let text = describe_failure(failure, detail, self.get_tool(), delivery);
        RenderedResponse::new(vec![self.create_writer().write_failure(&text)], failure.reason)
    }

    /// Whether the `outputSchema` of the called tool masks any value.
    pub(super) fn has_output_masks(&self) -> bool {
        let rewriter =
            self.create_writer().output_schema.and_then(|schema| schema.rewriter.as_ref());
        rewriter.is_some_and(|rewriter| rewriter.has_masks)
    }

    fn get_tool(&self) -> Option<&Tool> {
        self.request.tool.as_ref().map(|prepared| &*prepared.tool)
    }

    fn create_writer(&self) -> ResultWriter<'_> {
        ResultWriter {
            response_builder: &self.response_builder,
            revision: self.request.revision,
            tool_name: self.get_tool().map_or("", |tool| &tool.name),
            output_schema: self
                .request
                .tool
                .as_ref()
                .and_then(|prepared| prepared.schemas.as_ref()?.output.as_ref()),
            max_depth: self.profile.endpoint.max_json_depth,
        }
    }
}
