//! Checks a schema's size limits, references and gateway keywords in one traversal.

use super::graph::{
    COMPOSITION_KEYWORDS, REFERENCE_KEYWORDS, SchemaGraph, SubschemaLayout, get_subschema_layout,
};
use super::keywords::{HEADER_KEYWORD, find_intended_mask_keyword, is_masked};
use super::limits::SchemaLimits;
use crate::problem::DiagnosticPath;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;
use serde_json::Value;

/// The gateway keywords that a schema uses.
#[derive(Default)]
pub(super) struct SchemaFeatures {
    pub has_masks: bool,
    pub has_header_parameters: bool,
}

/// Checks the schema `root`. Returns `None` if errors were reported.
pub(super) fn check_structure(
    root: &Value,
    limits: &SchemaLimits,
    path: &DiagnosticPath,
) -> Option<SchemaFeatures> {
    let initial_error_count = path.error_count();
    let mut checker = Checker {
        graph: SchemaGraph { root },
        limits,
        subschema_count: 0,
        visit_counts: BTreeMap::new(),
        reference_targets: Vec::new(),
        features: SchemaFeatures::default(),
    };
    checker.visit_schema(root, 1, false, path);
    if checker.subschema_count > limits.max_subschemas {
        let quantity = format_args!("{} subschemas", checker.subschema_count);
        report_limit("maxSubschemas", limits.max_subschemas, quantity, path);
    }
    // A reference may point below an unknown keyword, which the traversal does not enter.
    checker.graph.visit_reachable(&checker.reference_targets, |schema| {
        checker.features.has_masks |= is_masked(schema);
    });
    (path.error_count() == initial_error_count).then_some(checker.features)
}

/// Reports that the schema has `quantity`, which exceeds `limit`, the value of `setting`.
pub(super) fn report_limit(
    setting: &str,
    limit: usize,
    quantity: fmt::Arguments,
    path: &DiagnosticPath,
) {
    path.report_error(
        format_args!("the schema has {quantity}, which exceeds {setting} ({limit})"),
        format_args!("simplify it, or raise mcp-router.schema.{setting}"),
    );
}

struct Checker<'a> {
    graph: SchemaGraph<'a>,
    limits: &'a SchemaLimits,
    subschema_count: usize,
    /// Memoizes [`Checker::count_visits`]. `None` marks a subschema whose count is in progress.
    visit_counts: BTreeMap<*const Value, Option<usize>>,
    reference_targets: Vec<&'a Value>,
    features: SchemaFeatures,
}

impl<'a> Checker<'a> {
    /// `has_nested_id` is true below a non-root `$id`, which changes the base URI of references.
    fn visit_schema(
        &mut self,
        schema: &'a Value,
        depth: usize,
        mut has_nested_id: bool,
        path: &DiagnosticPath,
    ) {
        let Some(keywords) = schema.as_object() else { return };
        self.subschema_count += 1;
        if depth > self.limits.max_depth {
            let quantity = format_args!("a subschema at depth {depth}");
            report_limit("maxDepth", self.limits.max_depth, quantity, path);
            return;
        }
        let id = keywords.get("$id").and_then(Value::as_str);
        has_nested_id |= depth > 1 && id.is_some_and(|id| !id.starts_with('#'));
        let mut applies_other_schemas = false;
        for (keyword, value) in keywords {
            let path = path.join_key(keyword);
            if REFERENCE_KEYWORDS.contains(&keyword.as_str()) {
                applies_other_schemas = true;
                self.check_reference(value, has_nested_id, &path);
            } else if COMPOSITION_KEYWORDS.contains(&keyword.as_str()) {
                applies_other_schemas = true;
                self.check_branch_count(keyword, value, &path);
            } else {
                self.check_gateway_keyword(keyword, value, &path);
            }
            match (get_subschema_layout(keyword), value) {
                (None, _) => {}
                (Some(SubschemaLayout::Map), Value::Object(subschemas)) => {
                    for (name, subschema) in subschemas {
                        self.visit_schema(
                            subschema,
                            depth + 1,
                            has_nested_id,
                            &path.join_key(name),
                        );
                    }
                }
                (Some(_), Value::Array(subschemas)) => {
                    for (index, subschema) in subschemas.iter().enumerate() {
                        self.visit_schema(
                            subschema,
                            depth + 1,
                            has_nested_id,
                            &path.join_index(index),
                        );
                    }
                }
                (Some(_), subschema) => {
                    self.visit_schema(subschema, depth + 1, has_nested_id, &path)
                }
            }
        }
        if applies_other_schemas {
            self.check_visit_count(schema, path);
        }
    }

