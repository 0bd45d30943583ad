//! The lines in which two texts differ.

use std::time::Duration;

use similar::{Algorithm, ChangeTag, TextDiff};

/// Unchanged lines shown on either side of a change.
const CONTEXT: usize = 3;

/// What happened to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Kept,
    Removed,
    Added,
}

/// One line of a diff, without its line end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DiffLine {
    pub change: Change,
    pub text: String,
}

/// The changed stretches, each with a few lines around it.
pub(crate) type Diff = Vec<Vec<DiffLine>>;

/// Compares two texts. Equal ones give an empty diff.
pub(crate) fn diff(old: &str, new: &str) -> Diff {
    // Past the timeout the diff is still right, only longer than it need be.
    let diff =
        TextDiff::configure().algorithm(Algorithm::Patience).timeout(Duration::from_secs(1)).diff_lines(old, new);
    let line = |line: similar::Change<&str>| DiffLine {
        change: match line.tag() {
            ChangeTag::Equal => Change::Kept,
            ChangeTag::Delete => Change::Removed,
            ChangeTag::Insert => Change::Added,
        },
        text: line.value().trim_end_matches('\n').to_owned(),
    };
    let hunks = diff.grouped_ops(CONTEXT);
    hunks.iter().map(|hunk| hunk.iter().flat_map(|step| diff.iter_changes(step)).map(line).collect()).collect()
}
