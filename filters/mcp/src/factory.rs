//! Selects the profile that a request is for, and creates its stage.

use crate::check::check_changed_tools;
use crate::profile::McpProfile;
use crate::response::ResponseBuilder;
use crate::stage::{McpStage, Resource};
use serde_json::Value;
use std::rc::Rc;
use toolgate_config::Problem;
use toolgate_config::headers::RESOURCE_METADATA_PREFIX;
use toolgate_config::plan::McpPlan;
use toolgate_protocol::{Reason, RpcError};
use toolgate_stage::{
    BuildContext, FilterBuilder, FrontendFactory, FrontendSelection, Host, Property, StageFactories,
};

/// Validates the normalized `document` for a filter that runs only the mcp stage.
pub fn load_filter(document: &Value) -> Result<FilterBuilder, Vec<Problem>> {
    Ok(FilterBuilder::new(McpPlan::load(document)?, |plan, build| {
        Ok(StageFactories {
            frontend: Some(build_factory(plan, build)?),
            ..StageFactories::default()
        })
    }))
}

/// Builds the mcp stage's factory. Fails if a schema or a mask cannot be compiled.
pub fn build_factory(
    plan: McpPlan,
    build: &BuildContext,
) -> Result<Rc<dyn FrontendFactory>, Vec<Problem>> {
    if !build.is_validated {
        let problems = check_changed_tools(&plan, build.host);
        if !problems.is_empty() {
            return Err(problems);
        }
    }
    let profiles = plan
        .profiles
        .into_iter()
        .map(|profile| Rc::new(McpProfile::new(profile, plan.telemetry, &plan.digest)));
    Ok(Rc::new(McpStageFactory { profiles: profiles.collect() }))
}

struct McpStageFactory {
    profiles: Vec<Rc<McpProfile>>,
}

enum ProfileMatch<'a> {
    Found(&'a Rc<McpProfile>),
    NotMcp,
    /// The route names a profile that this config lacks, or several profiles match.
    Ambiguous,
}

impl FrontendFactory for McpStageFactory {
    fn create_stage(&self, host: &dyn Host) -> FrontendSelection {
        // The query need not be UTF-8.
        let target = host.request_headers().get_all(":path").next().unwrap_or_default();
        let path = target.split(|byte| *byte == b'?').next().unwrap_or_default();
        let described_path = path.strip_prefix(RESOURCE_METADATA_PREFIX.as_bytes());
        let resource =
            if described_path.is_some() { Resource::Metadata } else { Resource::Endpoint };
        let has_path = |profile: &McpProfile| match described_path {
            Some([]) => profile.auth.as_ref().is_some_and(|auth| auth.jwt.is_some()),
            _ => profile.endpoint.path.as_bytes() == described_path.unwrap_or(path),
        };
        match self.select_profile(&has_path, host) {
            ProfileMatch::Found(profile) => FrontendSelection::Stage(Box::new(McpStage::new(
                profile.clone(),
                resource,
                host.now_ms(),
            ))),
            ProfileMatch::Ambiguous if resource == Resource::Endpoint => {
                let error = RpcError::new(Reason::NoProfile, "No single profile serves this route");
                FrontendSelection::Ambiguous(
                    ResponseBuilder::default().build_error_response(&error),
                )
            }
            ProfileMatch::Ambiguous | ProfileMatch::NotMcp => FrontendSelection::NotMcp,
        }
    }
}

impl McpStageFactory {
    fn select_profile(
        &self,
        has_path: &dyn Fn(&McpProfile) -> bool,
        host: &dyn Host,
    ) -> ProfileMatch<'_> {
        if !self.profiles.iter().any(|profile| has_path(profile)) {
            return ProfileMatch::NotMcp;
        }
        if let [only] = self.profiles.as_slice()
            && only.is_top_level
        {
            return ProfileMatch::Found(only);
        }
        match host.get_property(Property::RouteProfile) {
            Some(name) => match self.profiles.iter().find(|profile| profile.name == name) {
                Some(profile) if has_path(profile) => ProfileMatch::Found(profile),
                Some(_) => ProfileMatch::NotMcp,
                None => ProfileMatch::Ambiguous,
            },
            None => self.select_by_route_or_host(has_path, host),
        }
    }

    fn select_by_route_or_host(
        &self,
        has_path: &dyn Fn(&McpProfile) -> bool,
        host: &dyn Host,
    ) -> ProfileMatch<'_> {
        let route_name = host.get_property(Property::RouteName).unwrap_or_default();
        let authority = host.request_headers().get(":authority").unwrap_or_default();
        let host_name = authority
            .split(':')
            .next()
            .unwrap_or_default()
            .trim_end_matches('.')
            .to_ascii_lowercase();
        let predicates: [&dyn Fn(&McpProfile) -> bool; 3] = [
            &|profile| profile.selector.routes.0.contains(&route_name),
            &|profile| profile.selector.hosts.0.contains(&host_name),
            &|profile| profile.selector.routes.0.is_empty() && profile.selector.hosts.0.is_empty(),
        ];
        for predicate in predicates {
            let mut matching =
                self.profiles.iter().filter(|profile| has_path(profile) && predicate(profile));
            if let Some(profile) = matching.next() {
                return if matching.next().is_none() {
                    ProfileMatch::Found(profile)
                } else {
                    ProfileMatch::Ambiguous
                };
            }
        }
        ProfileMatch::NotMcp
    }
}
