//! Selects the texts of a tool or skill that are indexed, and their weights.

use crate::bm25::Field;
use serde_json::Value;
use std::collections::BTreeSet;
use toolgate_config::search::Skill;
use toolgate_validate::Tool;
use toolgate_validate::schema::SchemaGraph;

const NAME_WEIGHT: f32 = 2.0;
const DESCRIPTION_WEIGHT: f32 = 1.0;
const ARGUMENT_NAME_WEIGHT: f32 = 0.5;
const ARGUMENT_DESCRIPTION_WEIGHT: f32 = 0.25;
/// If a property sets this keyword to true, its nested properties are indexed too.
const SEARCHABLE_KEYWORD: &str = "x-searchable";

/// Returns the indexed texts of `tool`, whose parsed input schema is `input_schema`.
pub fn collect_tool_fields<'a>(tool: &'a Tool, input_schema: &'a Value) -> Vec<Field<'a>> {
    let routing = &tool.metadata.routing;
    let descriptions = [
        tool.title.as_deref(),
        tool.mcp_binding().map(|binding| &*binding.name).filter(|name| *name != tool.name),
        Some(&tool.description),
        routing.semantic_description.as_deref(),
    ];
    let keywords = routing.semantic_keywords.iter().map(String::as_str);
    let mut fields = vec![Field { weight: NAME_WEIGHT, text: &tool.name }];
    for text in descriptions.into_iter().flatten().chain(keywords).chain(iter_labels(tool)) {
        fields.push(Field { weight: DESCRIPTION_WEIGHT, text });
    }
    add_argument_fields(input_schema, &mut fields);
    fields
}

/// Returns the indexed texts of `skill`.
pub fn collect_skill_fields(skill: &Skill) -> Vec<Field<'_>> {
    [&skill.name, &skill.description, &skill.instructions]
        .into_iter()
        .chain(&skill.tags.0)
        .chain(&skill.categories.0)
        .map(|text| Field { weight: DESCRIPTION_WEIGHT, text })
        .collect()
}

/// Returns the values of the tool's categorical metadata, such as its domain and cost tier.
pub fn iter_labels(tool: &Tool) -> impl Iterator<Item = &str> {
    let metadata = &tool.metadata;
    let labels = [
        metadata.routing.domain.as_deref(),
        metadata.routing.semantic_namespace.as_deref(),
        tool.safety.tier.map(|tier| tier.as_str()),
        metadata.routing.source_protocol.map(|protocol| protocol.as_str()),
        metadata.lifecycle.status.map(|status| status.as_str()),
        metadata.runtime.cost_tier.as_deref(),
    ];
    labels.into_iter().flatten()
}

fn add_argument_fields<'a>(root: &'a Value, fields: &mut Vec<Field<'a>>) {
    let graph = SchemaGraph { root };
    let mut pending = vec![root];
    // A schema may be recursive.
    let mut visited = BTreeSet::new();
    while let Some(schema) = pending.pop() {
        for subschema in graph.collect_applicable([schema].into_iter().chain(schema.get("items"))) {
            if !visited.insert(std::ptr::from_ref(subschema)) {
                continue;
            }
            let Some(Value::Object(properties)) = subschema.get("properties") else { continue };
            for (name, property) in properties {
                fields.push(Field { weight: ARGUMENT_NAME_WEIGHT, text: name });
                if let Some(Value::String(text)) = property.get("description") {
                    fields.push(Field { weight: ARGUMENT_DESCRIPTION_WEIGHT, text });
                }
                if property.get(SEARCHABLE_KEYWORD) == Some(&Value::Bool(true)) {
                    pending.push(property);
                }
            }
        }
    }
}
