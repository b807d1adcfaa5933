//! A simple response filter over a value tree, written directly from the documented rules. The
//! fuzzer uses it too.

use serde_json::{Map, Value, json};

/// The filter for one caller.
pub struct ReferenceFilter<'a> {
    /// The grants of each role that the caller has.
    pub roles: Vec<RoleGrants<'a>>,
    pub has_row_block: bool,
    pub has_column_block: bool,
    /// True for `combine: any`.
    pub is_union: bool,
    pub shape: Shape,
    pub claims: Value,
}

/// One role's entries in `permission.row` and `permission.col`. An absent block grants `*`.
pub struct RoleGrants<'a> {
    pub rows: &'a Value,
    pub columns: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Inferred,
    /// `payloadShape: object`.
    Object,
    /// `rowsAt: /items`, and `keepEnvelope: [id]`.
    Page,
}

impl ReferenceFilter<'_> {
    /// Returns the result's `structuredContent`, or `None` if the result is withheld.
    pub fn filter_payload(&self, payload: &Value) -> Option<Value> {
        if self.has_column_block && self.roles.is_empty() {
            return None;
        }
        if self.shape == Shape::Page {
            return self.filter_page(payload);
        }
        if let Value::Array(rows) = payload {
            return Some(json!({"items": self.filter_array(rows, false)?}));
        }
        let object = payload.as_object()?;
        if self.shape == Shape::Inferred {
            if let Some(Value::Array(rows)) = object.get("items") {
                return if object.len() == 1 {
                    Some(json!({"items": self.filter_array(rows, true)?}))
                } else {
                    None
                };
            }
            let columns = self.list_tested_columns();
            let has_row_map = object.values().any(|member| contains_row_map(member, &columns));
            if self.has_row_block && (has_row_map || contains_object_array(payload, false)) {
                return None;
            }
        }
        self.filter_row(object)
    }

    /// The columns of the tests that apply to the caller, up to a test whose claim is missing.
    fn list_tested_columns(&self) -> Vec<&str> {
        let mut columns = Vec::new();
        if !self.is_union && self.roles.iter().any(|role| role.rows == "*") {
            return columns;
        }
        for role in &self.roles {
            let tests = role.rows.as_array().into_iter().flatten();
            let bound_tests = tests.take_while(|test| !self.get_operand(test).is_null());
            columns.extend(bound_tests.map(|test| test["colName"].as_str().unwrap()));
            if !self.is_union && !self.has_operands(role) {
                break;
            }
        }
        columns
    }

    fn filter_page(&self, payload: &Value) -> Option<Value> {
        let items = match payload.get("items")? {
            Value::Array(rows) => self.filter_array(rows, true)?,
            other => self.filter_row(other.as_object()?)?,
        };
        // Under `combine: any`, a role whose claim is missing has no rows, and so adds no fields.
        let mut roles: Vec<&RoleGrants> = self.roles.iter().collect();
        if self.is_union && roles.iter().any(|role| self.has_operands(role)) {
            roles.retain(|role| self.has_operands(role));
        }
        let envelope = payload.get("id").map(|id| ("id", id.clone())).into_iter().collect();
        let mut page = self.project_value(&envelope, &roles, &[], false);
        page["items"] = items;
        Some(page)
    }

    fn filter_array(&self, rows: &[Value], is_in_envelope: bool) -> Option<Value> {
        let mut kept_rows = Vec::new();
        for row in rows {
            match row.as_object() {
                Some(row) => kept_rows.extend(self.filter_row(row)),
                None if is_in_envelope && self.has_row_block => {}
                None => return None,
            }
        }
        Some(kept_rows.into())
    }

    fn filter_row(&self, row: &Map<String, Value>) -> Option<Value> {
        let grants_row = |role: &&RoleGrants| {
            let tests = role.rows.as_array().into_iter().flatten();
            tests.into_iter().all(|test| self.evaluate_test(test, row))
        };
        let mut roles: Vec<&RoleGrants> = self.roles.iter().collect();
        if self.is_union {
            roles.retain(grants_row);
        } else if !roles.iter().any(|role| role.rows == "*") && !roles.iter().all(grants_row) {
            return None;
        }
        if roles.is_empty() {
            return None;
        }
        Some(self.project_value(&Value::Object(row.clone()), &roles, &[], true))
    }

    fn get_operand<'a>(&'a self, test: &'a Value) -> &'a Value {
        match test["colValue"].as_str().and_then(|name| name.strip_prefix('@')) {
            Some(claim) => &self.claims[claim],
            None => &test["colValue"],
        }
    }

    fn has_operands(&self, role: &RoleGrants) -> bool {
        role.rows.as_array().into_iter().flatten().all(|test| !self.get_operand(test).is_null())
    }

    fn evaluate_test(&self, test: &Value, row: &Map<String, Value>) -> bool {
        let to_text =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let operator = test["operator"].as_str().unwrap();
        let operand = self.get_operand(test);
        let Some(cell) = row.get(test["colName"].as_str().unwrap()) else { return false };
        if operand.is_null() || cell.is_null() || cell.is_array() || cell.is_object() {
            return false;
        }
        let operand = to_text(operand);
        let tokens: Vec<&str> = operand.split(',').collect();
        let compare = |other: &str| Some(cell.as_i64()?.cmp(&other.parse().ok()?));
        match operator {
            "in" => tokens.contains(&to_text(cell).as_str()),
            "not in" => !tokens.contains(&to_text(cell).as_str()),
            "range" => {
                tokens.len() == 2
                    && compare(tokens[0]).is_some_and(|order| order.is_ge())
                    && compare(tokens[1]).is_some_and(|order| order.is_le())
            }
            "=" | "!=" if !cell.is_number() => (to_text(cell) == operand) == (operator == "="),
            _ => compare(&operand).is_some_and(|order| match operator {
                "=" => order.is_eq(),
                "!=" => order.is_ne(),
                "<" => order.is_lt(),
                ">" => order.is_gt(),
                "<=" => order.is_le(),
                _ => order.is_ge(),
            }),
        }
    }

    /// Removes the fields that `roles` hide from `value`, which is at `path` in a row or envelope.
    fn project_value(
        &self,
        value: &Value,
        roles: &[&RoleGrants],
        path: &[&str],
        is_row: bool,
    ) -> Value {
        match value {
            Value::Array(items) => {
                items.iter().map(|item| self.project_value(item, roles, path, is_row)).collect()
            }
            Value::Object(members) => {
                let mut projected = Map::new();
                for (key, member) in members {
                    let path = [path, &[key]].concat();
                    if self.is_field_visible(roles, &path, is_row) {
                        projected
                            .insert(key.clone(), self.project_value(member, roles, &path, is_row));
                    }
                }
                projected.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn is_field_visible(&self, roles: &[&RoleGrants], path: &[&str], is_row: bool) -> bool {
        let grants_field = |role: &&RoleGrants| match role.columns.strip_prefix('!') {
            Some(removed) => {
                !removed.split(',').any(|name| path.iter().any(|key| key.to_lowercase() == name))
            }
            None => {
                !is_row || role.columns == "*" || role.columns.split(',').any(|it| it == path[0])
            }
        };
        if !self.has_column_block {
            return true;
        }
        if self.is_union { roles.iter().any(grants_field) } else { roles.iter().all(grants_field) }
    }
}

fn contains_row_map(value: &Value, columns: &[&str]) -> bool {
    let Value::Object(members) = value else { return false };
    let is_row = |member: &&Value| columns.iter().any(|column| member.get(column).is_some());
    members.values().filter(is_row).count() > 1
        || members.values().any(|member| contains_row_map(member, columns))
}

fn contains_object_array(value: &Value, is_in_array: bool) -> bool {
    match value {
        Value::Object(members) => {
            is_in_array || members.values().any(|member| contains_object_array(member, false))
        }
        Value::Array(items) => items.iter().any(|item| contains_object_array(item, true)),
        _ => false,
    }
}
