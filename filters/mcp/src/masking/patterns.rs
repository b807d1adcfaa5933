//! A regex that says what to mask. Where regex dialects interpret it differently, a match under
//! either interpretation is masked.

use toolgate_budget::{MeteredRegex, RegexError, normalize_regex};
use toolgate_protocol::MASK;

pub struct MaskPatterns(Vec<MeteredRegex>);

impl MaskPatterns {
    pub fn compile(source: &str) -> Result<MaskPatterns, RegexError> {
        let normalized = normalize_regex(source, r"(?-u:\b)");
        let mut patterns = vec![MeteredRegex::new(&normalized)?];
        if normalized != source {
            patterns.extend(MeteredRegex::new(source));
        }
        Ok(MaskPatterns(patterns))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(text))
    }

    /// Replaces each match. If there is none, it replaces all of `text`.
    pub fn mask_text(&self, text: &str) -> String {
        let mut ranges: Vec<_> =
            self.0.iter().flat_map(|pattern| pattern.find_matches(text)).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let mut out = String::new();
        let mut masked_end = 0;
        for range in ranges {
            if let Some(unmasked) = text.get(masked_end..range.start) {
                out.extend([unmasked, MASK]);
            }
            masked_end = masked_end.max(range.end);
        }
        out + if masked_end == 0 { MASK } else { text.get(masked_end..).unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use super::{MASK, MaskPatterns};

    #[test]
    fn a_match_under_either_dialect_is_masked_once() {
        for (source, text, expected) in [
            (r"\b\d{4}\b", "号1234是 1234 a1234", "号#是 # a1234"),
            (r"key=\S+?\b", "key=päss1 ok", "# ok"),
            (r"\b\d{4} \d{4}\b", "号0000 1111 2222", "号#"),
            (r"\<\d{4}\>", "pin 1234 <5678>", "pin # #"),
            (r"\d{2}", "1234", "##"),
            (r"[\w-.]+@", "to a-b@c", "to #c"),
        ] {
            assert_eq!(
                MaskPatterns::compile(source).unwrap().mask_text(text),
                expected.replace('#', MASK)
            );
        }
    }
}
