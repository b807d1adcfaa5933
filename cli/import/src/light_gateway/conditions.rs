//! Translates a legacy `conditions` list to a CEL expression that is true only if the list was.
//!
//! A missing value fails every condition except those that test for absence, and only individual
//! conditions are negated. A translated condition that is stricter than its original therefore
//! cannot make the rule more permissive.

use crate::json::{self, JsonExt, scalar_to_string};
use serde_json::{Value, json};
use toolgate_validate::parse_embedded_json;

/// The CEL expression for the caller's claims.
pub const CLAIMS_VARIABLE: &str = "auditInfo.subject_claims.ClaimsMap";

/// The reason why a `conditions` list has no safe translation.
#[derive(Debug, thiserror::Error)]
pub enum TranslationError {
    #[error("`{0}` is not a variable that rules can read")]
    UnsupportedOperand(String),
    #[error("operator `{0}` has no translation for this value")]
    UnsupportedOperator(String),
    #[error("`{0}` is not AND, OR or the id of a condition")]
    InvalidJoin(String),
    #[error("a condition's value is itself an expression")]
    ComputedValue,
}

/// Translates the `conditions` of `rule`, combined by its `conditionExpression` if it has one.
pub fn translate_conditions(rule: &Value) -> Result<String, TranslationError> {
    let conditions = rule.get_array("conditions");
    if let Some(formula) = rule.get_text("conditionExpression") {
        return translate_formula(formula, conditions);
    }
    // Conditions are combined left to right. AND does not take precedence over OR.
    let mut expression = String::new();
    for condition in conditions {
        expression = if expression.is_empty() {
            translate_condition(condition)?
        } else {
            let operator = translate_join(condition.get_text("joinCode").unwrap_or("AND"))?;
            format!("({expression}) {operator} ({})", translate_condition(condition)?)
        };
    }
    Ok(expression)
}

/// Translates a formula of condition ids, such as `a OR (b AND c)`.
fn translate_formula(formula: &str, conditions: &[Value]) -> Result<String, TranslationError> {
    let mut output = Vec::new();
    for token in formula.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        let condition =
            conditions.iter().find(|condition| condition.get_text("conditionId") == Some(token));
        output.push(match condition {
            Some(condition) => format!("({})", translate_condition(condition)?),
            None if token == "(" || token == ")" => token.into(),
            None => translate_join(token)?.into(),
        });
    }
    Ok(output.join(" "))
}

fn translate_join(token: &str) -> Result<&'static str, TranslationError> {
    match token.to_ascii_uppercase().as_str() {
        "AND" => Ok("&&"),
        "OR" => Ok("||"),
        _ => Err(TranslationError::InvalidJoin(token.into())),
    }
}

/// The value that a condition reads.
struct Operand {
    /// The CEL expression for the value.
    value: String,
    /// A CEL expression that is true if the value exists and is not null.
    presence_test: String,
    /// Whether a value that toolgate lacks was also absent in light-gateway. False for headers, of
    /// which toolgate's rules see fewer.
    is_absence_reliable: bool,
}

impl Operand {
    fn from_condition(condition: &Value) -> Result<Operand, TranslationError> {
        let parts = ["variableName", "propertyPath", "operand"]
            .iter()
            .filter_map(|key| condition.get_text(key));
        let property_path = parts.collect::<Vec<_>>().join(".");
        let separator = if property_path.starts_with('/') { '/' } else { '.' };
        let segments: Vec<&str> = property_path
            .trim_start_matches('$')
            .split(separator)
            .filter(|segment| !segment.is_empty())
            .collect();
        let (root, keys) = match segments.as_slice() {
            _ if property_path.contains(['[', '~']) => None,
            ["auditInfo", "subject_claims", "ClaimsMap", keys @ ..]
            | ["subject_claims", "ClaimsMap", keys @ ..] => Some((CLAIMS_VARIABLE, keys)),
            [root @ ("toolArguments" | "permission" | "headers"), keys @ ..] => Some((*root, keys)),
            [root @ ("endpoint" | "toolName" | "statusCode")] => Some((*root, &[][..])),
            _ => None,
        }
        .ok_or_else(|| TranslationError::UnsupportedOperand(property_path.clone()))?;
        let mut value = root.to_owned();
        let mut guards = Vec::new();
        for key in keys {
            guards.push(format!("{} in {value}", json!(key)));
            value = format!("{value}[{}]", json!(key));
        }
        guards.push(format!("{value} != null"));
        Ok(Operand {
            value,
            presence_test: guards.join(" && "),
            is_absence_reliable: root != "headers",
        })
    }
}

fn get_expected_values(condition: &Value) -> Result<Vec<Value>, TranslationError> {
    let listed = condition.get_array("conditionValues");
    match condition.get("expected") {
        Some(value) => Ok(vec![value.clone()]),
        None if listed.iter().any(|item| item.is_true("expression")) => {
            Err(TranslationError::ComputedValue)
        }
        None => Ok(listed
            .iter()
            .map(|item| item.get("conditionValue").unwrap_or(item).clone())
            .collect()),
    }
}

