//! The rules of one profile by id, and the lists that refer to them.

use super::rules::{Action, Phase, Rule, RuleBody};
use super::tokens::split_tokens;
use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_validate::{DiagnosticPath, decode_embedded_json, find_closest_match, read_settings};

pub(super) struct RuleRegistry {
    rules: Vec<Rule>,
    /// The index in `rules` for each id, or `None` if the rule's body is invalid.
    indexes: BTreeMap<String, Option<usize>>,
    /// The number of list items so far that did not resolve to a valid rule.
    pub unresolved_count: usize,
}

impl RuleRegistry {
    /// Creates a registry with the built-in rules `roles`, `rows` and `columns`.
    pub fn new() -> RuleRegistry {
        let mut registry =
            RuleRegistry { rules: Vec::new(), indexes: BTreeMap::new(), unresolved_count: 0 };
        for (id, action) in
            [("roles", Action::Roles), ("rows", Action::Rows), ("columns", Action::Columns)]
        {
            let index = registry.add_rule(Rule::from_action(id, action));
            registry.indexes.insert(id.into(), Some(index));
        }
        registry
    }

    /// Reads one entry of `ruleBodies`.
    pub fn define_rule(&mut self, id: &str, raw_body: &Value, at: &DiagnosticPath) {
        let index = Rule::read(id, raw_body, None, at).map(|rule| self.add_rule(rule));
        self.indexes.insert(id.into(), index);
    }

    pub fn get(&self, index: usize) -> Option<&Rule> {
        self.rules.get(index)
    }

    pub fn into_rules(self) -> Vec<Rule> {
        self.rules
    }

    /// Reads an entry's `req-acc` or `res-fil`, and returns the indexes of its rules.
    pub fn read_list(&mut self, raw_list: &Value, phase: Phase, at: &DiagnosticPath) -> Vec<usize> {
        let items = match decode_embedded_json(raw_list, at).into_owned() {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            Value::String(text) => split_tokens(&text).into_iter().map(Value::from).collect(),
            item => vec![item],
        };
        let mut indexes = Vec::new();
        for (position, item) in items.iter().enumerate() {
            match self.read_item(item, position, phase, &at.join_index(position)) {
                Some(index) => indexes.push(index),
                None => self.unresolved_count += 1,
            }
        }
        indexes
    }

    fn read_item(
        &mut self,
        item: &Value,
        position: usize,
        phase: Phase,
        at: &DiagnosticPath,
    ) -> Option<usize> {
        let is_inline = ["expression", "actions"].iter().any(|key| item.get(key).is_some());
        let index = match item.get("ruleId").unwrap_or(item).as_str() {
            id if is_inline => {
                let id = id.map_or_else(|| format!("{}[{position}]", phase.as_str()), String::from);
                self.add_rule(Rule::read(&id, item, Some(phase), at)?)
            }
            Some(id) => {
                if item.is_object() {
                    // The other keys are unused, so report a misspelled `expression` or the like.
                    read_settings::<RuleBody>(item, at);
                }
                self.find_rule(id, at)?
            }
            None => {
                at.report_error(
                    "malformed rule list",
                    "list rule ids, `{ruleId: ...}` or `{expression: ...}`",
                );
                return None;
            }
        };
        let rule = self.get(index)?;
        if rule.phase != phase {
            let rule_type = rule.phase.as_str();
            at.report_error(
                format_args!(
                    "rule `{}` is a {rule_type} rule, listed in {}",
                    rule.id,
                    phase.as_str()
                ),
                format_args!("move it to `{rule_type}`"),
            );
        }
        Some(index)
    }

    fn find_rule(&self, id: &str, at: &DiagnosticPath) -> Option<usize> {
        if let Some(index) = self.indexes.get(id) {
            return *index;
        }
        let message = format_args!("unknown rule `{id}`");
        match find_closest_match(id, self.indexes.keys().map(String::as_str)) {
            Some(suggestion) => {
                at.report_error(message, format_args!("did you mean `{suggestion}`?"))
            }
            None => at.report_error(message, "define it in `ruleBodies`"),
        }
        None
    }

    fn add_rule(&mut self, rule: Rule) -> usize {
        self.rules.push(rule);
        self.rules.len() - 1
    }
}
