//! One test of `permission.row`, with its operand resolved for one caller.

use crate::caller::Caller;
use serde_json::Value;
use std::cmp::Ordering;
use toolgate_config::access::{Operand, Operator, RowTest, parse_tokens};
use toolgate_json::{Decimal, Json, Kind};

/// The top-level fields that row filters read. A row is passed to them as one cell for each.
#[derive(Default)]
pub struct TestedColumns {
    pub names: Vec<String>,
}

impl TestedColumns {
    /// Returns the index of the cell for the column `name`, and adds the column if it is new.
    pub fn add_column(&mut self, name: &str) -> usize {
        if let Some(index) = self.find_column(name) {
            return index;
        }
        self.names.push(name.into());
        self.names.len() - 1
    }

    pub fn find_column(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|column| column == name)
    }
}

#[derive(Clone)]
pub struct BoundRowTest {
    cell_index: usize,
    operator: Operator,
    /// The operand's values as text. Sorted, except for `range`.
    values: Vec<String>,
    /// For `in` and `not in`: the values that are numbers, in numeric order.
    numbers: Vec<String>,
}

impl BoundRowTest {
    /// Returns `None` if no row can pass, because the claim is missing or has the wrong type.
    pub fn new(test: &RowTest, caller: &Caller, columns: &mut TestedColumns) -> Option<Self> {
        let takes_list = matches!(test.operator, Operator::In | Operator::NotIn | Operator::Range);
        let (operand, is_split) = match &test.operand {
            Operand::Literal(value) => (value, true),
            Operand::Claim(sources) => {
                sources.iter().find_map(|it| Some((caller.get_claim(&it.name)?, it.is_split)))?
            }
        };
        let is_scalar = |item: &Value| !item.is_null() && !item.is_array() && !item.is_object();
        let values: Vec<String> = match operand {
            // The issuer may mean one value or a list, so both readings are excluded.
            Value::String(text) if !is_split && test.operator == Operator::NotIn => {
                parse_tokens(operand).into_iter().map(Into::into).chain([text.clone()]).collect()
            }
            Value::String(text) if !takes_list || !is_split => vec![text.clone()],
            Value::Array(items) if !takes_list || !items.iter().all(is_scalar) => return None,
            Value::Object(_) | Value::Null => return None,
            _ => parse_tokens(operand).into_iter().map(Into::into).collect(),
        };
        let cell_index = columns.add_column(&test.column);
        let mut bound =
            BoundRowTest { cell_index, operator: test.operator, values, numbers: Vec::new() };
        bound.sort_values();
        Some(bound)
    }

    /// Whether `self || other` can be written as one `in` test, by [`Self::merge`].
    pub fn can_merge(&self, other: &BoundRowTest) -> bool {
        let is_membership = |it: &Self| matches!(it.operator, Operator::Equal | Operator::In);
        self.cell_index == other.cell_index && is_membership(self) && is_membership(other)
    }

    /// Adds the values of `other`. [`Self::sort_values`] must be called before the next test.
    pub fn merge(&mut self, other: &BoundRowTest) {
        self.operator = Operator::In;
        self.values.extend_from_slice(&other.values);
    }

    /// Prepares `in` and `not in` for binary search, since a claim may have hundreds of values.
    pub fn sort_values(&mut self) {
        if !matches!(self.operator, Operator::In | Operator::NotIn) {
            return;
        }
        self.values.sort_unstable();
        self.values.dedup();
        let mut numbers: Vec<(Decimal, &String)> =
            self.values.iter().filter_map(|text| Some((parse_number(text)?, text))).collect();
        numbers.sort_unstable_by(|(a, _), (b, _)| a.compare(b));
        self.numbers = numbers.into_iter().map(|(_, text)| text.clone()).collect();
    }

    /// `cells` has the row's value for each of the [`TestedColumns`].
    #[inline]
    pub fn matches_row(&self, cells: &[Option<Json>]) -> bool {
        let Some(Some(cell)) = cells.get(self.cell_index) else { return false };
        match cell.kind() {
            Kind::Number => {
                Decimal::parse(cell.as_str()).is_some_and(|it| self.matches_number(&it))
            }
            Kind::String | Kind::Boolean => self.matches_text(&cell.to_unquoted_text()),
            Kind::Null | Kind::Array | Kind::Object => false,
        }
    }

    fn matches_text(&self, text: &str) -> bool {
        let is_listed = || match self.values.as_slice() {
            [value] => value == text,
            values => values.binary_search_by(|value| value.as_str().cmp(text)).is_ok(),
        };
        match self.operator {
            Operator::Equal | Operator::In => is_listed(),
            Operator::NotEqual | Operator::NotIn => !is_listed(),
            _ => false,
        }
    }

    fn matches_number(&self, number: &Decimal) -> bool {
        let compare = |value: &String| parse_number(value).map(|value| number.compare(&value));
        let is_listed = || {
            let get_order =
                |value: &String| compare(value).map_or(Ordering::Less, Ordering::reverse);
            self.numbers.binary_search_by(get_order).is_ok()
        };
        match (self.operator, self.values.as_slice()) {
            (Operator::In, _) => is_listed(),
            (Operator::NotIn, _) => !is_listed(),
            (Operator::Range, [low, high]) => {
                compare(low).is_some_and(Ordering::is_ge)
                    && compare(high).is_some_and(Ordering::is_le)
            }
            (Operator::Equal, [value]) => compare(value).is_some_and(Ordering::is_eq),
            (Operator::NotEqual, [value]) => compare(value).is_some_and(Ordering::is_ne),
            (Operator::Less, [value]) => compare(value).is_some_and(Ordering::is_lt),
            (Operator::Greater, [value]) => compare(value).is_some_and(Ordering::is_gt),
            (Operator::LessOrEqual, [value]) => compare(value).is_some_and(Ordering::is_le),
            (Operator::GreaterOrEqual, [value]) => compare(value).is_some_and(Ordering::is_ge),
            _ => false,
        }
    }

    /// Describes the test, for `explain`.
    pub fn describe(&self, columns: &TestedColumns) -> String {
        let column = columns.names.get(self.cell_index).map_or("", String::as_str);
        format!("{column} {} {}", self.operator.as_str(), self.values.join(", "))
    }
}

fn parse_number(text: &str) -> Option<Decimal<'_>> {
    Decimal::parse(text.trim_ascii())
}
