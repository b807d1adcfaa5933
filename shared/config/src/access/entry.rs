//! One entry of `endpointRules`.

use super::claims::{ClaimResolver, Dimension};
use super::columns::ColumnGrant;
use super::grants::{ClaimGrant, mark_independent_grants, read_grants};
use super::permission::{check_filter_blocks, check_requirements};
use super::registry::RuleRegistry;
use super::rows::RowGrant;
use super::rules::{Phase, Rule};
use super::settings::{AccessSpec, Logic};
use super::tokens::parse_tokens;
use crate::sections::get_non_null;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;
use toolgate_validate::{DiagnosticPath, read_settings};

/// The policy of one endpoint.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct EntrySpec {
    /// Rules that decide who may call: ids, or `{expression: ...}`.
    #[serde(rename = "req-acc")]
    pub access_rules: Value,
    /// Whether `any` or `all` of `req-acc` must pass. Overrides `access-control.accessRuleLogic`.
    /// With two or more rules, one of the two settings is required.
    pub access_rule_logic: Option<Logic>,
    /// Rules that filter the result: ids, or `{expression: ...}`.
    #[serde(rename = "res-fil")]
    pub filter_rules: Value,
    /// Data for rules. The built-in ones read `roles`, `row` and `col`.
    pub permission: BTreeMap<String, Value>,
    /// Claims that a caller needs to see or call the tool.
    pub visibility: Option<BTreeMap<String, Value>>,
    /// Also covers tools whose path is below this one or matches its placeholders.
    pub inherit: bool,
    /// `any` returns the union of what each of a caller's roles may see. Defaults to `all`, which
    /// returns the intersection.
    pub combine: Option<Logic>,
    /// How to interpret a result that is an object.
    pub payload_shape: Option<PayloadShape>,
    /// A JSON pointer to the rows.
    pub rows_at: Option<String>,
    /// Keys outside the rows to keep. Requires `rowsAt`.
    pub keep_envelope: Vec<String>,
}

/// How to interpret a result that is an object.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PayloadShape {
    /// The object is one row, even if it has `items` or contains an array of objects.
    Object,
}

/// Where the rows of a result are.
#[derive(Debug, Default, PartialEq)]
pub enum RowLocation {
    /// An array's elements, the elements of a sole `items` key, or else the one object. An object
    /// that could be a page of rows is withheld.
    #[default]
    Inferred,
    /// `payloadShape: object`: an array's elements, or else the one object.
    SingleObject,
    /// `rowsAt`: the value at a JSON pointer.
    Envelope {
        /// The decoded segments of the pointer.
        path: Vec<String>,
        /// `keepEnvelope`: the keys outside the rows that are returned.
        kept_keys: Vec<String>,
    },
}

/// One key of a `visibility` block.
#[derive(Debug)]
pub struct ClaimRequirement {
    /// The claims to read.
    pub dimension: Dimension,
    /// The caller must have at least one of these values.
    pub accepted_values: Vec<String>,
}

/// A validated entry of `endpointRules`.
#[derive(Debug, Default)]
pub struct EndpointRules {
    /// The entry's key, such as `/orders@get`.
    pub key: String,
    /// Indexes in [`Access::rules`](super::Access::rules) of the `req-acc` rules that authorize.
    pub access_rule_indexes: Vec<usize>,
    /// How the results of the `req-acc` rules combine.
    pub access_logic: Logic,
    /// Indexes in [`Access::rules`](super::Access::rules) of the `res-fil` rules.
    pub filter_rule_indexes: Vec<usize>,
    /// The `permission` block as configured, for CEL.
    pub permission: serde_json::Map<String, Value>,
    /// The keys of `permission`, such as `roles`, that restrict callers only if an expression
    /// reads them. The policy filter parses CEL, and reports those that none reads.
    pub unenforced_keys: Vec<String>,
    /// `permission.roles`.
    pub roles: Vec<String>,
    /// The `visibility` block. A caller must meet every requirement.
    pub visibility: Option<Vec<ClaimRequirement>>,
    /// `permission.row`.
    pub row_grants: Option<Vec<ClaimGrant<RowGrant>>>,
    /// `permission.col`.
    pub column_grants: Option<Vec<ClaimGrant<ColumnGrant>>>,
    /// How the grants that one caller matches combine.
    pub combine: Logic,
    /// Where the rows of a result are.
    pub row_location: RowLocation,
    /// Whether the entry also covers tools below its path, or matching its placeholders.
    pub inherit: bool,
}

fn parse_owned_tokens(value: &Value) -> Vec<String> {
    parse_tokens(value).into_iter().map(Cow::into_owned).collect()
}

