//! Renders config errors and notices with an excerpt of their source.

use std::{
    env, fmt,
    io::{self, IsTerminal},
    ops::Range,
    sync::Arc,
};

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, Severity, SourceCode,
};
use toolgate_config::Problem;

use crate::format::format_count;

/// The maximum size of a three-line excerpt. A longer one is minified JSON, and is not printed.
const MAX_EXCERPT_BYTES: usize = 1200;

/// The name and contents of a config file.
pub type SourceText = Arc<NamedSource<String>>;

/// An error or notice about a config, with an optional source location and suggested fix.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    message: String,
    fix: Option<String>,
    severity: Severity,
    location: Option<(SourceText, Range<usize>)>,
}

impl Diagnostic {
    /// Creates an error with no location or fix.
    pub fn error(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), fix: None, severity: Severity::Error, location: None }
    }

    /// Lowers the severity to a notice.
    pub fn into_notice(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Adds a suggested fix. An empty one is ignored.
    pub fn with_fix(self, fix: impl fmt::Display) -> Self {
        Self { fix: Some(fix.to_string()).filter(|fix| !fix.is_empty()), ..self }
    }

    /// Points the diagnostic at the byte `range` of `text`.
    pub fn with_location(mut self, text: &SourceText, range: Range<usize>) -> Self {
        if has_printable_excerpt(text, &range) {
            self.location = Some((text.clone(), range));
        } else {
            self.message = format!("{}: {}", format_position(text, &range), self.message);
        }
        self
    }

    /// Renders the diagnostic for stderr, in color if that is a terminal and `NO_COLOR` is unset.
    pub fn render(&self) -> String {
        let use_color = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
        let theme =
            if use_color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let mut rendered = String::new();
        match GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .render_report(&mut rendered, self)
        {
            Ok(()) => rendered,
            Err(fmt::Error) => self.message.clone(),
        }
    }
}

fn has_printable_excerpt(text: &SourceText, range: &Range<usize>) -> bool {
    text.read_span(&range.clone().into(), 1, 1)
        .is_ok_and(|excerpt| excerpt.data().len() <= MAX_EXCERPT_BYTES)
}

/// Formats the start of `range` as `file:line:column`.
pub fn format_position(text: &SourceText, range: &Range<usize>) -> String {
    match text.read_span(&range.clone().into(), 0, 0) {
        Ok(excerpt) => format!("{}:{}:{}", text.name(), excerpt.line() + 1, excerpt.column() + 1),
        Err(_) => text.name().to_owned(),
    }
}

impl miette::Diagnostic for Diagnostic {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.fix.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.location.as_ref()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(self.location.as_ref()?.1.clone()))))
    }
}

/// The errors that make a config invalid.
#[derive(Debug)]
pub struct ConfigError(pub Vec<Diagnostic>);

impl ConfigError {
    /// Returns an error with `problems`, or `Ok` if there are none.
    pub fn fail_if_any(problems: Vec<Diagnostic>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "config rejected: {}", format_count(self.0.len(), "problem"))?;
        for problem in &self.0 {
            write!(f, "\n\n{}", problem.render().trim_end())?;
        }
        Ok(())
    }
}

impl std::error::Error for ConfigError {}

/// Problems in a document that has no source text, displayed one per line.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct ProblemList(pub Vec<Problem>);
