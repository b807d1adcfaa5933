//! `res-fil`: the row and column filters of one caller, applied to JSON text.

mod columns;
mod error;
mod grants;
mod json_filter;
mod page_detection;
mod plan;
mod row_test;
mod rows;

pub use error::{FilterError, NO_PAYLOAD};

use crate::profile::PolicyProfile;
use crate::request::RequestContext;
use plan::FilterPlan;
use toolgate_config::plan::PolicyEntry;
use toolgate_stage::Actions;

/// One caller's response filter for one call.
pub struct ResponseFilter {
    /// The index of the tool in the profile's entries.
    entry_index: usize,
    is_for_write: bool,
    /// An error if every result is withheld.
    plan: Result<FilterPlan, FilterError>,
}

impl ResponseFilter {
    /// Builds the filter for a call of `entry`, which is at `index` in the profile's entries.
    /// Returns `None` if the tool has no `res-fil` rule.
    pub fn prepare(
        request: &RequestContext,
        index: usize,
        entry: &PolicyEntry,
        masked_arguments: &str,
        actions: &mut Actions,
    ) -> Option<ResponseFilter> {
        let rules = request
            .policy
            .plan
            .access
            .get_endpoint_rules(entry.binding)
            .filter(|rules| !rules.filter_rule_indexes.is_empty())?;
        let plan = FilterPlan::new(request, entry, rules, masked_arguments, actions);
        if let Err(FilterError::Denied(cause) | FilterError::Failed(cause)) = plan {
            actions.explain("filter", || format!("every result is withheld: {cause}"));
        }
        Some(ResponseFilter { entry_index: index, is_for_write: entry.tool.is_write(), plan })
    }

    /// Whether the tool may change something.
    pub fn is_for_write(&self) -> bool {
        self.is_for_write
    }

    /// Filters the JSON text `payload`. `None` stands for a result that has no such text.
    pub fn filter_json(
        &self,
        payload: Option<&str>,
        policy: &PolicyProfile,
    ) -> Result<Vec<u8>, FilterError> {
        let payload = payload.ok_or(NO_PAYLOAD)?;
        let plan = self.plan.as_ref().map_err(|error| *error)?;
        let entry = policy.plan.entries.get(self.entry_index).ok_or(NO_PAYLOAD)?;
        let rules = policy.plan.access.get_endpoint_rules(entry.binding).ok_or(NO_PAYLOAD)?;
        plan.filter_payload(payload, rules, policy)
    }
}