impl EndpointRules {
    /// An invalid entry keeps its key, so that its tools report no follow-up errors.
    pub(super) fn read(
        key: &str,
        raw_entry: &Value,
        registry: &mut RuleRegistry,
        settings: &AccessSpec,
        at: &DiagnosticPath,
    ) -> EndpointRules {
        let Some(spec) = read_settings::<EntrySpec>(raw_entry, at) else {
            return EndpointRules { key: key.into(), ..EndpointRules::default() };
        };
        let error_count = at.error_count();
        let unresolved_count = registry.unresolved_count;
        let mut access =
            registry.read_list(&spec.access_rules, Phase::Access, &at.join_key("req-acc"));
        access.retain(|index| registry.get(*index).is_some_and(|rule| rule.authorizes));
        let filters =
            registry.read_list(&spec.filter_rules, Phase::Filter, &at.join_key("res-fil"));
        let are_rules_valid =
            at.error_count() == error_count && registry.unresolved_count == unresolved_count;

        let access_logic = spec.access_rule_logic.or(settings.access_rule_logic);
        if access_logic.is_none() && access.len() > 1 {
            at.join_key("req-acc").report_error(
                format_args!("`req-acc` has {} rules, and no `accessRuleLogic`", access.len()),
                "add `accessRuleLogic: all` if every rule must pass, or `accessRuleLogic: any` if one is enough, to this entry or to `access-control`",
            );
        }
        let resolver = ClaimResolver::new(settings);
        let mut rules = EndpointRules {
            key: key.into(),
            access_rule_indexes: access,
            access_logic: access_logic.unwrap_or_default(),
            filter_rule_indexes: filters,
            row_location: RowLocation::read(&spec, at),
            visibility: spec.visibility.map(|block| read_visibility(&block, &resolver)),
            combine: spec.combine.unwrap_or_default(),
            inherit: spec.inherit,
            permission: spec.permission.into_iter().collect(),
            ..EndpointRules::default()
        };
        let at = at.join_key("permission");
        rules.read_permission(&resolver, &at);
        rules.pair_grants(settings.default_include, &at);
        if are_rules_valid {
            let indexes = rules.access_rule_indexes.iter().chain(&rules.filter_rule_indexes);
            let listed_rules: Vec<&Rule> = indexes.filter_map(|it| registry.get(*it)).collect();
            check_filter_blocks(&rules.permission, &listed_rules, &at);
            rules.unenforced_keys = check_requirements(&rules.permission, &listed_rules, &at);
        }
        rules
    }

    fn read_permission(&mut self, resolver: &ClaimResolver, at: &DiagnosticPath) {
        let permission = Value::Object(self.permission.clone());
        if let Some(roles) = get_non_null(&permission, "roles") {
            self.roles = parse_owned_tokens(roles);
        }
        if get_non_null(&permission, "row").is_some() {
            let read_grant =
                |grant: &Value, at: &DiagnosticPath| RowGrant::read(grant, resolver, at);
            self.row_grants = Some(read_grants(&permission, "row", resolver, at, read_grant));
        }
        if get_non_null(&permission, "col").is_some() {
            self.column_grants =
                Some(read_grants(&permission, "col", resolver, at, ColumnGrant::read));
        }
    }

    /// Decides which row grants combine with which column grants.
    fn pair_grants(&mut self, default_include: bool, at: &DiagnosticPath) {
        let (Some(row_grants), Some(column_grants)) =
            (&mut self.row_grants, &mut self.column_grants)
        else {
            return;
        };
        mark_independent_grants(row_grants, column_grants, default_include);
        mark_independent_grants(column_grants, row_grants, default_include);
        for row_grant in row_grants.iter() {
            // Under `combine: all`, a list of tests still narrows the caller's other grants.
            let only_adds_rows =
                self.combine == Logic::Any || matches!(row_grant.grant, RowGrant::All);
            let is_paired = column_grants.iter().any(|other| row_grant.combines_with(other));
            if only_adds_rows && !is_paired && !column_grants.is_empty() {
                let value = &row_grant.value;
                at.join_key("col").report_notice(
                    format_args!("`{value}` is in `row` but not in `col`, so it grants no cell"),
                    format_args!("add `{value}` to `col`, with the columns that it may see"),
                );
            }
        }
    }
}

fn read_visibility(
    block: &BTreeMap<String, Value>,
    resolver: &ClaimResolver,
) -> Vec<ClaimRequirement> {
    let requirements = block.iter().map(|(name, values)| ClaimRequirement {
        dimension: resolver.resolve_dimension(name),
        accepted_values: parse_owned_tokens(values),
    });
    requirements.collect()
}

impl RowLocation {
    fn read(spec: &EntrySpec, at: &DiagnosticPath) -> RowLocation {
        match (&spec.rows_at, &spec.payload_shape) {
            (Some(pointer), None) if pointer.starts_with('/') => {
                let segments = pointer.split('/').skip(1);
                return RowLocation::Envelope {
                    path: segments.map(|it| it.replace("~1", "/").replace("~0", "~")).collect(),
                    kept_keys: spec.keep_envelope.clone(),
                };
            }
            (Some(_), None) => at
                .join_key("rowsAt")
                .report_error("`rowsAt` is not a JSON pointer", "write it like /data"),
            (Some(_), Some(_)) => {
                at.report_error("`rowsAt` and `payloadShape` contradict each other", "keep one")
            }
            (None, _) if !spec.keep_envelope.is_empty() => {
                at.join_key("keepEnvelope").report_error("`keepEnvelope` needs `rowsAt`", "add it")
            }
            (None, Some(PayloadShape::Object)) => return RowLocation::SingleObject,
            (None, None) => {}
        }
        RowLocation::Inferred
    }
}
