//! Estimates the worst-case cost of a regex from its syntax tree.

use crate::fuel::consume_fuel;
use fancy_regex::{Assertion, Expr};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// The `max_length` of an expression whose matches have no length limit.
const UNBOUNDED: u64 = u64::MAX;
/// With up to this many active NFA states, a search costs about one step per byte.
const MAX_CHEAP_STATES: u64 = 64;
/// The bytes that a linear scan processes in one step.
const SCAN_BYTES_PER_STEP: u64 = 16;
/// The cost of compiling one character of a regex.
const COMPILE_CHAR_STEPS: u64 = 8;
/// The cost of compiling a Unicode class such as `\p{L}`, which takes about 50 KB of memory.
const COMPILE_UNICODE_CLASS_STEPS: u64 = 2048;
/// The cost of parsing a character class during the estimation itself.
const PARSE_CLASS_STEPS: u64 = 256;

/// An upper estimate of the fuel that a regex, or a subexpression of one, needs.
#[derive(Clone, Copy, Debug)]
pub struct RegexCost {
    /// The cost if the expression starts at one fixed offset in the text.
    anchored: ByteCost,
    /// The cost if the expression can start at any offset, so that many attempts run concurrently.
    unanchored: ByteCost,
    /// The length of the shortest match, in characters.
    min_length: u64,
    /// The length of the longest match, in characters, or [`UNBOUNDED`].
    max_length: u64,
    /// The expression needs the backtracking engine.
    backtracks: bool,
    /// Some subexpression is searched separately, and may scan to the end of the text.
    scans_to_end: bool,
    /// A search may scan far past the end of the match that it returns.
    overruns_match: bool,
    compile_steps: u64,
}

/// The work that a search may do at each byte of the text.
#[derive(Clone, Copy, Debug, Default)]
struct ByteCost {
    /// The number of NFA states that can be active at once.
    active_states: u64,
    /// A look-around or backreference may scan the text again from each byte.
    rescans: bool,
}

impl ByteCost {
    fn saturating_add(self, other: ByteCost) -> ByteCost {
        ByteCost {
            active_states: self.active_states.saturating_add(other.active_states),
            rescans: self.rescans || other.rescans,
        }
    }
}

impl RegexCost {
    const EMPTY: RegexCost = RegexCost::from_literal_length(0);

    /// Estimates the cost of the regex `source`. Returns `None` if it has a syntax error.
    pub fn from_source(source: &str) -> Option<RegexCost> {
        let tree = Expr::parse_tree(source).ok()?;
        Some(RegexCost::from_expr(&tree.expr))
    }

    /// Returns the steps for one search of `text_bytes` bytes, excluding backtracking.
    pub fn estimate_search_steps(&self, text_bytes: usize) -> u64 {
        let text_bytes = text_bytes as u64;
        let active_states = self.unanchored.active_states.min(text_bytes);
        let mut steps_per_byte = 1 + active_states.saturating_sub(MAX_CHEAP_STATES);
        if self.unanchored.rescans {
            steps_per_byte += text_bytes / SCAN_BYTES_PER_STEP;
        }
        text_bytes.saturating_mul(steps_per_byte)
    }

    /// Returns the steps for each backtrack during a search of `text_bytes` bytes.
    pub fn estimate_backtrack_steps(&self, text_bytes: usize) -> u64 {
        if self.backtracks { estimate_scan_steps(self.scans_to_end, text_bytes) } else { 0 }
    }

    /// Returns the steps for finding the end of a match that `remaining_bytes` bytes follow.
    pub fn estimate_overrun_steps(&self, remaining_bytes: usize) -> u64 {
        estimate_scan_steps(self.overruns_match, remaining_bytes)
    }

    /// Returns the steps for compiling the regex.
    pub fn compile_steps(&self) -> u64 {
        self.compile_steps
    }

    const fn from_literal_length(length: u64) -> RegexCost {
        RegexCost {
            anchored: ByteCost { active_states: if length > 0 { 1 } else { 0 }, rescans: false },
            unanchored: ByteCost { active_states: length, rescans: false },
            min_length: length,
            max_length: length,
            backtracks: false,
            scans_to_end: false,
            overruns_match: false,
            compile_steps: length * COMPILE_CHAR_STEPS,
        }
    }

