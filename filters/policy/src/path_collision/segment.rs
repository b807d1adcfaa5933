//! Matches the segments of a path against those of a path template. All text is in lower case.

use percent_encoding::percent_decode_str;
use toolgate_validate::mapping::{Mapping, Style};

/// One segment of a path template.
pub struct Segment {
    /// The literal texts before, between and after the placeholders. Any of them may be empty.
    literals: Vec<String>,
}

impl Segment {
    /// Creates a segment without placeholders from percent-encoded `text`.
    pub fn from_literal(text: &str) -> Segment {
        Segment { literals: vec![decode_to_lowercase(text)] }
    }

    /// Parses `template`, a segment of the path of `mapping`. The prefix that a placeholder's style
    /// adds to its value is treated as literal text.
    pub fn parse(template: &str, mapping: &Mapping) -> Segment {
        let mut literals = Vec::new();
        // Literal texts and placeholder names alternate.
        let mut pieces = template.split(['{', '}']);
        while let Some(literal) = pieces.next() {
            let parameter = pieces.next().and_then(|name| mapping.find_path_parameter(name));
            let style_prefix = match parameter.map(|(_, parameter)| parameter.style) {
                Some(Style::Label) => ".",
                Some(Style::Matrix) => ";",
                _ => "",
            };
            literals.push(literal.to_lowercase() + style_prefix);
        }
        Segment { literals }
    }

    /// Returns the segment's text, if it has no placeholder.
    pub fn as_literal(&self) -> Option<&str> {
        if let [literal] = self.literals.as_slice() { Some(literal) } else { None }
    }

    /// Whether `text` matches, with or without its `;` parameters. Servlet containers remove those
    /// before they route.
    fn matches_request_segment(&self, text: &str) -> bool {
        self.matches_text(text)
            || text.split_once(';').is_some_and(|(name, _)| self.matches_text(name))
    }

    /// Whether this segment matches `other` for all values of the placeholders in `other`.
    fn subsumes(&self, other: &Segment) -> bool {
        // No literal contains NUL, so only a placeholder of `self` can match one.
        self.matches_text(&other.literals.join("\0"))
    }

    fn matches_text(&self, text: &str) -> bool {
        let [prefix, infixes @ .., suffix] = self.literals.as_slice() else {
            return self.literals == [text];
        };
        let Some(mut rest) = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix))
        else {
            return false;
        };
        for infix in infixes {
            let Some((_, after_infix)) = rest.split_once(infix) else { return false };
            rest = after_infix;
        }
        true
    }
}

/// Whether a server could route the decoded segments of `path` to `template`.
pub fn matches_template(path: &[&str], template: &[Segment]) -> bool {
    template.len() == path.len()
        && template.iter().zip(path).all(|(segment, text)| segment.matches_request_segment(text))
}

/// Whether the template `other` may match some, but not all, of the paths that `own` generates. If
/// it matches all of them, `own` is the more specific template, which a server prefers.
pub fn may_take_precedence(other: &[Segment], own: &[Segment]) -> bool {
    let mut pairs = other.iter().zip(own);
    other.len() == own.len()
        && pairs
            .clone()
            .all(|(other, own)| own.as_literal().is_none_or(|it| other.matches_text(it)))
        && !pairs.all(|(other, own)| other.subsumes(own))
}

/// Percent-decodes `text`, and converts it to lower case.
pub fn decode_to_lowercase(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}
