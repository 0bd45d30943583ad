//! The policy engine: Kyverno's policies and Kubernetes' validating admission policies.
//!
//! A [`PolicySet`] holds compiled policies. [`PolicySet::review`] puts a [`Request`] to them and returns [`Finding`]s.
//! It is a pure function of the request and of what the request's [`Lookup`] answers.

mod anchor;
mod classic;
mod compiled;
mod duration;
mod field;
mod image;
mod jmespath;
pub(crate) mod json;
pub(crate) mod lint;
pub(crate) mod live;
mod lookup;
mod malformed;
mod outcome;
mod pod_security;
mod quantity;
mod request;
mod review;
mod set;
mod supplied;
mod trouble;
mod validating;
mod variables;
pub(crate) mod wildcard;

pub(crate) use classic::{Assertion, Generated, global_context};
pub(crate) use compiled::{Policy, PolicyId, Role};
pub(crate) use lookup::{Collection, Lookup, LookupError, Resource};
pub(crate) use malformed::Malformed;
pub(crate) use outcome::{Action, Explanation, Outcome, RuleResult, Verdict};
pub(crate) use request::{Labels, Request, UserInfo};

pub(crate) use crate::admission::Operation;
pub(crate) use review::{Effect, Finding, Options, Phase, mutated};
pub(crate) use set::PolicySet;
pub(crate) use supplied::{Supplied, Variables};
use trouble::Trouble;

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(17);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
