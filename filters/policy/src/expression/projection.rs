//! The part of a value that an expression reads.
//!
//! Only that part is converted to CEL values, which is most of the cost of evaluating a rule.

use std::collections::BTreeMap;

#[derive(Debug, PartialEq)]
pub enum Projection {
    /// The entire value.
    All,
    /// These members if the value is an object, and otherwise the entire value.
    Members(BTreeMap<String, Projection>),
}

impl Default for Projection {
    fn default() -> Self {
        Projection::Members(BTreeMap::new())
    }
}

impl Projection {
    /// Includes the entire value at `path`.
    pub fn add_path(&mut self, path: &[&str]) {
        match (&mut *self, path.split_first()) {
            (Projection::All, _) => {}
            (_, None) => *self = Projection::All,
            (Projection::Members(members), Some((first, rest))) => {
                members.entry((*first).into()).or_default().add_path(rest)
            }
        }
    }

    /// Returns the projection of the member `name`, or `None` if that member is not read.
    pub fn get_member(&self, name: &str) -> Option<&Projection> {
        match self {
            Projection::All => Some(self),
            Projection::Members(members) => members.get(name),
        }
    }
}
