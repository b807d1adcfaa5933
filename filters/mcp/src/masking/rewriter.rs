//! Masks a JSON value and normalizes its integers, by walking it together with its schema.

use super::patterns::MaskPatterns;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use toolgate_budget::{OutOfFuel, run_with_fuel, try_consume_fuel};
use toolgate_json::{Cursor, Decimal, Json, Kind, into_string, write_quoted};
use toolgate_protocol::MASK;
use toolgate_schema::PatternProperties;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::schema::{Schema, SchemaGraph};

/// The maximum number of member contexts that one [`SchemaContext`] caches.
const MAX_CACHED_MEMBERS: usize = 64;
/// The fuel that applying one subschema to one value costs.
const STEPS_PER_SCHEMA: u64 = 4;

/// Applies the masks of one schema, and rewrites numbers such as `1.0` that must be integers.
pub struct Rewriter {
    schema: Value,
    pub has_masks: bool,
    /// Each `x-mask-pattern`, and each key of `patternProperties` if `has_masks`, by source text.
    patterns: BTreeMap<String, MaskPatterns>,
    pattern_properties: Rc<PatternProperties>,
}

#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    /// The number has a fraction, but passed validation because it rounds to an integer as `f64`.
    #[error("a value that must be an integer has a fraction: type")]
    FractionalInteger,
    #[error(transparent)]
    Json(#[from] toolgate_json::Error),
    #[error("in masking, {0}")]
    OutOfFuel(#[from] OutOfFuel),
}

/// Which part of a value is masked.
#[derive(Clone, Copy)]
enum Mask<'a> {
    None,
    Matches(&'a MaskPatterns),
    All,
}

/// The subschemas and the mask that apply to one value.
struct SchemaContext<'a> {
    schemas: Vec<&'a Value>,
    mask: Mask<'a>,
    /// Cached for all the rows of a list. Elements past the end of a tuple share the last context.
    members: RefCell<Vec<(String, Rc<SchemaContext<'a>>)>>,
    elements: RefCell<Vec<Rc<SchemaContext<'a>>>>,
}

impl<'a> SchemaContext<'a> {
    fn new(schemas: Vec<&'a Value>, mask: Mask<'a>) -> Self {
        SchemaContext { schemas, mask, members: RefCell::default(), elements: RefCell::default() }
    }

    /// Whether the `type` keyword of any subschema includes `type_name`.
    fn declares_type(&self, type_name: &str) -> bool {
        self.schemas.iter().any(|schema| match schema.get("type") {
            Some(Value::String(name)) => name == type_name,
            Some(Value::Array(names)) => names.iter().any(|name| name == type_name),
            _ => false,
        })
    }
}

impl Rewriter {
    /// Reports each mask pattern that cannot be compiled at `path`.
    pub fn new(
        declared_schema: &Schema,
        schema: Value,
        pattern_properties: &Rc<PatternProperties>,
        path: &DiagnosticPath,
    ) -> Rewriter {
        let mut patterns = BTreeMap::<String, _>::new();
        SchemaGraph { root: &schema }.visit_reachable(&[&schema], |node| {
            if let Some(source) = node.get("x-mask-pattern").and_then(Value::as_str)
                && !patterns.contains_key(source)
            {
                match MaskPatterns::compile(source) {
                    Ok(regex) => {
                        patterns.insert(source.into(), regex);
                    }
                    Err(error) => path.report_error(
                        format_args!("`x-mask-pattern` `{source}` {error}"),
                        error.suggest_fix(),
                    ),
                }
            }
            if declared_schema.has_masks
                && let Some(Value::Object(subschemas)) = node.get("patternProperties")
            {
                for source in subschemas.keys() {
                    if !patterns.contains_key(source)
                        && let Ok(regex) = MaskPatterns::compile(source)
                    {
                        patterns.insert(source.clone(), regex);
                    }
                }
            }
        });
        Rewriter {
            schema,
            has_masks: declared_schema.has_masks,
            patterns,
            pattern_properties: pattern_properties.clone(),
        }
    }

    /// Returns the rewritten JSON text, or `None` if the schema cannot change `value`.
    pub fn apply(&self, value: Json) -> Result<Option<String>, RewriteError> {
        let has_fraction_or_exponent =
            |pair: &[u8]| matches!(pair, [b'0'..=b'9', b'.' | b'e' | b'E']);
        if !self.has_masks && !value.as_str().as_bytes().windows(2).any(has_fraction_or_exponent) {
            return Ok(None);
        }
        let mut out = Vec::with_capacity(value.as_str().len());
        let root = self.build_context(vec![&self.schema], Mask::None);
        run_with_fuel(value.as_str().len(), || {
            self.write_value(&mut value.cursor(), &root, &mut out)
        })??;
        Ok(Some(into_string(out)))
    }

    /// Applies the schema to each element of `array`, and returns the rewritten array.
    pub fn apply_to_elements(&self, array: Json) -> Result<String, RewriteError> {
        let mut out = Vec::with_capacity(array.as_str().len());
        let context = SchemaContext::new(Vec::new(), Mask::None);
        let root = self.build_context(vec![&self.schema], Mask::None);
        context.elements.borrow_mut().push(Rc::new(root));
        run_with_fuel(array.as_str().len(), || {
            self.write_array(&mut array.cursor(), &context, &mut out)
        })??;
        Ok(into_string(out))
    }

    fn write_value<'a>(
        &'a self,
        cursor: &mut Cursor,
        context: &SchemaContext<'a>,
        out: &mut Vec<u8>,
    ) -> Result<(), RewriteError> {
        try_consume_fuel(STEPS_PER_SCHEMA * context.schemas.len() as u64)?;
        match cursor.peek_kind() {
            _ if context.schemas.is_empty() && matches!(context.mask, Mask::None) => {
                out.extend_from_slice(cursor.read_value()?.as_str().as_bytes())
            }
            Kind::Object => {
                let mut item_count = 0;
                out.push(b'{');
                cursor.read_object(|key, cursor| {
                    if item_count > 0 {
                        out.push(b',');
                    }
                    item_count += 1;
                    out.extend_from_slice(key.as_quoted().as_bytes());
                    out.push(b':');
                    self.write_value(cursor, &self.get_member_context(context, &key.decode()), out)
                })?;
                out.push(b'}');
            }
            Kind::Array => self.write_array(cursor, context, out)?,
            _ => write_scalar(cursor.read_value()?, context, out)?,
        }
        Ok(())
    }

    fn write_array<'a>(
        &'a self,
        cursor: &mut Cursor,
        context: &SchemaContext<'a>,
        out: &mut Vec<u8>,
    ) -> Result<(), RewriteError> {
        let tuples = context.schemas.iter().filter_map(|schema| get_tuple_items(schema));
        let tuple_length = tuples.map(Vec::len).max().unwrap_or(0);
        let mut item_count = 0;
        out.push(b'[');
        cursor.read_array(|cursor| {
            if item_count > 0 {
                out.push(b',');
            }
            let index = item_count.min(tuple_length);
            item_count += 1;
            self.write_value(cursor, &self.get_element_context(context, index), out)
        })?;
        out.push(b']');
        Ok(())
    }

    fn get_member_context<'a>(
        &'a self,
        parent: &SchemaContext<'a>,
        name: &str,
    ) -> Rc<SchemaContext<'a>> {
        let mut cache = parent.members.borrow_mut();
        if let Some((_, context)) = cache.iter().find(|(other, _)| other == name) {
            return context.clone();
        }
        let context = Rc::new(self.build_member_context(parent, name));
        if cache.len() < MAX_CACHED_MEMBERS {
            cache.push((name.into(), context.clone()));
        }
        context
    }

    /// Must be called with ascending indexes, starting at 0.
    fn get_element_context<'a>(
        &'a self,
        parent: &SchemaContext<'a>,
        index: usize,
    ) -> Rc<SchemaContext<'a>> {
        let mut cache = parent.elements.borrow_mut();
        if let Some(context) = cache.get(index) {
            return context.clone();
        }
        let context = Rc::new(self.build_element_context(parent, index));
        cache.push(context.clone());
        context
    }

    fn build_member_context<'a>(
        &'a self,
        parent: &SchemaContext<'a>,
        name: &str,
    ) -> SchemaContext<'a> {
        let mut subschemas = Vec::new();
        for schema in &parent.schemas {
            let previous_count = subschemas.len();
            subschemas.extend(schema.get("properties").and_then(|properties| properties.get(name)));
            // A key that matches a pattern only in another regex dialect is masked too, but it does
            // not exclude `additionalProperties`.
            let mut alternate_matches = Vec::new();
            let pattern_properties = schema.get("patternProperties").and_then(Value::as_object);
            for (source, subschema) in pattern_properties.into_iter().flatten() {
                if self.pattern_properties.is_match(source, name) {
                    subschemas.push(subschema);
                } else if self.patterns.get(source).is_some_and(|regex| regex.is_match(name)) {
                    alternate_matches.push(subschema);
                }
            }
            if subschemas.len() == previous_count {
                subschemas.extend(schema.get("additionalProperties"));
            }
            subschemas.extend(alternate_matches);
        }
        if subschemas.is_empty() {
            subschemas.extend(
                parent.schemas.iter().filter_map(|schema| schema.get("unevaluatedProperties")),
            );
        }
        self.build_context(subschemas, parent.mask)
    }

    fn build_element_context<'a>(
        &'a self,
        parent: &SchemaContext<'a>,
        index: usize,
    ) -> SchemaContext<'a> {
        let subschemas = parent.schemas.iter().flat_map(|schema| {
            let tuple_item = get_tuple_items(schema).and_then(|items| items.get(index));
            let rest = ["items", "additionalItems", "unevaluatedItems"]
                .iter()
                .find_map(|keyword| schema.get(keyword).filter(|rest| !rest.is_array()));
            tuple_item.or(rest).into_iter().chain(schema.get("contains"))
        });
        self.build_context(subschemas.collect(), parent.mask)
    }

    fn build_context<'a>(
        &'a self,
        subschemas: Vec<&'a Value>,
        inherited: Mask<'a>,
    ) -> SchemaContext<'a> {
        let schemas = SchemaGraph { root: &self.schema }.collect_applicable(subschemas);
        if !self.has_masks {
            return SchemaContext::new(schemas, inherited);
        }
        let is_set = |keyword| {
            schemas.iter().any(|schema| schema.get(keyword).is_some_and(|flag| flag == true))
        };
        let sources = schemas.iter().filter_map(|schema| schema.get("x-mask-pattern")?.as_str());
        let pattern_mask = sources.clone().fold(inherited, |mask, source| {
            match (mask, self.patterns.get(source)) {
                (Mask::None, Some(regex)) => Mask::Matches(regex),
                (Mask::Matches(current), Some(regex)) if std::ptr::eq(current, regex) => mask,
                _ => Mask::All,
            }
        });
        let masks_all = is_set("x-sensitive") || is_set("x-mask") && sources.count() == 0;
        SchemaContext::new(schemas, if masks_all { Mask::All } else { pattern_mask })
    }
}

