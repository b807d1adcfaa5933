//! Suggests the intended name for a misspelled one.

use alloc::vec::Vec;

/// Returns the candidate with the smallest edit distance from `name`, ignoring case and punctuation.
/// The distance must be at most 2, or 1 for a name of up to four characters.
pub fn find_closest_match<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = normalize_name(name);
    let max_distance = if name.len() <= 4 { 1 } else { 2 };
    candidates
        .into_iter()
        .map(|candidate| (compute_edit_distance(&name, &normalize_name(candidate)), candidate))
        .filter(|(distance, _)| *distance <= max_distance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Returns the ASCII letters and digits of `name`, in lowercase.
pub(crate) fn normalize_name(name: &str) -> Vec<u8> {
    name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()).collect()
}

/// Returns the Levenshtein distance, except that a transposition counts as one edit and not two.
/// The `strsim` crate cannot be used, because it requires `std`.
fn compute_edit_distance(source: &[u8], target: &[u8]) -> usize {
    let mut row: Vec<usize> = (1..=target.len()).collect();
    for (row_index, source_byte) in source.iter().enumerate() {
        let mut diagonal = row_index;
        let mut left = row_index + 1;
        for (above, target_byte) in row.iter_mut().zip(target) {
            left =
                (diagonal + usize::from(source_byte != target_byte)).min(left + 1).min(*above + 1);
            diagonal = core::mem::replace(above, left);
        }
    }
    let distance = row.last().copied().unwrap_or(source.len());
    if distance == 2 && sort_bytes(source) == sort_bytes(target) { 1 } else { distance }
}

fn sort_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut sorted = bytes.to_vec();
    sorted.sort_unstable();
    sorted
}

#[cfg(test)]
mod tests {
    use super::find_closest_match;

    #[test]
    fn only_similar_names_are_suggested() {
        let keys = ["path", "method", "inputSchema"];
        assert_eq!(find_closest_match("pth", keys), Some("path"));
        assert_eq!(find_closest_match("paht", keys), Some("path"));
        assert_eq!(find_closest_match("input_schema", keys), Some("inputSchema"));
        assert_eq!(find_closest_match("metod", keys), Some("method"));
        assert_eq!(find_closest_match("owner", keys), None);
    }
}
