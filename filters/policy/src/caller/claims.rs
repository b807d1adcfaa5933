//! A caller's claims as rules and response filters read them.

use super::{CLIENT_CLAIMS, Caller, USER_CLAIMS};
use serde_json::Value;
use std::borrow::Cow;
use toolgate_config::access::Dimension;

/// Claims that CEL sees even if the token lacks them, each with the claims it is copied from.
const DERIVED_CLAIMS: [(&str, &[&str]); 3] =
    [("role", &["roles"]), ("uid", USER_CLAIMS), ("client_id", CLIENT_CLAIMS)];

impl Caller {
    /// Returns the values of all claims in `dimension`, such as the caller's roles.
    pub fn get_dimension_values(&self, dimension: &Dimension) -> Vec<Cow<'_, str>> {
        let mut values = Vec::new();
        for source in &dimension.claims {
            if let Some(claim) = self.get_claim(&source.name) {
                source.append_values(claim, &mut values);
            }
        }
        values
    }

    /// Returns the token's claims, followed by each of [`DERIVED_CLAIMS`] that it lacks.
    pub fn get_cel_claims(&self) -> impl Iterator<Item = (&str, &Value)> {
        let derived = DERIVED_CLAIMS.into_iter().filter_map(|(name, sources)| {
            if self.get_top_level_claim(name).is_some() {
                return None;
            }
            Some((name, sources.iter().find_map(|source| self.get_claim(source))?))
        });
        self.claims.iter().map(|(name, value)| (name.as_str(), value)).chain(derived)
    }
}
