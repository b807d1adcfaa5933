//! Makes response filters read the same claims as they did in light-gateway.

use super::common::{ACCESS_CONTROL, parse_children_mut};
use crate::json::{self, JsonExt};
use crate::note::Note;
use crate::validation::{self, CompileCheck};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use toolgate_config::access::{ClaimSource, Operand, Operator, RowGrant, parse_tokens};
use toolgate_validate::parse_embedded_json;

const GROUP_CLAIMS: [&str; 4] = ["scp", "grp", "group", "groups"];
const USER_CLAIMS: [&str; 3] = ["uid", "user_id", "sub"];

/// Adds the claim mappings and JSON pointers that preserve light-gateway's claim lookup.
pub fn convert_claims(document: &mut Value, notes: &mut Vec<Note>) {
    if get_mapped_group_claims(document).is_none() {
        preserve_scp_groups(document, notes);
    }
    convert_operands_to_pointers(document);
}

/// light-gateway splits every string claim. Lists each claim that the policy reads as a list, apart
/// from user ids, in `splitClaims`.
pub fn set_split_claims(document: &mut Value, compile_check: CompileCheck) {
    let (config, _) = validation::load_partial(document, compile_check);
    let mut sources: Vec<&ClaimSource> = Vec::new();
    for access in config.profiles.iter().map(|profile| &profile.access) {
        for rules in &access.endpoints {
            if !rules.roles.is_empty() {
                sources.extend(&access.roles.claims);
            }
            sources.extend(
                rules.visibility.iter().flatten().flat_map(|grant| &grant.dimension.claims),
            );
            sources.extend(
                rules.column_grants.iter().flatten().flat_map(|grant| &grant.dimension.claims),
            );
            for entry in rules.row_grants.iter().flatten() {
                sources.extend(&entry.dimension.claims);
                sources.extend(get_list_operand_claims(&entry.grant));
            }
        }
    }
    let mut user_claims: Vec<String> = USER_CLAIMS.map(String::from).into();
    for table in get_claim_mappings(document) {
        let mapped = table.get("users").or(table.get("user"));
        user_claims.extend(mapped.map(parse_tokens).into_iter().flatten().map(String::from));
    }
    sources.retain(|source| !source.is_split && !user_claims.contains(&source.name));
    let mut names: BTreeSet<String> = sources.iter().map(|source| source.name.clone()).collect();
    if !names.is_empty() {
        names.extend(
            parse_tokens(document.get_or_null(ACCESS_CONTROL).get_or_null("splitClaims"))
                .into_iter()
                .map(String::from),
        );
        json::set_value(document, &[ACCESS_CONTROL, "splitClaims"], json!(names));
    }
}

/// Returns the claims that `grant` uses as the operand of `in`, `not in` or `range`.
fn get_list_operand_claims(grant: &RowGrant) -> Vec<&ClaimSource> {
    let RowGrant::Matching(tests) = grant else { return Vec::new() };
    let mut sources = Vec::new();
    for test in tests {
        if let (Operator::In | Operator::NotIn | Operator::Range, Operand::Claim(claims)) =
            (test.operator, &test.operand)
        {
            sources.extend(claims);
        }
    }
    sources
}

/// Returns the claims in which light-gateway looks for a caller's groups.
pub fn get_group_claims(document: &Value) -> Vec<String> {
    get_mapped_group_claims(document).unwrap_or_else(|| GROUP_CLAIMS.map(String::from).into())
}

/// Returns both `claimMappings` tables, in order of precedence.
fn get_claim_mappings(document: &Value) -> [Value; 2] {
    let settings = document.get_or_null(ACCESS_CONTROL);
    [settings, &parse_embedded_json(settings.get_or_null("toolsListAccessControl"))]
        .map(|section| parse_embedded_json(section.get_or_null("claimMappings")).into_owned())
}

fn get_groups(table: &Value) -> Option<&Value> {
    table.get("groups").or(table.get("group"))
}

fn get_mapped_group_claims(document: &Value) -> Option<Vec<String>> {
    let tables = get_claim_mappings(document);
    Some(parse_tokens(tables.iter().find_map(get_groups)?).into_iter().map(String::from).collect())
}

/// Maps `scp` to groups if a filter depends on groups. Filters are cumulative, so a caller whose
/// group is no longer read from `scp` would lose that group's restrictions.
fn preserve_scp_groups(document: &mut Value, notes: &mut Vec<Note>) {
    let entries =
        || document.get_or_null("rule").iter_members("endpointRules").map(|(_, entry)| entry);
    let filters_by_group = |entry: &Value| {
        ["row", "col"]
            .iter()
            .any(|block| get_groups(entry.get_or_null("permission").get_or_null(block)).is_some())
    };
    let location = "access-control.claimMappings.groups";
    if entries().any(filters_by_group) {
        let [mut table, _] = get_claim_mappings(document);
        json::set_value(&mut table, &["groups"], json!(GROUP_CLAIMS));
        json::set_value(document, &[ACCESS_CONTROL, "claimMappings"], table);
        notes.push(Note::review(
            location,
            "`scp` still counts as a group; remove it, since a client chooses its scopes",
        ));
    } else if entries().any(|entry| get_groups(entry.get_or_null("visibility")).is_some()) {
        notes.push(Note::review(location, "`scp` no longer counts as a group, unless you map it"));
    }
}

/// Rewrites the operand `@name` as `@/name` if `name` has a claim mapping. light-gateway reads the
/// claim itself, whereas toolgate applies `claimMappings` to a name but not to a pointer.
fn convert_operands_to_pointers(document: &mut Value) {
    let tables = get_claim_mappings(document);
    let singular = |name: &str| name.trim_suffix('s').to_owned();
    let keys = tables.iter().filter_map(Value::as_object).flat_map(|table| table.keys());
    let mapped: Vec<String> = keys.map(|key| singular(key)).collect();
    let entries = document.pointer_mut("/rule/endpointRules").map(json::children_mut);
    let blocks =
        entries.into_iter().flatten().filter_map(|entry| entry.pointer_mut("/permission/row"));
    let grants = blocks.flat_map(parse_children_mut).flat_map(parse_children_mut);
    for condition in grants.flat_map(parse_children_mut) {
        *condition = parse_embedded_json(condition).into_owned();
        let name = condition
            .get_or_null("colValue")
            .as_str()
            .and_then(|operand| operand.strip_prefix('@'));
        if let Some(name) = name.filter(|name| mapped.contains(&singular(name))) {
            let pointer_operand = format!("@{}", json::build_pointer(&[name]));
            json::set_value(condition, &["colValue"], pointer_operand);
        }
    }
}
