//! The router stage of one request.

use crate::call::BackendCall;
use crate::mcp::registry::OPEN_SESSIONS;
use crate::mcp::session::CANCELLED_REQUESTS;
use crate::profile::RouterProfile;
use crate::session_lifecycle::SessionTask;
use crate::token::TOKENS;
use serde_json::Value;
use std::ops::ControlFlow;
use std::rc::Rc;
use toolgate_config::Problem;
use toolgate_config::plan::RouterPlan;
use toolgate_protocol::{
    AuthorizedCall, AuthorizedOperation, Completion, Delivery, Failure, Headers, ResponseEvent,
    ResponseStart, RpcError,
};
use toolgate_stage::{
    AsyncEvent, Backend, BackendStep, BuildContext, Context, FilterBuilder, StageFactories,
    StageFactory,
};
use toolgate_validate::Report;

/// Validates the normalized `document` for a filter that runs only the router stage.
pub fn load_filter(document: &Value) -> Result<FilterBuilder, Vec<Problem>> {
    Ok(FilterBuilder::new(RouterPlan::load(document)?, |plan, build| {
        Ok(StageFactories {
            backend: Some(build_factory(plan, build)?),
            ..StageFactories::default()
        })
    }))
}

/// Builds the router stage's factory. Fails if the environment lacks a backend's secret.
pub fn build_factory(
    plan: RouterPlan,
    build: &BuildContext,
) -> Result<Rc<dyn StageFactory<dyn Backend>>, Vec<Problem>> {
    let report = Report::default();
    let mut profiles = Vec::new();
    for profile in plan.profiles {
        if profile
            .tools
            .iter()
            .any(|routed| routed.destination.credential.token_upstream().is_some())
        {
            TOKENS.create_buckets(build.host);
        }
        if profile.has_sessions {
            CANCELLED_REQUESTS.create_buckets(build.host);
            OPEN_SESSIONS.create_buckets(build.host);
        }
        profiles.push(Rc::new(RouterProfile::new(
            profile,
            plan.has_fleet_quotas,
            plan.records_metrics,
            build,
            &report,
        )));
    }
    if report.has_errors() {
        return Err(report.into_problems());
    }
    Ok(Rc::new(RouterStageFactory { profiles }))
}

struct RouterStageFactory {
    profiles: Vec<Rc<RouterProfile>>,
}

impl StageFactory<dyn Backend> for RouterStageFactory {
    fn create_stage(&self, profile_name: &str) -> Option<Box<dyn Backend>> {
        let profile =
            self.profiles.iter().find(|profile| profile.settings.name == profile_name)?.clone();
        Some(Box::new(RouterStage { profile, call: None, session_task: None }))
    }
}

/// A request is a tool call or a session message, so at most one of the two is present.
struct RouterStage {
    profile: Rc<RouterProfile>,
    call: Option<BackendCall>,
    session_task: Option<Box<SessionTask>>,
}

impl Backend for RouterStage {
    fn on_call(&mut self, call: Box<AuthorizedCall>, cx: &mut Context) -> BackendStep {
        let AuthorizedCall { revision, authorization, operation, .. } = *call;
        match operation {
            AuthorizedOperation::Session { operation, authorized_tools } => {
                let task = SessionTask::start(
                    self.profile.clone(),
                    operation,
                    &authorized_tools,
                    authorization,
                    cx,
                );
                self.session_task.insert(Box::new(task)).advance(cx)
            }
            AuthorizedOperation::CallTool { call, request } => {
                let target = self.profile.find_target(&call.name);
                let Some(target) =
                    target.filter(|target| call.fingerprint == Some(target.tool.fingerprint))
                else {
                    return BackendStep::Complete(
                        Completion::not_sent(RpcError::config_mismatch()),
                    );
                };
                match BackendCall::start(target, call, request, revision, authorization, cx) {
                    ControlFlow::Continue(call) => self.call.insert(call).advance(cx),
                    ControlFlow::Break(outcome) => {
                        BackendStep::Complete(Completion::not_sent(outcome))
                    }
                }
            }
        }
    }

    fn on_async_event(&mut self, event: AsyncEvent, cx: &mut Context) -> BackendStep {
        match (&mut self.call, &mut self.session_task) {
            (Some(call), _) => call.on_async_event(event, cx),
            (_, Some(task)) => task.on_async_event(event, cx),
            (None, None) => BackendStep::Wait,
        }
    }

    fn needs_body_for_status(&self, headers: &Headers) -> bool {
        self.call.as_ref().is_some_and(|call| call.needs_body_for_status(headers))
    }

    fn on_response_headers(
        &mut self,
        headers: &Headers,
        has_body: bool,
        cx: &mut Context,
    ) -> ResponseStart {
        match &mut self.call {
            Some(call) => call.on_response_headers(headers, has_body, cx),
            None => ResponseStart::Complete(Completion::not_sent(RpcError::filter_missing())),
        }
    }

    fn on_response_body(&mut self, chunk: Vec<u8>, cx: &mut Context) -> Vec<ResponseEvent> {
        self.call.as_mut().map(|call| call.on_response_body(chunk, cx)).unwrap_or_default()
    }

    fn on_response_end(&mut self, cx: &mut Context) -> Completion {
        match &mut self.call {
            Some(call) => call.on_response_end(cx),
            None => Completion::new(Failure::no_result(), Delivery::Unconfirmed),
        }
    }

    fn on_done(&mut self, cx: &mut Context) {
        if let Some(call) = &mut self.call {
            call.on_done(cx);
        }
        if let Some(task) = &mut self.session_task {
            task.on_client_disconnect();
        }
    }
}