/// Returns the items of a list, which may be given as one JSON or comma-separated string.
fn expand_list(values: &[Value]) -> Vec<Value> {
    let [single] = values else { return values.into() };
    match parse_embedded_json(single).into_owned() {
        Value::Array(items) => items,
        Value::String(text) => text
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .map(Value::from)
            .collect(),
        other => vec![other],
    }
}

/// Returns a CEL list of everything that light-gateway considers equal to one of `values`. For
/// example, it treats `5` and `"5"` as equal.
fn build_equivalents_list(values: &[Value]) -> Option<String> {
    let mut equivalents = Vec::new();
    for value in values {
        let text = scalar_to_string(value)?;
        let typed = serde_json::from_str::<Value>(&text)
            .ok()
            .filter(|typed| typed.is_number() || typed.is_boolean());
        let typed = typed.filter(|typed| json::scalar_to_string(typed).as_ref() == Some(&text));
        equivalents.push(Value::from(text));
        equivalents.extend(typed);
    }
    (!equivalents.is_empty()).then(|| Value::from(equivalents).to_string())
}

fn translate_condition(condition: &Value) -> Result<String, TranslationError> {
    let Operand { value, presence_test, is_absence_reliable } = Operand::from_condition(condition)?;
    let operator =
        condition.get_text("operatorCode").or(condition.get_text("operator")).unwrap_or("==");
    let name = operator.to_ascii_lowercase().replace('_', "");
    let is_empty = format!("size({value}) == 0");
    match name.as_str() {
        "nnil" | "isnotnull" | "exists" => return Ok(presence_test),
        "nil" | "isnull" | "notexists" if is_absence_reliable => {
            return Ok(format!("!({presence_test})"));
        }
        "isempty" if is_absence_reliable => return Ok(format!("!({presence_test}) || {is_empty}")),
        "isnotempty" => return Ok(format!("{presence_test} && !({is_empty})")),
        _ => {}
    }
    let comparison = translate_comparison(&name, &value, &get_expected_values(condition)?);
    comparison
        .map(|comparison| format!("{presence_test} && {comparison}"))
        .ok_or_else(|| TranslationError::UnsupportedOperator(operator.into()))
}

fn translate_comparison(operator: &str, value: &str, expected: &[Value]) -> Option<String> {
    let first = expected.get(..1)?;
    let text = first.first().and_then(scalar_to_string);
    let quoted = text.as_ref().map(|text| json!(text));
    let number =
        text.as_ref().and_then(|text| text.parse::<f64>().ok()).filter(|number| number.is_finite());
    let is_in =
        |values: &[Value]| Some(format!("({value} in {})", build_equivalents_list(values)?));
    let contains = |item: &Value| {
        let text = json!(scalar_to_string(item)?);
        let equivalents = build_equivalents_list(std::slice::from_ref(item))?;
        Some(format!(
            "(type({value}) == string ? {value}.contains({text}) : {value}.exists(item, item in {equivalents}))"
        ))
    };
    let contains_each = |values: &[Value], join: &str| {
        let tests: Vec<String> = values.iter().map(contains).collect::<Option<_>>()?;
        (!tests.is_empty()).then(|| format!("({})", tests.join(join)))
    };
    let compare_number = |sign: &str| Some(format!("double({value}) {sign} {:?}", number?));
    let compare_length =
        |sign: &str| Some(format!("size({value}) {sign} {}", text.as_ref()?.parse::<u32>().ok()?));
    let negate = |test: Option<String>| Some(format!("!{}", test?));
    match operator {
        "==" | "eq" | "equals" => is_in(first),
        "!=" | "ne" | "neq" | "notequals" => negate(is_in(first)),
        "in" | "inlist" => is_in(&expand_list(expected)),
        "nin" | "notinlist" => negate(is_in(&expand_list(expected))),
        "cs" | "contains" => contains(first.first()?),
        "ncs" | "notcontains" => negate(contains(first.first()?)),
        "containsany" => contains_each(&expand_list(expected), " || "),
        "containsall" => contains_each(&expand_list(expected), " && "),
        "containsnone" => negate(contains_each(&expand_list(expected), " || ")),
        "containsignorecase" => Some(format!("{value}.containsIgnoreCase({})", quoted?)),
        "startswith" => Some(format!("{value}.startsWith({})", quoted?)),
        "endswith" => Some(format!("{value}.endsWith({})", quoted?)),
        // One light-gateway engine matched the entire text and another any substring. Each operator
        // uses the stricter interpretation.
        "match" | "matches" => {
            Some(format!("{value}.matches({})", json!(format!("^(?:{})$", text?))))
        }
        "nmatch" | "notmatch" => Some(format!("!{value}.matches({})", quoted?)),
        ">" | "gt" | "greaterthan" => compare_number(">"),
        ">=" | "gte" | "greaterthanorequal" => compare_number(">="),
        "<" | "lt" | "lessthan" => compare_number("<"),
        "<=" | "lte" | "lessthanorequal" => compare_number("<="),
        "leneq" | "lengthequals" => compare_length("=="),
        "lengt" | "lengthgreaterthan" => compare_length(">"),
        "lenlt" | "lengthlessthan" => compare_length("<"),
        _ => None,
    }
}
