//! Replaces the engine's `pattern` keyword with one that consumes fuel for each search.

use crate::metered::{Metered, MeteredText};
use fancy_regex::{Regex, RegexBuilder};
use jsonschema::json::{JsonTextNode, Node};
use jsonschema::{Keyword, ValidationError};
use jsonschema_regex::{RepeatedClass, Search};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use toolgate_budget::{MeteredRegex, RegexCost, RegexError, consume_fuel, normalize_regex};

/// `fancy_regex` does not report how often a search backtracked. A search therefore runs under each
/// of these limits in turn until it finishes, and each attempt is charged for its full limit.
const BACKTRACK_LIMITS: [usize; 6] = [16, 128, 1024, 8192, 65_536, 1 << 20];

/// A compiled ECMAScript regex from a schema.
pub(crate) enum SchemaRegex {
    /// `^X{m,n}$` for a character class `X`, which is matched by counting characters.
    RepeatedClass(RepeatedClass),
    /// A regex for the `regex` crate, which has no look-around.
    Standard(Box<MeteredRegex>),
    /// A regex for `fancy_regex`, which may backtrack.
    Backtracking(Box<BacktrackingRegex>),
}

impl SchemaRegex {
    /// Compiles the value of a `pattern` keyword, which may use the syntax of other regex dialects.
    fn compile_normalized(source: &str) -> Result<SchemaRegex, RegexError> {
        let source = normalize_regex(source, r"\b");
        // ECMAScript's word boundary is ASCII-only, which only the `regex` crate supports.
        if (source.contains(r"\b") || source.contains(r"\B"))
            && let Ok(translated) = jsonschema_regex::to_standard_regex(&source)
            && let Ok(regex) = MeteredRegex::new(&translated)
        {
            return Ok(SchemaRegex::Standard(Box::new(regex)));
        }
        SchemaRegex::compile(&source)
    }

    /// Compiles `ecma_source` with the same semantics as the schema engine.
    pub fn compile(ecma_source: &str) -> Result<SchemaRegex, RegexError> {
        let build_syntax_error = || match diagnose_error(ecma_source) {
            RegexError::TooLarge => RegexError::Syntax("it is not ECMAScript".into()),
            syntax_error => syntax_error,
        };
        let translated =
            jsonschema_regex::to_rust_regex(ecma_source).map_err(|()| build_syntax_error())?;
        let source = match jsonschema_regex::search_form(ecma_source, &translated) {
            Some(Search::RepeatedClass(class)) => return Ok(SchemaRegex::RepeatedClass(class)),
            Some(Search::Collapsed(source)) => source,
            None => translated.into(),
        };
        let cost = RegexCost::from_source(&source).ok_or_else(build_syntax_error)?;
        if !consume_fuel(cost.compile_steps()) {
            return Err(RegexError::TooLarge);
        }
        let regex = BacktrackingRegex { source, cost, engines: Default::default() };
        if regex.get_engine(0).is_none() {
            return Err(diagnose_error(&regex.source));
        }
        Ok(SchemaRegex::Backtracking(Box::new(regex)))
    }

    pub fn is_match(&self, text: &str) -> bool {
        match self {
            SchemaRegex::RepeatedClass(class) => {
                consume_fuel(text.len() as u64 / 4) && class.is_match(text)
            }
            SchemaRegex::Standard(regex) => regex.is_match(text),
            SchemaRegex::Backtracking(regex) => regex.is_match(text),
        }
    }
}

/// Determines why `source` failed to compile. Look-around and backreferences are valid in a schema,
/// so they are replaced first, to keep the parser from reporting them as the cause.
fn diagnose_error(source: &str) -> RegexError {
    let mut simplified = source.replace(r"\1", "1");
    for look_around in ["(?=", "(?!", "(?<=", "(?<!"] {
        simplified = simplified.replace(look_around, "(");
    }
    RegexError::diagnose(&simplified)
}

pub(crate) struct BacktrackingRegex {
    source: String,
    cost: RegexCost,
    /// The regex compiled with each of [`BACKTRACK_LIMITS`], on first use.
    engines: [OnceLock<Option<Regex>>; BACKTRACK_LIMITS.len()],
}

impl BacktrackingRegex {
    fn get_engine(&self, limit_index: usize) -> Option<&Regex> {
        let limit = *BACKTRACK_LIMITS.get(limit_index)?;
        let compile = || RegexBuilder::new(&self.source).backtrack_limit(limit).build().ok();
        self.engines.get(limit_index)?.get_or_init(compile).as_ref()
    }

    fn is_match(&self, text: &str) -> bool {
        let search_steps = self.cost.estimate_search_steps(text.len());
        let backtrack_steps = self.cost.estimate_backtrack_steps(text.len());
        for (index, limit) in BACKTRACK_LIMITS.into_iter().enumerate() {
            if !consume_fuel(search_steps.saturating_add(backtrack_steps * limit as u64)) {
                break;
            }
            if let Some(engine) = self.get_engine(index)
                && let Ok(is_match) = engine.is_match(text)
            {
                return is_match;
            }
        }
        // An unfinished search must fail the entire validation, because `not` would turn a mere
        // mismatch into a success.
        consume_fuel(u64::MAX)
    }
}

/// The `pattern` regexes of one schema. Each distinct source is compiled once.
#[derive(Default)]
pub(crate) struct PatternCache {
    regexes_by_source: Mutex<BTreeMap<String, Arc<SchemaRegex>>>,
}

impl PatternCache {
    /// Builds the validator for a `pattern` keyword with the given `value`.
    pub fn compile_keyword<'a>(
        &self,
        value: &'a Value,
    ) -> Result<Box<dyn for<'i> Keyword<'i, MeteredText>>, ValidationError<'a>> {
        let source = value.as_str().ok_or_else(|| ValidationError::custom("not a string"))?;
        let regex = self
            .get_or_compile(source)
            .map_err(|error| ValidationError::custom(format!("`{source}` {error}")))?;
        Ok(Box::new(PatternKeyword { regex }))
    }

    fn get_or_compile(&self, source: &str) -> Result<Arc<SchemaRegex>, RegexError> {
        let mut regexes = self.regexes_by_source.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(regex) = regexes.get(source) {
            return Ok(regex.clone());
        }
        let regex = Arc::new(SchemaRegex::compile_normalized(source)?);
        regexes.insert(source.into(), regex.clone());
        Ok(regex)
    }
}

struct PatternKeyword {
    regex: Arc<SchemaRegex>,
}

impl<'i> Keyword<'i, MeteredText> for PatternKeyword {
    fn validate(&self, instance: Metered<JsonTextNode<'i>>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        // Charges for the violation, as the built-in keywords do by making the same call.
        instance.lazy_value();
        Err(ValidationError::custom("pattern"))
    }

    fn is_valid(&self, instance: Metered<JsonTextNode<'i>>) -> bool {
        instance.as_string().is_none_or(|text| self.regex.is_match(&text))
    }
}
