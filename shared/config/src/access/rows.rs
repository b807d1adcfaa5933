//! One entry of `permission.row`.

use super::claims::{ClaimResolver, ClaimSource};
use super::tokens::parse_tokens;
use serde::Deserialize;
use serde_json::Value;
use toolgate_validate::{DiagnosticPath, read_settings};

/// The rows that one entry of `permission.row` grants.
#[derive(Debug)]
pub enum RowGrant {
    /// Every row: `"*"`.
    All,
    /// The rows that pass every test. An empty list grants no row.
    Matching(Vec<RowTest>),
}

/// A comparison of one top-level field of a row with an operand.
#[derive(Debug)]
pub struct RowTest {
    /// The field's key.
    pub column: String,
    /// How the field is compared.
    pub operator: Operator,
    /// The right-hand side of the comparison.
    pub operand: Operand,
}

/// The comparison in a [`RowTest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `>`
    Greater,
    /// `<=`
    LessOrEqual,
    /// `>=`
    GreaterOrEqual,
    /// `in`: the field equals one of the operand's values.
    In,
    /// `not in`: the field equals none of the operand's values.
    NotIn,
    /// `range`: the field is between two numbers, inclusive.
    Range,
}

/// The `colValue` of a [`RowTest`].
#[derive(Debug)]
pub enum Operand {
    /// A value from the config.
    Literal(Value),
    /// `@name`: the first of these claims that the caller has.
    Claim(Vec<ClaimSource>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RowTestSpec {
    col_name: String,
    operator: Option<String>,
    col_value: Value,
}

impl Operator {
    const ALL: [Operator; 9] = [
        Operator::Equal,
        Operator::NotEqual,
        Operator::Less,
        Operator::Greater,
        Operator::LessOrEqual,
        Operator::GreaterOrEqual,
        Operator::In,
        Operator::NotIn,
        Operator::Range,
    ];

    /// Returns the operator's config syntax.
    pub fn as_str(self) -> &'static str {
        match self {
            Operator::Equal => "=",
            Operator::NotEqual => "!=",
            Operator::Less => "<",
            Operator::Greater => ">",
            Operator::LessOrEqual => "<=",
            Operator::GreaterOrEqual => ">=",
            Operator::In => "in",
            Operator::NotIn => "not in",
            Operator::Range => "range",
        }
    }

    fn read(text: &str, at: &DiagnosticPath) -> Option<Operator> {
        let operator = Operator::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text));
        if operator.is_none() {
            at.report_error(
                format_args!("unknown operator `{text}`"),
                format_args!("use one of {}", Operator::ALL.map(Operator::as_str).join(", ")),
            );
        }
        operator
    }

    fn check_literal(self, literal: &Value, at: &DiagnosticPath) {
        let values = parse_tokens(literal);
        let are_numbers = values.iter().all(|value| value.parse::<f64>().is_ok_and(f64::is_finite));
        let (is_valid, expected) = match self {
            Operator::Equal | Operator::NotEqual => {
                (!literal.is_array() && !literal.is_object(), "one value")
            }
            Operator::In | Operator::NotIn => (!values.is_empty(), "a list of values"),
            Operator::Range => (are_numbers && values.len() == 2, "two numbers, such as [10, 20]"),
            _ => (are_numbers && values.len() == 1, "a number"),
        };
        if !is_valid {
            at.report_error(
                format_args!("`colValue` is not a valid operand of `{}`", self.as_str()),
                format_args!("write {expected}, or `@claim`"),
            );
        }
    }
}

impl RowGrant {
    pub(super) fn read(
        raw_grant: &Value,
        resolver: &ClaimResolver,
        at: &DiagnosticPath,
    ) -> RowGrant {
        if raw_grant == "*" {
            return RowGrant::All;
        }
        let specs: Vec<RowTestSpec> = read_settings(raw_grant, at).unwrap_or_default();
        let mut tests = Vec::new();
        for (index, spec) in specs.into_iter().enumerate() {
            tests.extend(RowTest::from_spec(spec, resolver, &at.join_index(index)));
        }
        RowGrant::Matching(tests)
    }
}

impl RowTest {
    fn from_spec(
        spec: RowTestSpec,
        resolver: &ClaimResolver,
        at: &DiagnosticPath,
    ) -> Option<RowTest> {
        let operator_text = spec.operator.as_deref().unwrap_or("=").trim();
        let operator = Operator::read(operator_text, &at.join_key("operator"))?;
        let column = spec.col_name;
        if column.contains('.') {
            at.join_key("colName").report_notice(
                format_args!("`{column}` is one field's name, not a path"),
                "test a nested field with a `rowExpression`",
            );
        }
        let operand = match spec.col_value.as_str().and_then(|text| text.strip_prefix('@')) {
            Some(claim) => Operand::Claim(resolver.resolve_operand(claim)),
            None => {
                operator.check_literal(&spec.col_value, &at.join_key("colValue"));
                Operand::Literal(spec.col_value)
            }
        };
        Some(RowTest { column, operator, operand })
    }
}
