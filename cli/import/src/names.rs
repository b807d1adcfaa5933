//! Generates tool names that every model provider accepts: `[A-Za-z0-9_-]{1,64}`.

use std::collections::BTreeMap;
use toolgate_validate::digest;

const MAX_NAME_LENGTH: usize = 64;
const HASH_SUFFIX_LENGTH: usize = "_01234567".len();

/// The name requested for one tool.
pub struct NameRequest {
    /// The preferred name, which may be invalid or not unique.
    pub name: String,
    /// A stable, unique identifier of the tool. Its hash disambiguates the name.
    pub identity: String,
}

/// Replaces each run of characters outside `[A-Za-z0-9_-]` with one `_`, or removes it if it is at
/// the start or end of `text`.
pub fn sanitize_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Returns a valid, unique name for each request, in the same order.
///
/// The result does not depend on the order of the requests. If two request the same name, both get
/// a hash suffix, so a later import never transfers a name from one tool to another.
pub fn assign_names(requests: &[NameRequest]) -> Vec<String> {
    let mut raw_counts = BTreeMap::new();
    let mut sanitized_counts = BTreeMap::new();
    for request in requests {
        *raw_counts.entry(&request.name).or_insert(0) += 1;
        *sanitized_counts.entry(sanitize_name(&request.name)).or_insert(0) += 1;
    }
    let assign_name = |request: &NameRequest| {
        let name = sanitize_name(&request.name);
        // A name that is already valid takes precedence over others that sanitize to it.
        let request_count =
            if name == request.name { raw_counts.get(&name) } else { sanitized_counts.get(&name) };
        if request_count == Some(&1) && (1..=MAX_NAME_LENGTH).contains(&name.len()) {
            name
        } else {
            add_hash_suffix(&name, &request.identity)
        }
    };
    requests.iter().map(assign_name).collect()
}

fn add_hash_suffix(name: &str, identity: &str) -> String {
    let truncated: String = name.chars().take(MAX_NAME_LENGTH - HASH_SUFFIX_LENGTH).collect();
    let prefix = if truncated.is_empty() { "tool" } else { truncated.trim_end_matches('_') };
    let hash = digest::truncate_to_u64(digest::hash_value(&identity.into())) >> 32;
    format!("{prefix}_{hash:08x}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn valid_name_takes_precedence_over_sanitized_duplicate() {
        let names = assign_names(
            &["a.b", "a_b", "repos/get"]
                .map(|name| NameRequest { name: name.into(), identity: name.into() }),
        );
        assert!(names[0].starts_with("a_b_"));
        assert_eq!(names[1..], ["a_b", "repos_get"]);
    }

    #[test]
    fn names_are_valid_unique_and_independent_of_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let long = "x".repeat(40);
        let mut generate_name = || {
            (0..random.usize(..4))
                .map(|_| random.choice(["a", ".", "_", "é", &long]).unwrap())
                .collect()
        };
        let mut requests: Vec<NameRequest> = (0..500)
            .map(|index| NameRequest { name: generate_name(), identity: index.to_string() })
            .collect();
        let names = assign_names(&requests);
        assert!(
            names.iter().all(|name| (1..=64).contains(&name.len()) && sanitize_name(name) == *name)
        );
        assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), 500);
        requests.reverse();
        assert!(assign_names(&requests).iter().rev().eq(&names));
    }
}
