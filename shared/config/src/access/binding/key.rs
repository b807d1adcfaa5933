//! Equality and coverage of endpoint keys.

/// An endpoint key such as `/orders/{id}@get`, normalized for comparison: the method is in lower
/// case, and placeholders have no names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EndpointKey {
    method: String,
    pub(super) path: String,
}

impl EndpointKey {
    /// Normalizes `text`. A key with no `@` has the method `call`.
    pub fn new(text: &str) -> EndpointKey {
        let (path, method) = text.rsplit_once('@').unwrap_or((text, "call"));
        let literals: Vec<&str> = path
            .split('{')
            .map(|piece| piece.split_once('}').map_or(piece, |(_, literal)| literal))
            .collect();
        EndpointKey { method: method.to_ascii_lowercase(), path: literals.join("{}") }
    }

    /// Whether this key is a parent of `other`, or a template that matches it.
    pub(super) fn covers(&self, other: &EndpointKey) -> bool {
        self.method == other.method && (self.is_parent_of(other) || self.is_template_of(other))
    }

    fn is_parent_of(&self, other: &EndpointKey) -> bool {
        let suffix = other.path.strip_prefix(self.path.trim_end_matches('/'));
        suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(['/', '?']))
    }

    fn is_template_of(&self, other: &EndpointKey) -> bool {
        let mut segment_pairs = self.path.split('/').zip(other.path.split('/'));
        self.path.contains("{}")
            && self.path.split('/').count() == other.path.split('/').count()
            && segment_pairs.all(|(pattern, segment)| pattern == segment || pattern == "{}")
    }
}
