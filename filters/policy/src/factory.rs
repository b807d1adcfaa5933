//! Compiles the policy stage's config, and creates the stage of each request.

use crate::profile::PolicyProfile;
use crate::sessions::CLOSED_SESSIONS;
use crate::stage::PolicyStage;
use crate::{approval, expression, quota};
use serde_json::Value;
use std::rc::Rc;
use toolgate_config::plan::PolicyPlan;
use toolgate_config::{Config, Problem};
use toolgate_stage::{BuildContext, FilterBuilder, Interceptor, StageFactories, StageFactory};
use toolgate_validate::Report;

/// Validates the normalized `document` for a filter that runs only the policy stage.
pub fn load_filter(document: &Value) -> Result<FilterBuilder, Vec<Problem>> {
    Ok(FilterBuilder::new(PolicyPlan::load(document)?, |plan, build| {
        Ok(StageFactories {
            interceptor: Some(build_factory(plan, build)?),
            ..StageFactories::default()
        })
    }))
}

/// Builds the policy stage's factory. Fails if an expression cannot be compiled.
pub fn build_factory(
    plan: PolicyPlan,
    build: &BuildContext,
) -> Result<Rc<dyn StageFactory<dyn Interceptor>>, Vec<Problem>> {
    if !build.is_validated {
        let problems = check_plan(&plan);
        if !problems.is_empty() {
            return Err(problems);
        }
    }
    let engine = Rc::default();
    let mut profiles = Vec::new();
    for profile in plan.profiles {
        quota::create_tables(&profile, build.host);
        if profile.has_sessions {
            CLOSED_SESSIONS.create_buckets(build.host);
        }
        if profile.iter_served_tools().any(|tool| tool.safety.needs_confirmation) {
            approval::create_table(build.host);
        }
        profiles.push(Rc::new(PolicyProfile::new(profile, build.keys, &engine)));
    }
    Ok(Rc::new(PolicyStageFactory { profiles }))
}

/// Compiles every expression, and returns the problems.
pub fn check(config: &Config) -> Vec<Problem> {
    check_plan(&PolicyPlan::from_config(config))
}

fn check_plan(plan: &PolicyPlan) -> Vec<Problem> {
    let report = Report::default();
    for profile in &plan.profiles {
        expression::check_expressions(profile, &report.root());
    }
    report.into_problems()
}

struct PolicyStageFactory {
    profiles: Vec<Rc<PolicyProfile>>,
}

impl StageFactory<dyn Interceptor> for PolicyStageFactory {
    fn create_stage(&self, profile_name: &str) -> Option<Box<dyn Interceptor>> {
        let profile = self.profiles.iter().find(|candidate| candidate.plan.name == profile_name)?;
        Some(Box::new(PolicyStage::new(profile.clone())))
    }
}