    fn from_expr(expr: &Expr) -> RegexCost {
        match expr {
            Expr::Empty | Expr::Assertion(_) => RegexCost::EMPTY,
            Expr::Literal { val, .. } => RegexCost::from_literal_length(val.chars().count() as u64),
            Expr::Delegate { inner, .. } if has_unicode_class(inner) => RegexCost {
                compile_steps: COMPILE_UNICODE_CLASS_STEPS,
                ..RegexCost::from_literal_length(1)
            },
            Expr::Any { .. } | Expr::Delegate { .. } => RegexCost::from_literal_length(1),
            Expr::Concat(parts) => RegexCost::from_concatenation(parts),
            Expr::Group(_) | Expr::Alt(_) => RegexCost::from_children(expr),
            Expr::Repeat { child, lo, hi, .. } => {
                RegexCost::from_expr(child).apply_repetition(*lo, *hi)
            }
            _ => RegexCost::from_backtracking_expr(expr),
        }
    }

    /// Treats the children of `expr` as alternatives.
    fn from_children(expr: &Expr) -> RegexCost {
        let children = expr.children_iter().map(RegexCost::from_expr);
        children.reduce(RegexCost::add_alternative).unwrap_or(RegexCost::EMPTY)
    }

    /// Estimates a look-around, a backreference, or another construct that requires backtracking.
    fn from_backtracking_expr(expr: &Expr) -> RegexCost {
        let inner = RegexCost::from_children(expr);
        let is_look_around = matches!(expr, Expr::LookAround(..));
        let scans_to_end = !is_look_around || inner.max_length == UNBOUNDED || inner.scans_to_end;
        RegexCost {
            unanchored: ByteCost { rescans: scans_to_end, ..inner.unanchored },
            min_length: 0,
            max_length: if is_look_around { 0 } else { UNBOUNDED },
            backtracks: true,
            scans_to_end,
            ..inner
        }
    }

    fn from_concatenation(parts: &[Expr]) -> RegexCost {
        let part_costs: Vec<RegexCost> = parts.iter().map(RegexCost::from_expr).collect();
        let state_count = part_costs
            .iter()
            .map(|cost| cost.unanchored.active_states)
            .fold(0, u64::saturating_add);
        let mut total = RegexCost::EMPTY;
        // The number of offsets at which the next part can start, if the first part is anchored.
        let mut start_offset_count = 1_u64;
        for (index, part) in part_costs.into_iter().enumerate() {
            let anchored_states = part.anchored.active_states.saturating_mul(start_offset_count);
            let part_cost = ByteCost {
                active_states: part.unanchored.active_states.min(anchored_states),
                rescans: if start_offset_count <= MAX_CHEAP_STATES {
                    part.anchored.rescans
                } else {
                    part.unanchored.rescans
                },
            };
            total = RegexCost {
                anchored: total.anchored.saturating_add(part_cost),
                min_length: total.min_length.saturating_add(part.min_length),
                max_length: total.max_length.saturating_add(part.max_length),
                overruns_match: total.overruns_match || part.overruns_match,
                ..total.add_alternative(part)
            };
            // This refinement parses character classes, so it is skipped for regexes with few states.
            let has_unique_end = state_count > MAX_CHEAP_STATES
                && parts.get(index..).is_some_and(starts_with_delimited_repetition);
            if !has_unique_end {
                start_offset_count =
                    start_offset_count.saturating_add(part.max_length - part.min_length);
            }
        }
        let is_anchored = parts.first() == Some(&Expr::Assertion(Assertion::StartText));
        if is_anchored { RegexCost { unanchored: total.anchored, ..total } } else { total }
    }

    /// Returns the cost of the alternation `self|other`.
    fn add_alternative(self, other: RegexCost) -> RegexCost {
        let max_length = self.max_length.max(other.max_length);
        RegexCost {
            anchored: self.anchored.saturating_add(other.anchored),
            unanchored: self.unanchored.saturating_add(other.unanchored),
            min_length: self.min_length.min(other.min_length),
            max_length,
            backtracks: self.backtracks || other.backtracks,
            scans_to_end: self.scans_to_end || other.scans_to_end,
            overruns_match: max_length == UNBOUNDED,
            compile_steps: self.compile_steps.saturating_add(other.compile_steps),
        }
    }