fn get_tuple_items(schema: &Value) -> Option<&Vec<Value>> {
    ["prefixItems", "items"].iter().find_map(|keyword| schema.get(keyword)?.as_array())
}

fn write_scalar(
    value: Json,
    context: &SchemaContext,
    out: &mut Vec<u8>,
) -> Result<(), RewriteError> {
    match context.mask {
        Mask::Matches(patterns) => match value.decode_string() {
            Some(text) => write_quoted(&patterns.mask_text(&text), out),
            None => write_quoted(MASK, out),
        },
        Mask::All => write_quoted(MASK, out),
        Mask::None => {
            let needs_normalization = value.is_kind(Kind::Number)
                && value.as_str().contains(['.', 'e', 'E'])
                && context.declares_type("integer")
                && !context.declares_type("number");
            if needs_normalization {
                return write_integer(value.as_str(), out);
            }
            out.extend_from_slice(value.as_str().as_bytes());
        }
    }
    Ok(())
}

/// Writes the number `text` without a fraction or an exponent, if it is an integer.
fn write_integer(text: &str, out: &mut Vec<u8>) -> Result<(), RewriteError> {
    let number = Decimal::parse(text);
    // A subschema without `type` may allow a fraction, so only one that `f64` loses is an error.
    let rounds_to_integer = text.parse::<f64>().is_ok_and(|rounded| rounded.fract() == 0.0);
    if rounds_to_integer && !number.is_some_and(|number| number.is_integer()) {
        return Err(RewriteError::FractionalInteger);
    }
    let integer = number.and_then(|number| number.to_integer_string());
    out.extend_from_slice(integer.as_deref().unwrap_or(text).as_bytes());
    Ok(())
}