    fn check_reference(&mut self, value: &Value, has_nested_id: bool, path: &DiagnosticPath) {
        let reference = value.as_str().unwrap_or_default();
        if has_nested_id {
            path.report_error(
                "a `$ref` is inside a subschema that has a nested `$id`",
                "remove that `$id`",
            );
        } else if let Some(target) = self.graph.resolve_reference(reference) {
            self.reference_targets.push(target);
        } else if reference.starts_with('#') {
            path.report_error(
                format_args!("`$ref` {reference} does not resolve"),
                "add it to `$defs`",
            );
        } else {
            path.report_error(
                format_args!("`$ref` {reference} is external"),
                "copy that schema into `$defs`",
            );
        }
    }

    fn check_branch_count(&self, keyword: &str, value: &Value, path: &DiagnosticPath) {
        let limit = self.limits.max_composition_branches;
        let count = value.as_array().map_or(0, Vec::len);
        if count > limit {
            let quantity = format_args!("{count} branches in one `{keyword}`");
            report_limit("maxCompositionBranches", limit, quantity, path);
        }
    }

    fn check_gateway_keyword(&mut self, keyword: &str, value: &Value, path: &DiagnosticPath) {
        match keyword {
            "x-mask" | "x-sensitive" if !value.is_boolean() => {
                path.report_error(
                    format_args!("`{keyword}` is not a boolean"),
                    "write true or false",
                );
            }
            "x-mask-pattern" if !value.is_string() => {
                path.report_error("`x-mask-pattern` is not a string", "write a regex");
            }
            "x-mask" | "x-sensitive" | "x-mask-pattern" => self.features.has_masks = true,
            "x-tokenize" => path.report_error(
                "`x-tokenize` is not supported, so the value would be sent unmasked",
                "use `x-mask`",
            ),
            HEADER_KEYWORD => self.features.has_header_parameters = true,
            _ if let Some(intended) = find_intended_mask_keyword(keyword) => path.report_error(
                format_args!("`{keyword}` is not a mask keyword, so the value would not be masked"),
                format_args!("write `{intended}`, or remove it"),
            ),
            _ => {}
        }
    }

    fn check_visit_count(&mut self, schema: &'a Value, path: &DiagnosticPath) {
        let limit = self.limits.max_schema_graph_visits;
        match self.count_visits(schema, 0) {
            None => path.report_error("`$ref` forms a cycle that enters no property or item", "break the cycle"),
            Some(count) if count <= limit => {}
            Some(usize::MAX) => path.report_error(
                format_args!(
                    "a chain of references and composition is longer than maxDepth ({}), or exceeds \
                     maxSchemaGraphVisits ({limit})",
                    self.limits.max_depth
                ),
                "simplify the schema, or raise that limit in mcp-router.schema",
            ),
            Some(count) => {
                let quantity = format_args!("{count} subschemas that apply to one value");
                report_limit("maxSchemaGraphVisits", limit, quantity, path);
            }
        }
    }

    /// Returns the number of subschemas that a validator visits to apply `schema` to one value, or
    /// `None` for a cycle. The count is `usize::MAX` if it overflows or `depth` exceeds `maxDepth`.
    fn count_visits(&mut self, schema: &'a Value, depth: usize) -> Option<usize> {
        if depth > self.limits.max_depth {
            return Some(usize::MAX);
        }
        if let Some(count) = self.visit_counts.get(&core::ptr::from_ref(schema)) {
            return *count;
        }
        self.visit_counts.insert(schema, None);
        let mut count = 1_usize;
        for subschema in self.graph.collect_in_place_subschemas(schema) {
            count = count.saturating_add(self.count_visits(subschema, depth + 1)?);
        }
        self.visit_counts.insert(schema, Some(count));
        Some(count)
    }
}
