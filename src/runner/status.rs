use std::fmt;

use jiff::Timestamp;

/// Where a child of a [`DynamicRunner`](super::DynamicRunner) is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// Its runner has not started it yet, or it said that it waits for something.
    Waiting,
    /// At work.
    Running,
    /// Cancelled, and not ended yet.
    Stopping,
    /// Ended well, or was stopped before it began.
    Stopped,
    /// Ended with an error or a panic, or had to be aborted.
    Failed,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        })
    }
}

/// A child at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The name it was added under.
    pub name: String,
    /// Where it is in its life.
    pub state: State,
    /// What it waits for, or else what it is doing.
    pub detail: Option<String>,
    /// The start of the present run. `None` between runs.
    pub since: Option<Timestamp>,
    /// Runs after the first, plus the inner restarts it reported.
    pub restarts: u64,
    /// Units of work done in all its runs.
    pub work: u64,
    /// Done and total, during a long job.
    pub progress: Option<(u64, u64)>,
    /// The latest error, fatal or not, of any run.
    pub last_error: Option<String>,
}

/// One line of a runnable's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// When it was written.
    pub at: Timestamp,
    /// The text as given: escape it before it reaches a terminal.
    pub text: String,
}
