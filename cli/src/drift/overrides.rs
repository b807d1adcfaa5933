//! Matches each `--url` and `--token` flag to a backend. Both flags decide where a secret is sent,
//! so an ambiguous name is an error.

use std::collections::{BTreeMap, BTreeSet};

use super::endpoint::Endpoint;

/// A flag whose name does not identify exactly one backend.
#[derive(Debug, thiserror::Error)]
pub enum OverrideError {
    #[error("no server is named `{0}`")]
    UnknownBackend(String),
    #[error("`{name}` matches several backends: name one of `{}`", choices.join("`, `"))]
    AmbiguousBackend { name: String, choices: Vec<String> },
}

/// Returns the value that `overrides` assigns to each of `endpoints`, in the same order. A name is
/// a backend key, `PROFILE/KEY`, or, if it is neither, a service id.
pub fn assign_overrides<'a, T>(
    overrides: &'a BTreeMap<String, T>,
    endpoints: &[Endpoint],
) -> Result<Vec<Option<&'a T>>, OverrideError> {
    let mut values = vec![None; endpoints.len()];
    for (name, value) in overrides {
        let is_key = endpoints.iter().any(|endpoint| endpoint.has_key(name));
        let is_match = |endpoint: &Endpoint| {
            if is_key { endpoint.has_key(name) } else { endpoint.service == name }
        };
        let matches: Vec<_> = endpoints.iter().filter(|endpoint| is_match(endpoint)).collect();
        check_single_backend(name, &matches)?;
        for (slot, endpoint) in values.iter_mut().zip(endpoints) {
            if is_match(endpoint) {
                *slot = Some(value);
            }
        }
    }
    Ok(values)
}

/// Fails unless `matches` is non-empty and all of them belong to the same backend.
fn check_single_backend(name: &str, matches: &[&Endpoint]) -> Result<(), OverrideError> {
    let first = matches.first().ok_or_else(|| OverrideError::UnknownBackend(name.into()))?;
    if matches.iter().all(|endpoint| endpoint.has_same_backend(first)) {
        return Ok(());
    }
    let share_key = matches.iter().all(|endpoint| endpoint.backend_key() == first.backend_key());
    let choices: BTreeSet<String> = matches
        .iter()
        .map(
            |endpoint| {
                if share_key { endpoint.qualified_key() } else { endpoint.backend_key().into() }
            },
        )
        .collect();
    Err(OverrideError::AmbiguousBackend {
        name: name.into(),
        choices: choices.into_iter().collect(),
    })
}
