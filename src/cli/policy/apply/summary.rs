//! The counts of results, and the exit code that they mean.

use std::{fmt, ops::AddAssign, process::ExitCode};

use serde::Serialize;

use super::Args;
use crate::policy::Verdict;

/// Reports have no word for "not evaluated". It counts as an error, so that no job takes it for a pass.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Summary {
    pass: usize,
    fail: usize,
    warn: usize,
    pub error: usize,
    skip: usize,
}

impl Summary {
    pub(super) fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Pass => &mut self.pass,
            Verdict::Fail => &mut self.fail,
            Verdict::Warn => &mut self.warn,
            Verdict::Error | Verdict::NotEvaluated => &mut self.error,
            Verdict::Skip => &mut self.skip,
        } += 1;
    }

    pub(super) fn total(self) -> usize {
        self.pass + self.fail + self.warn + self.error + self.skip
    }

    pub(super) fn exit_code(self, args: &Args) -> ExitCode {
        if self.fail + self.error > 0 {
            ExitCode::FAILURE
        } else if self.warn > 0 || (self.pass == 0 && args.warn_no_pass) {
            args.warn_exit_code.into()
        } else {
            ExitCode::SUCCESS
        }
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.pass += other.pass;
        self.fail += other.fail;
        self.warn += other.warn;
        self.error += other.error;
        self.skip += other.skip;
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pass, fail, warn, error, skip } = self;
        write!(formatter, "pass: {pass}, fail: {fail}, warn: {warn}, error: {error}, skip: {skip} ")
    }
}
