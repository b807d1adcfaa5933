//! One call of `search_tools`: its arguments, its result and its audit record.

use crate::profile::McpProfile;
use crate::response::JSON_MEDIA_TYPE;
use toolgate_config::search::{RESULT_LIMIT_RANGE, Search};
use toolgate_json::{Json, Kind, ObjectWriter, into_string};
use toolgate_protocol::{Payload, Revision, ToolList};
use toolgate_search::{ExclusionReason, RankedTool, SearchContext, ToolAccess};
use toolgate_stage::AuditFields;
use toolgate_validate::Tool;
use toolgate_validate::spec::Status;

/// Bounds the work of one search, and the size of its audit record.
const MAX_QUERY_BYTES: usize = 4096;
const NO_MATCH_MESSAGE: &str = "No tool matches. Search again with other words.";

/// The arguments of one `search_tools` call.
pub struct Query {
    text: String,
    limit: usize,
    /// Whether the client supports the elicitation that a tool with approval needs.
    can_approve: bool,
}

impl Query {
    /// Parses the `query` and `limit` arguments. The error names the argument and the violation.
    pub(super) fn parse(
        text: Option<Json>,
        limit: Option<Json>,
        can_approve: bool,
        settings: &Search,
    ) -> Result<Query, String> {
        let text = text.ok_or("/query: required")?.decode_string().ok_or("/query: type")?;
        if text.len() > MAX_QUERY_BYTES {
            return Err(format!("/query: longer than {MAX_QUERY_BYTES} bytes"));
        }
        let parse_limit = |limit: Json| {
            let number = limit.as_str().parse::<f64>().ok().filter(|_| limit.is_kind(Kind::Number));
            number.map(|number| {
                (number as usize).clamp(*RESULT_LIMIT_RANGE.start(), *RESULT_LIMIT_RANGE.end())
            })
        };
        let limit = match limit {
            Some(limit) => parse_limit(limit).ok_or("/limit: type")?,
            None => settings.limit,
        };
        Ok(Query { text: text.into(), limit, can_approve })
    }

    /// Searches the tools that the policy stage lists for this caller.
    pub fn search_tools(
        &self,
        tools: &ToolList,
        profile: &McpProfile,
        revision: Revision,
        audit: &mut AuditFields,
    ) -> Payload {
        let listing = profile.get_listing(revision);
        let settings = &profile.search;
        let mut access = vec![ToolAccess::Denied(ExclusionReason::Denied); profile.tools.len()];
        for index in listing.iter_indexes(&tools.visible) {
            if let Some(access) = access.get_mut(index) {
                *access = ToolAccess::Allowed;
            }
        }
        for index in listing.iter_indexes(&tools.over_quota) {
            if let Some(access @ ToolAccess::Allowed) = access.get_mut(index) {
                *access = ToolAccess::OverQuota;
            }
        }
        let context = SearchContext {
            tool_access: &access,
            agents: Some(&tools.agents),
            can_approve: self.can_approve,
            external_scores: &[],
        };
        let ranked_tools =
            profile.get_search_index().rank_tools(&self.text, &context, self.limit).selected;
        let iter_ranked_tools = || {
            ranked_tools
                .iter()
                .filter_map(|choice| Some((choice, &**profile.tools.get(choice.tool_index)?)))
        };

        let mut bytes = Vec::with_capacity(8 << 10);
        let mut result = ObjectWriter::new(&mut bytes);
        write_array(result.write_key("tools"), iter_ranked_tools(), |(choice, tool), out| {
            write_hints(choice, tool, settings, &mut listing.open_entry(choice.tool_index, out));
        });
        let skills = settings.skills.iter().enumerate().filter(|(index, skill)| {
            !skill.instructions.is_empty()
                && ranked_tools.iter().any(|choice| choice.skill_index == Some(*index))
        });
        if skills.clone().next().is_some() {
            write_array(result.write_key("skills"), skills, |(_, skill), out| {
                ObjectWriter::new(out)
                    .write_string("name", &skill.name)
                    .write_string("instructions", &skill.instructions);
            });
        }
        result
            .write_optional_string("message", ranked_tools.is_empty().then_some(NO_MATCH_MESSAGE));
        drop(result);

        if audit.is_enabled() {
            let mut offered = Vec::with_capacity(1024);
            write_array(&mut offered, iter_ranked_tools(), write_audit_entry);
            let query = profile.telemetry.logs_queries.then_some(&*self.text);
            audit.add_json("offered", &into_string(offered)).add_optional_string("query", query);
        }
        Payload {
            media_type: JSON_MEDIA_TYPE.into(),
            bytes,
            is_valid_json: true,
            ..Payload::default()
        }
    }
}

fn write_array<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}

/// Adds the members that tell the client why `tool` matched and how to call it.
fn write_hints(choice: &RankedTool, tool: &Tool, settings: &Search, entry: &mut ObjectWriter) {
    let skill = choice.skill_index.and_then(|index| settings.skills.get(index));
    let status = tool.metadata.lifecycle.status;
    entry
        .write_string("reason", choice.match_reason())
        .write_optional_string("skill", skill.map(|skill| &*skill.name))
        .write_optional_json("deprecated", (status == Some(Status::Deprecated)).then_some("true"))
        .write_optional_json("needsApproval", tool.safety.needs_confirmation.then_some("true"))
        .write_optional_json("quotaSpent", choice.is_over_quota.then_some("true"));
    let [ui, orchestration] =
        Json::new_unchecked(&tool.metadata_text).get_members(["ui", "orchestration"]);
    entry
        .write_optional_json("ui", ui.map(Json::as_str))
        .write_optional_json("orchestration", orchestration.map(Json::as_str));
}

/// Writes one element of the audit record's `offered` array.
fn write_audit_entry((choice, tool): (&RankedTool, &Tool), out: &mut Vec<u8>) {
    ObjectWriter::new(out)
        .write_string("tool", &tool.name)
        .write_optional_string("endpointId", tool.endpoint_id.as_deref())
        .write_json("score", &serde_json::Value::from(choice.rounded_score()).to_string())
        .write_string("reason", choice.match_reason());
}
