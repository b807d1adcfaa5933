//! The columns that one caller may see.

use memchr::memmem::Finder;
use std::fmt;
use toolgate_config::access::{ColumnGrant, matches_removed_column};

/// A set of the projections of a [`ColumnFilter`], one bit for each.
pub type ProjectionMask = u64;

/// One or more column projections. Each row has a [`ProjectionMask`] of those that apply to it,
/// and a field is returned if one of them includes the field and all of its ancestors.
pub struct ColumnFilter {
    projections: Vec<ColumnProjection>,
    /// Finds each removed name in lower-case text. `None` if a removed name is not ASCII.
    removed_name_finders: Option<Vec<Finder<'static>>>,
}

/// The intersection of some column grants. The default includes every column.
#[derive(Default, PartialEq)]
pub struct ColumnProjection {
    /// The top-level fields to keep, or `None` for all.
    kept_names: Option<Vec<String>>,
    /// The fields to remove at any depth.
    removed_names: Vec<String>,
}

impl ColumnProjection {
    pub fn intersect(mut self, grant: &ColumnGrant) -> ColumnProjection {
        match (grant, &mut self.kept_names) {
            (ColumnGrant::All, _) => {}
            (ColumnGrant::Keep(names), Some(kept)) => kept.retain(|name| names.contains(name)),
            (ColumnGrant::Keep(names), None) => self.kept_names = Some(names.clone()),
            (ColumnGrant::Remove(names), _) => self.removed_names.extend_from_slice(names),
        }
        self
    }

    fn includes_nested_field(&self, key: &str) -> bool {
        !self.removed_names.iter().any(|name| matches_removed_column(name, key))
    }

    fn includes_column(&self, key: &str) -> bool {
        self.kept_names.as_ref().is_none_or(|names| names.iter().any(|name| name == key))
            && self.includes_nested_field(key)
    }
}

impl ColumnFilter {
    /// `projections` must have at most [`ProjectionMask::BITS`] elements.
    pub fn new(projections: Vec<ColumnProjection>) -> ColumnFilter {
        let removed_names = projections.iter().flat_map(|projection| &projection.removed_names);
        let removed_name_finders = removed_names
            .map(|name| {
                name.is_ascii().then(|| Finder::new(&name.to_ascii_lowercase()).into_owned())
            })
            .collect();
        ColumnFilter { projections, removed_name_finders }
    }

    /// Returns false only if the JSON text `json` has no key that a projection removes.
    /// `buffer` is scratch space.
    pub fn may_remove_from(&self, json: &str, buffer: &mut Vec<u8>) -> bool {
        let bytes = json.as_bytes();
        if memchr::memchr(b'{', bytes).is_none() {
            return false;
        }
        let Some(finders) = &self.removed_name_finders else { return true };
        if memchr::memchr(b'\\', bytes).is_some() {
            return true;
        }
        buffer.clear();
        buffer.extend(bytes.iter().map(u8::to_ascii_lowercase));
        finders.iter().any(|finder| finder.find(buffer).is_some())
    }

    fn select_projections(&self, predicate: impl Fn(&ColumnProjection) -> bool) -> ProjectionMask {
        let mut mask = 0;
        for (index, projection) in self.projections.iter().enumerate() {
            if predicate(projection) {
                mask |= 1 << index;
            }
        }
        mask
    }

    /// Returns the projections that include the top-level field `key` of a row.
    pub fn get_column_mask(&self, key: &str) -> ProjectionMask {
        self.select_projections(|projection| projection.includes_column(key))
    }

    /// Returns the projections that include a field `key` anywhere else.
    pub fn get_nested_field_mask(&self, key: &str) -> ProjectionMask {
        self.select_projections(|projection| projection.includes_nested_field(key))
    }

    /// Returns the projections that remove nothing inside a field that they include.
    pub fn get_passthrough_mask(&self) -> ProjectionMask {
        self.select_projections(|projection| projection.removed_names.is_empty())
    }

    /// Describes the projections in `mask`, for `explain`.
    pub fn describe_projections(&self, mask: ProjectionMask) -> String {
        let selected = self.projections.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        let descriptions: Vec<String> = selected.map(|(_, it)| it.to_string()).collect();
        descriptions.join("; and ")
    }
}

impl fmt::Display for ColumnProjection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kept_names {
            Some(names) => write!(f, "only {}", names.join(", "))?,
            None => f.write_str("all")?,
        }
        if !self.removed_names.is_empty() {
            write!(f, " except {}", self.removed_names.join(", "))?;
        }
        Ok(())
    }
}
