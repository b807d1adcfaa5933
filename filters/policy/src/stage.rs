//! The policy stage of one request.

use crate::approval::{Approval, ApprovalStatus};
use crate::authentication::authenticate_caller;
use crate::authorizer::Authorizer;
use crate::concurrency::ConcurrencyPermit;
use crate::filter::ResponseFilter;
use crate::profile::PolicyProfile;
use crate::quota::{QuotaCharge, list_over_quota_tools};
use crate::request::RequestContext;
use crate::response_policy::{filter_content, filter_server_message};
use crate::sessions::{mark_session_closed, verify_session};
use crate::{listing, oauth};
use std::ops::ControlFlow;
use std::rc::Rc;
use toolgate_config::plan::PolicyEntry;
use toolgate_json::Json;
use toolgate_mapping::build_request;
use toolgate_protocol::{
    AuthorizedCall, AuthorizedOperation, BackendContent, Call, Content, Failure, HttpRequest,
    ItemKind, Operation, Outcome, Reason, RpcError, ServerMessage, Session, SessionOperation,
    ToolCall, ToolFingerprints, ToolList,
};
use toolgate_stage::{Context, Host, Interceptor};
use toolgate_validate::Tool;
use toolgate_validate::tool::Api;

/// An error, an outcome that needs no backend (`Break`), or the router stage's input (`Continue`).
type Decision<T> = Result<ControlFlow<Outcome, T>, RpcError>;

/// Authorizes one request, and applies the response policy to its result.
pub struct PolicyStage {
    profile: Rc<PolicyProfile>,
    obligations: Obligations,
}

/// The state that an authorized call needs until its response is complete.
#[derive(Default)]
struct Obligations {
    filter: Option<ResponseFilter>,
    approval: Option<Approval>,
    permit: ConcurrencyPermit,
    quota_charge: QuotaCharge,
}

impl Interceptor for PolicyStage {
    fn on_call(
        &mut self,
        call: Box<Call>,
        cx: &mut Context,
    ) -> ControlFlow<Outcome, Box<AuthorizedCall>> {
        let step = self
            .authorize_request(*call, cx)
            .unwrap_or_else(|error| ControlFlow::Break(error.into()));
        if step.is_break() {
            self.on_not_sent(cx);
            self.on_done(cx);
        }
        step
    }

    fn is_refundable(&self) -> bool {
        self.obligations.approval.is_some() || !self.obligations.quota_charge.is_empty()
    }

    fn on_not_sent(&mut self, cx: &mut Context) {
        self.obligations.quota_charge.refund(cx.host);
        if let Some(approval) = &mut self.obligations.approval {
            approval.restore_nonce(cx.host);
        }
    }

    fn requires_content(&self) -> bool {
        self.obligations.filter.is_some() || self.obligations.approval.is_some()
    }

    fn on_server_message(
        &mut self,
        message: BackendContent<ServerMessage>,
    ) -> Option<BackendContent<ServerMessage>> {
        let has_filter = self.obligations.filter.is_some();
        message
            .apply_policy(|message| {
                if has_filter { filter_server_message(&message).ok_or(()) } else { Ok(message) }
            })
            .ok()
    }

    fn on_content(&mut self, content: BackendContent<Content>, cx: &mut Context) -> Outcome {
        let filtered = content.apply_policy(|mut content| -> Result<Content, Failure> {
            if let Some(filter) = &self.obligations.filter {
                content = filter_content(content, filter, &self.profile, &mut cx.actions.audit)?;
            }
            if let (Some(approval), Content::InputRequired(input)) =
                (&self.obligations.approval, &mut content)
            {
                approval.carry_into_next_round(input, cx.host);
            }
            Ok(content)
        });
        filtered.map_or_else(Outcome::Failure, Outcome::Content)
    }

    fn on_done(&mut self, cx: &mut Context) {
        self.obligations.permit.release(cx.host);
    }
}

impl PolicyStage {
    pub fn new(profile: Rc<PolicyProfile>) -> PolicyStage {
        PolicyStage { profile, obligations: Obligations::default() }
    }

    fn authorize_request(&mut self, call: Call, cx: &mut Context) -> Decision<Box<AuthorizedCall>> {
        let policy = &*self.profile;
        let profile = &policy.plan;
        if matches!(call.operation, Operation::ResourceMetadata) {
            return Ok(ControlFlow::Break(oauth::build_resource_metadata(profile, cx.host)));
        }
        let caller = authenticate_caller(profile, cx)?;
        if !caller.subject.is_empty() {
            cx.actions.audit.add_string("caller", &caller.subject);
        }
        let session = verify_session(
            call.session_id.as_deref(),
            &caller.principal,
            profile,
            &policy.keys,
            cx.host,
        )?;
        let authorizer =
            Authorizer::new(RequestContext::new(policy, &caller, call.revision, cx.host));
        let step = match call.operation {
            Operation::LocalResponse | Operation::ResourceMetadata => {
                ControlFlow::Break(Outcome::Authorized)
            }
            Operation::List(ItemKind::Tool) => ControlFlow::Break(Outcome::ToolList(ToolList {
                visible: listing::list_visible_tools(&authorizer),
                over_quota: list_over_quota_tools(profile, &caller.principal, cx.host),
                agents: listing::list_agent_names(&authorizer.request),
            })),
            Operation::CallTool(tool_call) => {
                self.obligations.authorize_tool_call(tool_call, &authorizer, cx)?
            }
            Operation::Session(operation) => {
                authorize_session_operation(operation, session.as_ref(), &authorizer)
            }
        };
        Ok(step.map_continue(|operation| {
            let mut authorization = caller.build_authorization();
            authorization.session = session;
            authorization.requires_response_policy = self.requires_content();
            authorization.blocks_input_requests = self.obligations.filter.is_some();
            Box::new(AuthorizedCall {
                profile: call.profile,
                revision: call.revision,
                authorization,
                operation,
            })
        }))
    }
}