    /// Returns the cost of `self{min_count,max_count}`. A `max_count` of `usize::MAX` is unbounded.
    fn apply_repetition(self, min_count: usize, max_count: usize) -> RegexCost {
        let is_unbounded = max_count == usize::MAX;
        // The engine compiles one copy of the expression for each counted repetition.
        let copy_count = if is_unbounded { min_count.saturating_add(1) } else { max_count } as u64;
        let unanchored = ByteCost {
            active_states: self.unanchored.active_states.saturating_mul(copy_count),
            ..self.unanchored
        };
        let anchored = if self.min_length == self.max_length {
            // Copies of a fixed length are active one at a time.
            ByteCost { active_states: self.anchored.active_states, ..unanchored }
        } else if copy_count == 1 && !is_unbounded {
            self.anchored
        } else {
            unanchored
        };
        let max_count = if is_unbounded { UNBOUNDED } else { max_count as u64 };
        RegexCost {
            anchored,
            unanchored,
            min_length: self.min_length.saturating_mul(min_count as u64),
            max_length: self.max_length.saturating_mul(max_count),
            backtracks: self.backtracks,
            scans_to_end: self.scans_to_end || (is_unbounded && !self.backtracks),
            overruns_match: self.max_length == UNBOUNDED,
            compile_steps: self.compile_steps.saturating_mul(copy_count),
        }
    }
}

fn estimate_scan_steps(scans_to_end: bool, text_bytes: usize) -> u64 {
    if scans_to_end { 1 + text_bytes as u64 / SCAN_BYTES_PER_STEP } else { 1 }
}

fn has_unicode_class(source: &str) -> bool {
    [r"\p", r"\P", r"\w", r"\W"].iter().any(|class| source.contains(class))
}

/// Returns true if `parts` starts with a repeated character class and a delimiter outside that
/// class, as in `[a-z]+:` or `\s*\S`. Such a repetition can end at only one offset.
fn starts_with_delimited_repetition(parts: &[Expr]) -> bool {
    let [Expr::Repeat { child, .. }, next, ..] = parts else { return false };
    let delimiter = match next {
        Expr::Literal { val, casei: false } => val
            .chars()
            .next()
            .map(|first| ClassUnicode::new([ClassUnicodeRange::new(first, first)])),
        other => parse_class(other),
    };
    let Some(mut intersection) = delimiter else { return false };
    let Some(repeated_class) = parse_class(child) else { return false };
    intersection.intersect(&repeated_class);
    intersection.ranges().is_empty()
}

/// Returns the characters that `expr` matches, if it is a case-sensitive character class.
fn parse_class(expr: &Expr) -> Option<ClassUnicode> {
    let Expr::Delegate { inner, casei: false } = expr else { return None };
    if !consume_fuel(PARSE_CLASS_STEPS) {
        return None;
    }
    match regex_syntax::parse(inner).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::RegexCost;

    fn estimate_steps_per_byte(source: &str) -> u64 {
        RegexCost::from_source(source).unwrap().estimate_search_steps(1 << 20) >> 20
    }

    #[test]
    fn common_patterns_cost_one_step_per_byte() {
        for source in [
            "^.{1,5000}$",
            "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}",
            "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
            r"^(?!\s*$).+",
            r"^(?=.*[A-Z])(?=.*\d).{8,}$",
            "^((?!foo).)*$",
            r"^\s*\S.{0,4999}$",
            r"^https?://\S{1,2048}$",
            r"^arn:[a-z-]+:iam::\d+:role/.{1,512}$",
            "^data:image/(png|jpeg);base64,[A-Za-z0-9+/=]{1,10000}$",
        ] {
            assert_eq!(estimate_steps_per_byte(source), 1, "{source}");
        }
    }

    #[test]
    fn patterns_with_many_states_or_rescans_cost_more() {
        for source in [
            "a[ab]{5000}[^ab]",
            "^.*a[ab]{5000}",
            "^[ab]*a[ab]{5000}",
            r"^\w*\d.{5000}",
            "(?=.*[0-9])a",
            "^(?:(?=.*x).)*$",
        ] {
            assert!(estimate_steps_per_byte(source) > 4000, "{source}");
        }
    }
}
