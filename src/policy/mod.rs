//! The policy engine.

pub(crate) mod lint;
mod lookup;
mod malformed;
mod outcome;
mod pod_security;
mod request;
mod validating;

pub(crate) use lookup::{Collection, Lookup, LookupError, Resource};
pub(crate) use malformed::Malformed;
pub(crate) use outcome::{Action, Explanation, Outcome, RuleResult, Verdict};
pub(crate) use request::{Labels, Operation, Request, UserInfo};
