//! A regex without look-around that consumes fuel for compilation and for each search.

use crate::cost::RegexCost;
use crate::fuel::consume_fuel;
use regex::Regex;
use regex_syntax::Error;
use std::ops::Range;

/// A compiled regex in the syntax of the `regex` crate. Each search consumes fuel in advance, and
/// finds no match if the fuel is exhausted.
#[derive(Debug)]
pub struct MeteredRegex {
    regex: Regex,
    cost: RegexCost,
}

/// Why a regex cannot be compiled. The message is a predicate, to be printed after the regex.
#[derive(Debug, thiserror::Error)]
pub enum RegexError {
    /// The regex has the syntax error that the string describes.
    #[error("is not a valid regex: {0}")]
    Syntax(String),
    /// The compiled regex would exceed the engine's size limit or the remaining fuel.
    #[error("is too large to compile")]
    TooLarge,
}

impl RegexError {
    /// Determines why `source`, a regex without look-around, failed to compile.
    pub fn diagnose(source: &str) -> RegexError {
        match regex_syntax::parse(source) {
            Err(Error::Parse(error)) => RegexError::Syntax(error.kind().to_string()),
            Err(Error::Translate(error)) => RegexError::Syntax(error.kind().to_string()),
            _ => RegexError::TooLarge,
        }
    }

    /// Returns advice on how to correct the regex.
    pub fn suggest_fix(&self) -> &'static str {
        match self {
            RegexError::Syntax(_) => "correct the regex",
            RegexError::TooLarge => "use smaller repetition counts",
        }
    }
}

impl MeteredRegex {
    /// Compiles `source`, consuming fuel for the compilation.
    pub fn new(source: &str) -> Result<MeteredRegex, RegexError> {
        let cost = RegexCost::from_source(&replace_unicode_flags(source))
            .ok_or_else(|| RegexError::diagnose(source))?;
        if !consume_fuel(cost.compile_steps()) {
            return Err(RegexError::TooLarge);
        }
        let regex = Regex::new(source).map_err(|_| RegexError::diagnose(source))?;
        Ok(MeteredRegex { regex, cost })
    }

    /// Returns true if the regex matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        consume_fuel(self.cost.estimate_search_steps(text.len())) && self.regex.is_match(text)
    }

    /// Returns the byte ranges of the non-empty matches in `text`.
    ///
    /// Each match consumes further fuel, because finding its end may scan the rest of `text`.
    pub fn find_matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let has_fuel = consume_fuel(self.cost.estimate_search_steps(text.len()));
        self.regex
            .find_iter(text)
            .take(if has_fuel { usize::MAX } else { 0 })
            .take_while(|found| {
                consume_fuel(self.cost.estimate_overrun_steps(text.len() - found.end()))
            })
            .map(|found| found.range())
            .filter(|range| !range.is_empty())
    }
}

/// Replaces the flag `u` with `s` in each group such as `(?-u:...)`. The parser that estimates costs
/// rejects `-u`, and neither flag affects the estimate.
fn replace_unicode_flags(source: &str) -> String {
    let mut groups = source.split("(?");
    let mut output = String::from(groups.next().unwrap_or_default());
    for group in groups {
        let body = group.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
        let flags = group.strip_suffix(body).unwrap_or_default();
        output.extend(["(?", &flags.replace('u', "s"), body]);
    }
    output
}

#[cfg(test)]
mod tests {
    use super::MeteredRegex;
    use crate::cost::RegexCost;
    use crate::fuel::run_with_fuel;

    #[test]
    fn simple_repetition_matches_many_times_within_the_limit() {
        let text = "a1@b ".repeat(100_000);
        for source in [r"\d+", r"(?-u:\d)+", r"(?-u)\w+@\w+", r"(?is-u)A\d"] {
            assert_eq!(
                run_with_fuel(text.len(), || MeteredRegex::new(source)
                    .unwrap()
                    .find_matches(&text)
                    .count()),
                Ok(100_000)
            );
        }
    }

    #[test]
    fn cost_estimation_consumes_fuel() {
        assert!(run_with_fuel(0, || RegexCost::from_source(&r"\w+:".repeat(20_000))).is_err());
    }

    #[test]
    fn only_quadratic_match_iteration_exhausts_the_fuel() {
        let text = "a".repeat(100_000);
        let count_matches = |source| {
            run_with_fuel(0, || MeteredRegex::new(source).unwrap().find_matches(&text).count())
        };
        assert_eq!(count_matches("a{4}"), Ok(25_000));
        assert_eq!(count_matches("a+"), Ok(1));
        assert!(count_matches("[a-z]+@|[a-z]").is_err());
    }
}
