//! The regexes of the `patternProperties` keyword.

use crate::pattern::SchemaRegex;
use jsonschema::json::{Array, JsonTextNode, Node, Object};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use toolgate_budget::{RegexCost, consume_fuel};
use toolgate_validate::schema::SchemaGraph;

/// Matching a key of up to this length is cheap for any regex, so it consumes no fuel.
const MAX_UNMETERED_KEY_BYTES: usize = 256;

/// Returns the source of every `patternProperties` regex that is reachable from `schema`.
fn collect_sources(schema: &Value) -> BTreeSet<&String> {
    let mut sources = BTreeSet::new();
    SchemaGraph { root: schema }.visit_reachable(&[schema], |subschema| {
        if let Some(Value::Object(patterns)) = subschema.get("patternProperties") {
            sources.extend(patterns.keys());
        }
    });
    sources
}

/// The compiled `patternProperties` regexes of one schema, for code that traverses the schema itself
/// and must match keys exactly as the validator does.
pub struct PatternProperties {
    regexes_by_source: BTreeMap<String, SchemaRegex>,
}

impl PatternProperties {
    /// Compiles the regexes in `schema`. Invalid ones are skipped, because the validator reports
    /// those that it needs.
    pub fn compile(schema: &Value) -> PatternProperties {
        let regexes_by_source = collect_sources(schema)
            .into_iter()
            .filter_map(|source| Some((source.clone(), SchemaRegex::compile(source).ok()?)))
            .collect();
        PatternProperties { regexes_by_source }
    }

    /// Returns true if the schema has the regex `source` and it matches `key`.
    pub fn is_match(&self, source: &str, key: &str) -> bool {
        self.regexes_by_source.get(source).is_some_and(|regex| regex.is_match(key))
    }
}

/// The costs of a schema's `patternProperties` regexes. The engine runs these regexes without a
/// hook for metering, so their fuel is charged before validation starts.
pub(crate) struct PatternPropertyCosts {
    costs: Vec<RegexCost>,
}

impl PatternPropertyCosts {
    /// Estimates the costs and charges for compilation. Returns `None` if that exhausts the fuel.
    pub fn estimate(schema: &Value) -> Option<PatternPropertyCosts> {
        let costs: Vec<RegexCost> = collect_sources(schema)
            .into_iter()
            .filter_map(|source| {
                RegexCost::from_source(&jsonschema_regex::to_rust_regex(source).ok()?)
            })
            .collect();
        let has_fuel = costs.iter().all(|cost| consume_fuel(cost.compile_steps()));
        has_fuel.then_some(PatternPropertyCosts { costs })
    }

    /// Charges for matching every regex against every long key in `node` and its descendants.
    /// Returns false if that exhausts the fuel.
    pub fn charge_key_matching(&self, node: JsonTextNode) -> bool {
        if self.costs.is_empty() {
            return true;
        }
        if let Some(array) = node.as_array() {
            return array.elements().all(|element| self.charge_key_matching(element));
        }
        let Some(object) = node.as_object() else { return true };
        object
            .members()
            .all(|(key, value)| self.charge_key(&key) && self.charge_key_matching(value))
    }

    fn charge_key(&self, key: &str) -> bool {
        key.len() <= MAX_UNMETERED_KEY_BYTES
            || self.costs.iter().all(|cost| consume_fuel(cost.estimate_search_steps(key.len())))
    }
}
