//! Something that is wrong with a draft.

use crate::manifest::{Position, ReadError};

/// How much a problem matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// The draft cannot be applied.
    Error,
    Warning,
}

/// Something that is wrong with a draft, in words for the operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub severity: Severity,
    /// Its place in the text, unless it concerns the whole.
    pub position: Option<Position>,
    pub message: String,
}

impl Problem {
    pub(crate) fn error(position: impl Into<Option<Position>>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, position: position.into(), message: message.into() }
    }

    pub(crate) fn warning(position: impl Into<Option<Position>>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(position, message) }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        Self::error(error.position, error.cause.to_string())
    }
}
