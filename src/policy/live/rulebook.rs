//! The policies in force at one moment, and where each came from.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::PolicyName;
use crate::cluster::{Key, Object};
use crate::policy::{Malformed, Policy, PolicySet};

#[derive(Clone)]
pub(crate) enum Home {
    Cluster(Arc<Object>),
    /// `file:line`
    File(String),
}

/// A policy, or anything meant for the set that cannot be read.
pub(crate) struct Known {
    pub home: Home,
    pub compiled: Result<Arc<Policy>, Malformed>,
    /// Differs whenever its results may: with the policy, and with the exceptions and bindings that name it.
    pub(super) revision: u64,
    /// The rules that cannot judge a Secret by its metadata.
    pub(super) need_values: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Rulebook {
    pub set: PolicySet,
    pub known: BTreeMap<PolicyName, Known>,
}

impl Rulebook {
    pub(super) fn policy(&self, name: &PolicyName) -> Option<&Arc<Policy>> {
        self.known.get(name)?.compiled.as_ref().ok()
    }

    /// The policies of every kind that have this namespace and name.
    pub(super) fn named(&self, key: Key) -> impl Iterator<Item = (&PolicyName, &Known)> {
        let from = self.known.range(PolicyName { key: key.clone(), kind: "".into() }..);
        from.take_while(move |(name, _)| name.key == key)
    }

    /// The policies that came, went or changed.
    pub(super) fn differences<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a PolicyName> {
        let differs = |(name, known): &(&PolicyName, &Known)| {
            old.known.get(name).is_none_or(|before| before.revision != known.revision)
        };
        let gone = old.known.keys().filter(|name| !self.known.contains_key(name));
        self.known.iter().filter(differs).map(|(name, _)| name).chain(gone)
    }
}
