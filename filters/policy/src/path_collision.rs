//! Detects path arguments that would address another tool's endpoint.
//!
//! With tools at `/invoices/{id}` and `/invoices/export`, the id `export` would reach the second
//! under the policy of the first. Paths are compared case-insensitively. Some servers decode a path
//! before they split it, so a path with an encoded `/` or `\` is compared in both forms. No path has
//! a `.` or `..` segment: config validation rejects one in a template, and `toolgate_mapping` one in
//! an argument.
//!
//! A routing library such as `matchit` is not used: it finds the one best route for a path, while
//! this module needs every template that any server might prefer.

mod segment;

use crate::expression::reads_any_variable;
use segment::{Segment, decode_to_lowercase, matches_template, may_take_precedence};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use toolgate_config::plan::{PolicyEntry, PolicyProfilePlan};
use toolgate_mapping::get_leading_text;
use toolgate_protocol::HttpRequest;
use toolgate_validate::Tool;
use toolgate_validate::mapping::Mapping;
use toolgate_validate::tool::Api;

/// The maximum number of leading literal segments by which entries are indexed.
const MAX_PREFIX_SEGMENTS: usize = 8;
/// The CEL variables that differ between tools which share their rules.
const TOOL_VARIABLES: [&str; 3] = ["toolName", "toolMetadata", "endpoint"];

/// The path templates of one profile's REST tools. Each part is computed on first use.
pub struct PathCollisionIndex {
    /// One for each of the profile's entries.
    templates: Vec<Template>,
    /// PolicyEntry indexes, by the leading literal segments of their templates, joined with `/`.
    entries_by_prefix: OnceCell<BTreeMap<String, Vec<usize>>>,
}

#[derive(Default)]
struct Template {
    /// The non-empty segments of the base path and the tool's path. Empty for an MCP tool.
    segments: OnceCell<Vec<Segment>>,
    /// The indexes of the entries with a distinct policy whose templates a server could prefer to
    /// this one, even if no argument contains a path separator.
    overlapping_templates: OnceCell<Vec<usize>>,
}

impl PathCollisionIndex {
    pub fn new(profile: &PolicyProfilePlan) -> PathCollisionIndex {
        let templates = profile.entries.iter().map(|_| Template::default()).collect();
        PathCollisionIndex { templates, entries_by_prefix: OnceCell::new() }
    }

    /// Whether the path of `request`, which was built for the entry at `index`, matches the template
    /// of an entry with a distinct policy.
    pub fn matches_other_endpoint(
        &self,
        profile: &PolicyProfilePlan,
        index: usize,
        request: &HttpRequest,
    ) -> bool {
        let Some(template) = self.templates.get(index) else { return false };
        let Some(entry) = profile.entries.get(index) else { return false };
        let Some(mapping) = get_mapping(entry) else { return false };
        if mapping.path.placeholders().next().is_none() {
            return false;
        }
        let get_segments = |index| self.get_segments(profile, index);
        let is_candidate = |other_index: usize| {
            other_index != index
                && profile
                    .entries
                    .get(other_index)
                    .is_some_and(|other| has_distinct_policy_on_same_backend(profile, entry, other))
        };
        let overlapping_templates = template.overlapping_templates.get_or_init(|| {
            (0..profile.entries.len())
                .filter(|other| is_candidate(*other))
                .filter(|other| may_take_precedence(get_segments(*other), get_segments(index)))
                .collect()
        });
        let path = request.target.split('?').next().unwrap_or_default();
        // Only a percent-encoded `/` or `\` can change how the path is split.
        if overlapping_templates.is_empty() && !path.contains('%') {
            return false;
        }
        let path = [get_base_path(entry, mapping), path].concat();

        let decoded_segments: Vec<String> =
            path.split('/').filter(|text| !text.is_empty()).map(decode_to_lowercase).collect();
        let split_then_decoded: Vec<&str> = decoded_segments.iter().map(String::as_str).collect();
        for &other in overlapping_templates {
            if matches_template(&split_then_decoded, get_segments(other)) {
                return true;
            }
        }

        let decoded_path = decode_to_lowercase(&path);
        let decoded_then_split: Vec<&str> =
            decoded_path.split(['/', '\\']).filter(|text| !text.is_empty()).collect();
        decoded_then_split != split_then_decoded
            && self.iter_entries_by_prefix(profile, &decoded_then_split).any(|other| {
                matches_template(&decoded_then_split, get_segments(other)) && is_candidate(other)
            })
    }

    fn get_segments(&self, profile: &PolicyProfilePlan, index: usize) -> &[Segment] {
        match (self.templates.get(index), profile.entries.get(index)) {
            (Some(template), Some(entry)) => {
                template.segments.get_or_init(|| parse_segments(entry))
            }
            _ => &[],
        }
    }

