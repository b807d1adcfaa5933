//! Diagnostics for a config document: what is wrong, where it is, and how to fix it.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::fmt;

/// Whether a [`Problem`] prevents the document from loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The document is rejected.
    Error,
    /// The document loads, but may not do what its author expects.
    Notice,
}

/// The category of a [`Problem`], for callers that handle some categories specially.
///
/// Code must branch on this and never on [`Problem::message`], whose wording may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemCode {
    /// The key at the problem's path is not a setting, and is rejected.
    UnknownKey,
    /// The setting at the problem's path is accepted for compatibility, but has no effect.
    NoEffect,
    /// Any other problem.
    Other,
}

/// One error or notice about a config document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Whether the document is rejected.
    pub severity: Severity,
    /// The machine-readable category.
    pub code: ProblemCode,
    /// Keys and list indexes from the document's root. The last segments may name a missing key.
    pub path: Vec<String>,
    /// The name of the tool that the problem concerns, if any.
    pub tool: Option<String>,
    /// What is wrong.
    pub message: String,
    /// How to correct it.
    pub fix: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        if let Some(tool) = &self.tool {
            write!(f, "tool `{tool}`: ")?;
        }
        write!(f, "{} ({})", self.message, self.fix)
    }
}

/// Collects [`Problem`]s, so that one validation pass reports all of them.
#[derive(Default)]
pub struct Report {
    problems: RefCell<Vec<Problem>>,
    error_count: Cell<usize>,
}

impl Report {
    /// Returns the path of the document's root, through which problems are added to this report.
    pub fn root(&self) -> DiagnosticPath<'_> {
        DiagnosticPath { report: self, parent: None, segment: Segment::Root, tool: None }
    }

    /// Returns true if any problem has [`Severity::Error`].
    pub fn has_errors(&self) -> bool {
        self.error_count.get() > 0
    }

    /// Returns the problems in the order in which they were reported.
    pub fn into_problems(self) -> Vec<Problem> {
        self.problems.into_inner()
    }
}

/// A path into a document, together with the [`Report`] that receives problems at that path.
///
/// It is a linked list on the stack, so it allocates only when a problem is reported.
#[derive(Clone, Copy)]
pub struct DiagnosticPath<'a> {
    report: &'a Report,
    parent: Option<&'a DiagnosticPath<'a>>,
    segment: Segment<'a>,
    tool: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Root,
    Key(&'a str),
    Keys(&'a [&'a str]),
    Index(usize),
}

impl<'a> DiagnosticPath<'a> {
    /// Returns the path of the member `key` of the mapping at this path.
    pub fn join_key(&'a self, key: &'a str) -> DiagnosticPath<'a> {
        self.join_segment(Segment::Key(key))
    }

    /// Returns this path extended by each of `keys` in order.
    pub fn join_keys(&'a self, keys: &'a [&'a str]) -> DiagnosticPath<'a> {
        self.join_segment(Segment::Keys(keys))
    }

    /// Returns the path of the element `index` of the list at this path.
    pub fn join_index(&'a self, index: usize) -> DiagnosticPath<'a> {
        self.join_segment(Segment::Index(index))
    }

    /// Returns the same path, with problems at or below it attributed to the tool `name`.
    pub fn with_tool(&'a self, name: &'a str) -> DiagnosticPath<'a> {
        DiagnosticPath { tool: Some(name), ..*self }
    }

    /// Reports an error at this path, with [`ProblemCode::Other`].
    pub fn report_error(&self, message: impl fmt::Display, fix: impl fmt::Display) {
        self.add_problem(Severity::Error, ProblemCode::Other, &message, &fix);
    }

    /// Reports a notice at this path, with [`ProblemCode::Other`].
    pub fn report_notice(&self, message: impl fmt::Display, fix: impl fmt::Display) {
        self.add_problem(Severity::Notice, ProblemCode::Other, &message, &fix);
    }

    /// Reports a [`ProblemCode::UnknownKey`] error for the member `key` of the mapping at this path.
    pub fn report_unknown_key(&self, key: &str, fix: impl fmt::Display) {
        let message = format_args!("unknown key `{key}`");
        self.join_key(key).add_problem(Severity::Error, ProblemCode::UnknownKey, &message, &fix);
    }

    /// Reports a [`ProblemCode::NoEffect`] notice for the member `key` of the mapping at this path.
    pub fn report_no_effect(&self, key: &str, reason: impl fmt::Display) {
        let message = format_args!("`{key}` has no effect");
        self.join_key(key).add_problem(Severity::Notice, ProblemCode::NoEffect, &message, &reason);
    }

    /// Returns the number of errors in the entire report. Compare the counts before and after a
    /// check to learn whether it failed.
    pub fn error_count(&self) -> usize {
        self.report.error_count.get()
    }

    /// Returns the keys and list indexes from the document's root to this path.
    pub fn to_segments(&self) -> Vec<String> {
        let mut segments = self.parent.map(DiagnosticPath::to_segments).unwrap_or_default();
        match self.segment {
            Segment::Root => {}
            Segment::Key(key) => segments.push(key.into()),
            Segment::Keys(keys) => segments.extend(keys.iter().map(ToString::to_string)),
            Segment::Index(index) => segments.push(index.to_string()),
        }
        segments
    }

    fn join_segment(&'a self, segment: Segment<'a>) -> DiagnosticPath<'a> {
        DiagnosticPath { parent: Some(self), segment, ..*self }
    }

    fn add_problem(
        &self,
        severity: Severity,
        code: ProblemCode,
        message: &dyn fmt::Display,
        fix: &dyn fmt::Display,
    ) {
        if severity == Severity::Error {
            self.report.error_count.set(self.error_count() + 1);
        }
        let problem = Problem {
            severity,
            code,
            path: self.to_segments(),
            tool: self.tool.map(String::from),
            message: message.to_string(),
            fix: fix.to_string(),
        };
        self.report.problems.borrow_mut().push(problem);
    }
}
