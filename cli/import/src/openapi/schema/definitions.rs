//! Adds to a schema the definitions that it references, either inline or under `$defs`.

use super::Translator;
use super::keywords::{SubschemaKind, get_subschema_kind, is_annotation};
use crate::json::{self, JsonExt, Object};
use crate::names;
use crate::openapi::document::ConversionError;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;
use toolgate_validate::schema::SchemaLimits;

/// The maximum depth at which a definition with a single reference is inlined.
const MAX_INLINE_DEPTH: usize = 8;

/// A translated schema, with its references and its size.
pub struct Definition {
    schema: Value,
    references: Vec<String>,
    subschema_count: usize,
    byte_count: usize,
    has_masks: bool,
    warnings: Vec<String>,
}

impl Definition {
    fn new(mut schema: Value, warnings: Vec<String>) -> Definition {
        let mut references = Vec::new();
        let mut subschema_count = 0;
        let mut has_masks = false;
        visit_schemas(&mut schema, &mut |subschema| {
            subschema_count += 1;
            has_masks |= subschema.keys().any(|keyword| keyword.starts_with("x-"));
            if let Some(reference) = subschema.get_text("$ref") {
                references.push(reference.into());
            }
        });
        Definition {
            byte_count: schema.to_string().len(),
            schema,
            references,
            subschema_count,
            has_masks,
            warnings,
        }
    }
}

impl Translator<'_> {
    /// Returns `root` with the definitions that it references. They are added breadth first until
    /// the gateway's schema limits are reached. A reference to any further definition accepts every
    /// value.
    pub fn link_definitions(&mut self, root: Value) -> Result<Value, ConversionError> {
        let root = Definition::new(root, Vec::new());
        let limits = SchemaLimits::default();
        let mut subschema_count = root.subschema_count;
        let mut byte_count = root.byte_count;
        let mut pending: VecDeque<String> = root.references.iter().cloned().collect();
        let mut seen = HashSet::new();
        let mut omitted_count = 0;
        let mut linker = Linker::default();
        linker.count_references(&root);
        while let Some(reference) = pending.pop_front() {
            if !seen.insert(reference.clone()) {
                continue;
            }
            let definition = self.get_definition(&reference)?;
            pending.extend(definition.references.iter().cloned());
            subschema_count += definition.subschema_count;
            byte_count += definition.byte_count;
            if subschema_count <= limits.max_subschemas
                && byte_count <= limits.max_schema_bytes * 9 / 10
            {
                self.warnings.extend(definition.warnings.iter().cloned());
                linker.count_references(&definition);
                linker.included.insert(reference, definition);
            } else if definition.has_masks {
                return Err(ConversionError::MaskInTruncatedSchema);
            } else {
                omitted_count += 1;
            }
        }
        if omitted_count > 0 {
            self.add_warning(format!("its schema is too large: the {omitted_count} most deeply nested definitions are left to the API to check"));
        }
        linker.is_truncated = omitted_count > 0;
        Ok(linker.link_root(root.schema))
    }

    /// Returns the translated target of `reference`, from the cache if possible.
    fn get_definition(&mut self, reference: &str) -> Result<Rc<Definition>, ConversionError> {
        if let Some(cached) = self.definitions.get(reference) {
            return cached.clone();
        }
        let outer_warnings = std::mem::take(&mut self.warnings);
        let schema = self
            .document
            .resolve_reference(reference)
            .and_then(|target| self.translate_schema(&self.flatten_schema(target)?));
        let warnings = std::mem::replace(&mut self.warnings, outer_warnings).into_iter().collect();
        let definition = schema.map(|schema| Rc::new(Definition::new(schema, warnings)));
        self.definitions.insert(reference.into(), definition.clone());
        definition
    }
}

/// Rewrites references into the document as inline schemas or as references into `$defs`.
#[derive(Default)]
struct Linker {
    /// The definitions that fit within the limits, by reference.
    included: HashMap<String, Rc<Definition>>,
    reference_counts: HashMap<String, usize>,
    /// Whether any definition was omitted.
    is_truncated: bool,
    /// The name in `$defs` of each reference.
    names: HashMap<String, String>,
    /// The definitions that have a name in `$defs` but are not linked yet.
    unlinked: VecDeque<(String, Rc<Definition>)>,
    /// The contents of `$defs`.
    linked: Object,
}

impl Linker {
    fn count_references(&mut self, definition: &Definition) {
        for reference in &definition.references {
            *self.reference_counts.entry(reference.clone()).or_default() += 1;
        }
    }

    fn link_root(mut self, mut root: Value) -> Value {
        self.link_schema(&mut root, 0);
        while let Some((name, definition)) = self.unlinked.pop_front() {
            let mut schema = definition.schema.clone();
            self.link_schema(&mut schema, 0);
            self.linked.insert(name, schema);
        }
        if !self.linked.is_empty() {
            self.linked.sort_keys();
            json::set_value(&mut root, &["$defs"], self.linked);
        }
        root
    }

    fn link_schema(&mut self, schema: &mut Value, depth: usize) {
        let Value::Object(keywords) = schema else { return };
        if let Some(Value::String(reference)) = keywords.shift_remove("$ref")
            && let Some(definition) = self.included.get(&reference).cloned()
        {
            let has_only_annotations = keywords.keys().all(|keyword| is_annotation(keyword));
            if has_only_annotations
                && depth <= MAX_INLINE_DEPTH
                && self.reference_counts.get(&reference) == Some(&1)
            {
                let mut inlined = definition.schema.as_object().cloned().unwrap_or_default();
                inlined.append(keywords);
                *keywords = inlined;
                return self.link_schema(schema, depth + 1);
            }
            let name = self.assign_name(reference, definition);
            keywords.shift_insert(0, "$ref".into(), json!(format!("#/$defs/{name}")));
        }
        // An omitted definition matches every value, so more than one `oneOf` branch could match.
        if self.is_truncated
            && let Some(branches) = keywords.shift_remove("oneOf")
        {
            keywords.entry("anyOf").or_insert(branches);
        }
        for child in iter_subschemas(keywords) {
            self.link_schema(child, depth + 1);
        }
    }

    /// Returns the unique name of `reference` in `$defs`, and queues its definition on first use.
    fn assign_name(&mut self, reference: String, definition: Rc<Definition>) -> String {
        if let Some(name) = self.names.get(&reference) {
            return name.clone();
        }
        let last_segment =
            reference.rsplit('/').next().and_then(|last_segment| last_segment.rsplit("~1").next());
        let preferred = Some(names::sanitize_name(last_segment.unwrap_or_default()))
            .filter(|name| !name.is_empty())
            .unwrap_or("Definition".into());
        let mut candidates = [preferred.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{preferred}_{number}")));
        let name = candidates.find(|name| !self.linked.contains_key(name)).unwrap_or_default();
        self.linked.insert(name.clone(), Value::Null);
        self.names.insert(reference, name.clone());
        self.unlinked.push_back((name.clone(), definition));
        name
    }
}

fn iter_subschemas(schema: &mut Object) -> impl Iterator<Item = &mut Value> {
    schema.iter_mut().flat_map(|(keyword, value)| match get_subschema_kind(keyword) {
        None => Vec::new(),
        Some(SubschemaKind::Single) => vec![value],
        Some(SubschemaKind::List | SubschemaKind::Map) => json::children_mut(value),
    })
}

fn visit_schemas(schema: &mut Value, visit: &mut impl FnMut(&Object)) {
    if let Value::Object(keywords) = schema {
        visit(keywords);
        for child in iter_subschemas(keywords) {
            visit_schemas(child, visit);
        }
    }
}
