//! The Webhooks view, a configuration's details, and the chain that a request meets.

mod chain;
mod details;
mod initializers;
mod table;
mod traffic;

pub(crate) use self::chain::{ChainSheet, write_chain};
pub(crate) use self::details::WebhookSheet;
use super::{Facet, Model, Sources};
use crate::admission::Phase;
use crate::cluster::{Key, Kind};

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(table::Webhooks::new(sources))
}

pub(super) fn facet(sources: &Sources, kind: &Kind, _: &Key) -> Option<Box<dyn Facet>> {
    Some(Box::new(details::Explained::new(sources, Phase::of(kind)?)))
}
