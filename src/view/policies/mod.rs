//! The Policies view: results by policy, namespace or object, or one by one.

mod by_key;
mod facet;
mod findings;
mod groups;
mod ledger;
mod policy;
mod preview;
mod tally;

use std::sync::Arc;

use self::by_key::{ByKey, Choice};
use self::groups::{Namespaces, Policies};
pub(crate) use self::preview::preview;
use super::{Column, Facet, Link, Model, Sources};
use crate::cluster::{Key, Kind};

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(Policies::new(sources))
}

/// Every result in a row of its own.
pub(super) fn results(sources: &Sources) -> Box<dyn Model> {
    Box::new(ByKey::new(sources, Choice::Results))
}

pub(super) fn facet(sources: &Sources, kind: &Kind, key: &Key) -> Option<Box<dyn Facet>> {
    Some(Box::new(facet::Results::new(sources, kind, key)))
}

/// The grouping that follows the one with these columns. Nothing stands for the view itself.
pub(crate) fn next_grouping(columns: &[Column]) -> Option<Link> {
    if columns == groups::POLICY_COLUMNS {
        Some(Link::Table("Policies by namespace".into(), Arc::new(|sources| Box::new(Namespaces::new(sources)))))
    } else if columns == groups::NAMESPACE_COLUMNS {
        Some(Choice::Objects.link("Policies by object"))
    } else {
        (columns == by_key::OBJECT_COLUMNS).then(|| Link::Table("Policy results".into(), Arc::new(results)))
    }
}
