//! The messages that an import prints for the user.

use crate::text::escape_invisible;
use std::fmt;
use toolgate_validate::Problem;

/// The category of a [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// An item of the source is omitted from the output, or is included but denies every call.
    Skipped,
    /// An item is in the output, and the user should review it.
    Review,
}

/// A message about one item of an import's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Whether the item was skipped or needs review.
    pub kind: NoteKind,
    /// A JSON pointer into the source, or the name of the item.
    pub location: String,
    /// What happened to the item, and what the user can do.
    pub message: String,
}

impl Note {
    /// Creates a note of kind [`NoteKind::Skipped`].
    pub(crate) fn skipped(location: impl fmt::Display, message: impl fmt::Display) -> Note {
        Note { kind: NoteKind::Skipped, ..Note::review(location, message) }
    }

    /// Creates a note of kind [`NoteKind::Review`].
    pub(crate) fn review(location: impl fmt::Display, message: impl fmt::Display) -> Note {
        Note {
            kind: NoteKind::Review,
            location: location.to_string(),
            message: message.to_string(),
        }
    }

    /// Creates a review note from a problem that the config loader found.
    pub(crate) fn from_problem(problem: &Problem) -> Note {
        let location = match &problem.tool {
            Some(tool) => format!("tool `{tool}`"),
            None if problem.path.is_empty() => "config".into(),
            None => problem.path.join("."),
        };
        Note::review(location, format_problem(problem))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = match self.kind {
            NoteKind::Skipped => "skipped",
            NoteKind::Review => "review",
        };
        write!(
            f,
            "{label}: {}: {}",
            escape_invisible(&self.location),
            escape_invisible(&self.message)
        )
    }
}

/// Formats a problem as its message followed by its fix in parentheses.
pub fn format_problem(problem: &Problem) -> String {
    format!("{} ({})", problem.message, problem.fix)
}

/// Formats notes for an error message, each on a new indented line.
pub fn format_notes(notes: &[Note]) -> String {
    notes
        .iter()
        .map(|note| {
            format!("\n  {}: {}", escape_invisible(&note.location), escape_invisible(&note.message))
        })
        .collect()
}
