//! Translates the schemas of every OpenAPI version to JSON Schema 2020-12.

mod definitions;
mod keywords;
mod merge;

pub use keywords::is_annotation;

use super::document::{ConversionError, Document, Version};
use super::masks::{self, is_mask};
use crate::json::{JsonExt, Object};
use crate::validation::{self, CompileCheck};
use definitions::Definition;
use keywords::SubschemaKind;
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// Whether a schema describes a request or a response.
#[derive(Clone, Copy)]
pub enum Direction {
    Request,
    Response,
}

/// Translates the schemas of one document. Call [`translate_schema`](Self::translate_schema) on
/// each part of a tool's schema, then [`link_definitions`](Self::link_definitions) on the assembled
/// root.
pub struct Translator<'a> {
    document: Document<'a>,
    /// `readOnly` or `writeOnly`: the keyword that excludes a property in this direction.
    exclusion_keyword: &'static str,
    /// A cache of translated definitions, by `$ref` value.
    definitions: HashMap<String, Result<Rc<Definition>, ConversionError>>,
    compile_check: CompileCheck,
    /// Whether the gateway can compile each regex that has been seen.
    pattern_cache: HashMap<String, bool>,
    warnings: BTreeSet<String>,
}

impl<'a> Translator<'a> {
    /// Creates a translator for the request or response schemas of `document`.
    pub fn new(document: Document<'a>, direction: Direction, compile_check: CompileCheck) -> Self {
        let exclusion_keyword = match direction {
            Direction::Request => "readOnly",
            Direction::Response => "writeOnly",
        };
        Translator {
            document,
            exclusion_keyword,
            definitions: HashMap::new(),
            compile_check,
            pattern_cache: HashMap::new(),
            warnings: BTreeSet::new(),
        }
    }

    /// Records a warning about the current tool. Duplicates are ignored.
    pub fn add_warning(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    /// Returns and clears the recorded warnings.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings).into_iter().collect()
    }

    /// Returns an untranslated schema with its `$ref` and `allOf` merged into it.
    pub fn flatten_schema(&self, schema: &Value) -> Result<Value, ConversionError> {
        merge::flatten_schema(self.document, schema)
    }

    /// Fails if `omitted`, a schema that will not be imported, contains or references a mask.
    pub fn require_no_masks(&self, omitted: &Value) -> Result<(), ConversionError> {
        masks::require_no_masks(self.document, omitted)
    }

    /// Translates a schema. Each `$ref` in the result still points into the document.
    pub fn translate_schema(&mut self, schema: &Value) -> Result<Value, ConversionError> {
        self.translate_excluding(schema, &[])
    }

    /// `excluded` names the properties that other members of an enclosing `allOf` exclude.
    fn translate_excluding(
        &mut self,
        schema: &Value,
        excluded: &[String],
    ) -> Result<Value, ConversionError> {
        let Some(source) = schema.as_object() else {
            return Ok(if schema == false { json!({"not": {}}) } else { json!({}) });
        };
        let mut excluded = excluded.to_vec();
        excluded.extend(self.find_excluded_properties(schema)?);
        // Before 3.1, the siblings of a `$ref` are ignored. Annotations and masks are kept anyway.
        let ignores_siblings = source.contains_key("$ref") && self.document.version != Version::V31;
        let mut output = Object::new();
        for (keyword, value) in source {
            if ignores_siblings && keyword != "$ref" && !is_annotation(keyword) && !is_mask(keyword)
            {
                continue;
            }
            let (keyword, value) = match (keywords::get_subschema_kind(keyword), value) {
                (None, Value::String(pattern))
                    if keyword == "pattern" && !self.is_usable_pattern(pattern) =>
                {
                    continue;
                }
                (None, _) => {
                    if let Some((keyword, value)) =
                        keywords::translate_keyword(keyword, value, source, &mut self.warnings)
                    {
                        output.insert(keyword, value);
                    }
                    continue;
                }
                (Some(SubschemaKind::Single), Value::Bool(_)) => (keyword.as_str(), value.clone()),
                (Some(SubschemaKind::Single), Value::Object(_)) => {
                    (keyword.as_str(), self.translate_schema(value)?)
                }
                (Some(SubschemaKind::Map), Value::Object(subschemas)) => {
                    (keyword.as_str(), self.translate_schema_map(keyword, subschemas, &excluded)?)
                }
                (Some(kind), Value::Array(subschemas))
                    if !subschemas.is_empty()
                        && (kind == SubschemaKind::List || keyword == "items") =>
                {
                    let inherited_exclusions =
                        if keyword.ends_with("Of") { excluded.as_slice() } else { &[] };
                    let subschemas = subschemas
                        .iter()
                        .map(|member| self.translate_excluding(member, inherited_exclusions));
                    (translate_list_keyword(keyword, source), subschemas.collect::<Result<_, _>>()?)
                }
                _ => continue,
            };
            output.insert(keyword.into(), value);
        }
        let required = keywords::list_required(source, &excluded);
        if !required.is_empty() && !ignores_siblings {
            output.insert("required".into(), required.into());
        }
        let mut output = unwrap_single_all_of(output);
        // Put `type` and `description` first, for readability.
        for keyword in ["description", "type"] {
            if let Some(value) = output.shift_remove(keyword) {
                output.shift_insert(0, keyword.into(), value);
            }
        }
        Ok(if source.is_true("nullable") || source.is_true("x-nullable") {
            keywords::make_nullable(output)
        } else {
            output.into()
        })
    }