impl Obligations {
    /// The checks run in this order so that a call which cannot be sent costs its caller nothing.
    fn authorize_tool_call(
        &mut self,
        mut call: ToolCall,
        authorizer: &Authorizer,
        cx: &mut Context,
    ) -> Decision<AuthorizedOperation> {
        let policy = authorizer.request.policy;
        let profile = &policy.plan;
        let principal = &authorizer.request.caller.principal;
        let found = profile
            .find_entry_index(&call.name)
            .and_then(|index| Some((index, profile.entries.get(index)?)));
        if found.map(|(_, entry)| entry.tool.fingerprint) != call.fingerprint {
            return Err(RpcError::config_mismatch());
        }
        // The mcp stage reports an unknown tool.
        let Some((entry_index, entry)) = found else {
            return Ok(ControlFlow::Break(Outcome::Authorized));
        };
        let tool = &entry.tool;
        check_access(entry, &call, authorizer, cx)?;
        if call.has_validation_error {
            return Ok(ControlFlow::Break(Outcome::Authorized));
        }
        let request = build_rest_request(tool, &call, cx.host)?;
        if let Some(request) = &request
            && policy.path_collisions.matches_other_endpoint(profile, entry_index, request)
        {
            let message = format!("A path argument of tool {} names another endpoint", tool.name);
            return Err(RpcError::new(Reason::OtherEndpoint, message));
        }
        self.filter = ResponseFilter::prepare(
            &authorizer.request,
            entry_index,
            entry,
            call.outbound_arguments(),
            cx.actions,
        );
        if tool.safety.needs_confirmation {
            let approval =
                self.approval.insert(Approval::new(&policy.keys, &profile.name, principal, &call));
            if let ApprovalStatus::Required(elicitation) =
                approval.check_call(&mut call, authorizer.request.revision, cx.host)?
            {
                return Ok(ControlFlow::Break(Outcome::ApprovalRequired(elicitation)));
            }
        }
        self.permit.acquire(tool, profile, principal, cx.host)?;
        self.quota_charge.charge(tool, profile, principal, cx)?;
        if let Some(approval) = &mut self.approval {
            approval.consume_nonce(&tool.name, cx.host)?;
        }
        Ok(ControlFlow::Continue(AuthorizedOperation::CallTool { call: Box::new(call), request }))
    }
}

/// Applies the tool's rules, grants and scopes, and records the decision.
fn check_access(
    entry: &PolicyEntry,
    call: &ToolCall,
    authorizer: &Authorizer,
    cx: &mut Context,
) -> Result<(), RpcError> {
    let profile = &authorizer.request.policy.plan;
    // A caller to whom the tool is listed may learn what is wrong with any arguments for it.
    let ignores_arguments =
        call.has_validation_error && listing::lists_indeterminate_tools(&profile.access);
    let arguments = if ignores_arguments { None } else { Some(call.arguments.as_str()) };
    let result = authorizer.authorize_tool(entry, arguments, cx.actions).and_then(|()| {
        oauth::check_scopes(&entry.tool, authorizer.request.caller, profile, cx.host)
    });
    cx.actions.audit.add_string("decision", if result.is_ok() { "allow" } else { "deny" });
    result
}

/// Returns `None` for an MCP tool, whose request depends on the backend's session.
fn build_rest_request(
    tool: &Tool,
    call: &ToolCall,
    host: &dyn Host,
) -> Result<Option<HttpRequest>, RpcError> {
    let Some(Api::Http(mapping)) = tool.backend.as_ref().map(|backend| &backend.api) else {
        return Ok(None);
    };
    let generate_random = || u128::from_le_bytes(host.generate_random());
    Ok(Some(build_request(
        tool,
        mapping,
        Json::new_unchecked(call.outbound_arguments()),
        &generate_random,
    )?))
}

fn authorize_session_operation(
    operation: SessionOperation,
    session: Option<&Session>,
    authorizer: &Authorizer,
) -> ControlFlow<Outcome, AuthorizedOperation> {
    let mut authorized_tools = ToolFingerprints::default();
    match (&operation, session) {
        (SessionOperation::Initialize { .. }, _) => {
            authorized_tools = listing::list_callable_mcp_tools(authorizer)
        }
        (SessionOperation::Close, Some(session)) => {
            mark_session_closed(session, authorizer.request.host)
        }
        (SessionOperation::Cancel { .. }, Some(_))
        | (SessionOperation::ClientResponse { .. }, _) => {}
        (SessionOperation::Close | SessionOperation::Cancel { .. }, None) => {
            return ControlFlow::Break(Outcome::Authorized);
        }
    }
    ControlFlow::Continue(AuthorizedOperation::Session { operation, authorized_tools })
}