    /// Iterates over the indexes of the entries whose leading literal segments start `path`.
    fn iter_entries_by_prefix(
        &self,
        profile: &PolicyProfilePlan,
        path: &[&str],
    ) -> impl Iterator<Item = usize> {
        let entries_by_prefix = self.entries_by_prefix.get_or_init(|| {
            let mut entries_by_prefix = BTreeMap::<_, Vec<_>>::new();
            for index in 0..profile.entries.len() {
                let segments = self.get_segments(profile, index).iter().take(MAX_PREFIX_SEGMENTS);
                let prefix: Vec<&str> = segments.map_while(Segment::as_literal).collect();
                entries_by_prefix.entry(prefix.join("/")).or_default().push(index);
            }
            entries_by_prefix
        });
        let prefixes = (0..=MAX_PREFIX_SEGMENTS).map_while(|length| path.get(..length));
        prefixes.filter_map(|prefix| entries_by_prefix.get(&prefix.join("/"))).flatten().copied()
    }
}

/// Returns the request mapping of a REST tool.
fn get_mapping(entry: &PolicyEntry) -> Option<&Mapping> {
    match &entry.tool.backend.as_ref()?.api {
        Api::Http(mapping) => Some(mapping),
        Api::Mcp(_) => None,
    }
}

/// Returns the backend's base path, if the router stage prepends it to this tool's path.
fn get_base_path<'a>(entry: &'a PolicyEntry, mapping: &Mapping) -> &'a str {
    let destination = entry.destination.as_ref();
    destination.map_or("", |destination| {
        destination.upstream.get_missing_prefix(get_leading_text(mapping))
    })
}

fn parse_segments(entry: &PolicyEntry) -> Vec<Segment> {
    let Some(mapping) = get_mapping(entry) else { return Vec::new() };
    let base_segments = get_base_path(entry, mapping).split('/').map(Segment::from_literal);
    let tool_segments = mapping
        .path
        .decode_segments()
        .into_iter()
        .map(|template| Segment::parse(&template, mapping));
    base_segments.chain(tool_segments).filter(|segment| segment.as_literal() != Some("")).collect()
}

/// Whether `entry` and `other` send the same HTTP method to the same server, and the policy could
/// treat a call of `other` differently from a call of `entry`.
fn has_distinct_policy_on_same_backend(
    profile: &PolicyProfilePlan,
    entry: &PolicyEntry,
    other: &PolicyEntry,
) -> bool {
    let (Some(mapping), Some(other_mapping)) = (get_mapping(entry), get_mapping(other)) else {
        return false;
    };
    if mapping.method != other_mapping.method || !has_same_server(entry, other) {
        return false;
    }
    let has_distinct_rules = profile.access.is_enforced
        && (other.binding != entry.binding || reads_tool_variables(profile, entry));
    profile.trust.is_some()
        || has_distinct_rules
        || has_stricter_requirements(profile, &other.tool, &entry.tool)
}

fn has_same_server(entry: &PolicyEntry, other: &PolicyEntry) -> bool {
    let backends = entry.tool.backend.as_ref().zip(other.tool.backend.as_ref());
    let destinations = entry.destination.as_ref().zip(other.destination.as_ref());
    backends.is_some_and(|(own, other)| own.target == other.target)
        || destinations
            .is_some_and(|(own, other)| own.upstream.shares_a_server_with(&other.upstream))
}

/// Whether a rule of `entry` reads one of [`TOOL_VARIABLES`].
fn reads_tool_variables(profile: &PolicyProfilePlan, entry: &PolicyEntry) -> bool {
    let Some(rules) = profile.access.get_endpoint_rules(entry.binding) else { return false };
    let indexes = rules.access_rule_indexes.iter().chain(&rules.filter_rule_indexes);
    indexes
        .filter_map(|index| profile.access.rules.get(*index))
        .any(|rule| reads_any_variable(rule, &TOOL_VARIABLES))
}

/// Whether a call of `other` could be denied where a call of `own` is not, under the same rules.
fn has_stricter_requirements(profile: &PolicyProfilePlan, other: &Tool, own: &Tool) -> bool {
    let tiers = profile.access.settings.sensitivity.as_ref();
    let rate_limit = &other.metadata.runtime.rate_limit;
    other.is_retired()
        || other.safety.is_destructive() && !own.safety.is_destructive()
        || other.safety.needs_confirmation && !own.safety.needs_confirmation
        || other.scopes.iter().any(|scope| !own.scopes.contains(scope))
        || tiers.is_some_and(|tiers| tiers.get_tool_tier(other) > tiers.get_tool_tier(own))
        || rate_limit.is_some() && *rate_limit != own.metadata.runtime.rate_limit
}