    /// Translates the value of `properties`, `patternProperties` or `dependentSchemas`.
    fn translate_schema_map(
        &mut self,
        keyword: &str,
        subschemas: &Object,
        excluded: &[String],
    ) -> Result<Value, ConversionError> {
        let mut output = Object::new();
        for (name, schema) in subschemas {
            let is_kept = match keyword {
                "properties" => !excluded.contains(name),
                "patternProperties" => self.is_usable_pattern(name),
                _ => true,
            };
            if is_kept {
                output.insert(name.clone(), self.translate_schema(schema)?);
            } else if keyword == "patternProperties" {
                self.require_no_masks(schema)?;
            }
        }
        Ok(output.into())
    }

    /// Returns true if the gateway's regex engine compiles `pattern`, and otherwise adds a warning.
    /// Documents use many regex dialects.
    fn is_usable_pattern(&mut self, pattern: &str) -> bool {
        let is_usable = *self.pattern_cache.entry(pattern.into()).or_insert_with(|| {
            let schema = json!({"type": "object", "pattern": pattern});
            let tool =
                json!({"name": "probe", "serviceId": "probe", "path": "/", "inputSchema": schema});
            validation::find_tool_errors(&[tool], self.compile_check).is_empty()
        });
        if !is_usable {
            self.add_warning(format!(
                "pattern `{pattern}` cannot be checked by the gateway, and is left to the API"
            ));
        }
        is_usable
    }

    /// Returns the properties of `schema` and its `allOf` members that this direction excludes.
    fn find_excluded_properties(&self, schema: &Value) -> Result<Vec<String>, ConversionError> {
        let mut names = Vec::new();
        if ["properties", "allOf", "required"].iter().all(|keyword| schema.get(keyword).is_none()) {
            return Ok(names);
        }
        for member in merge::collect_members(self.document, schema)? {
            for (name, property) in member.iter_members("properties") {
                // Check the property itself first, since an excluded property may have an invalid
                // `$ref`.
                if property.is_true(self.exclusion_keyword)
                    || merge::collect_members(self.document, property)?
                        .iter()
                        .any(|member| member.is_true(self.exclusion_keyword))
                {
                    names.push(name.clone());
                }
            }
        }
        Ok(names)
    }
}

/// Returns the 2020-12 name of a keyword whose value is a list of schemas.
fn translate_list_keyword<'a>(keyword: &'a str, schema: &Object) -> &'a str {
    match keyword {
        "items" => "prefixItems",
        // A discriminator selects the branch, so such branches often overlap.
        "oneOf" if schema.contains_key("discriminator") && !schema.contains_key("anyOf") => "anyOf",
        other => other,
    }
}

/// Replaces `allOf: [X]` with `X`. OpenAPI 3.0 uses that form to add annotations to a reference.
fn unwrap_single_all_of(mut schema: Object) -> Object {
    let is_wrapper = schema.keys().all(|keyword| keyword == "allOf" || is_annotation(keyword));
    if is_wrapper && let [Value::Object(member)] = schema.get_array("allOf") {
        let mut member = member.clone();
        schema.shift_remove("allOf");
        member.extend(schema);
        return member;
    }
    schema
}
