//! What is deployed: Kurator's Applications, and beside them Argo CD's and Flux's own.

mod app;
mod argo;
mod blockers;
mod details;
mod diff;
mod objects;
mod remote;
mod rows;
mod stock;
mod tree;

pub(crate) use self::app::Family;
pub(crate) use self::diff::Comparing;
pub(crate) use self::tree::Tree;
use super::{Facet, Model, Sources};
use crate::cluster::{Key, Kind};

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(rows::Rows::new(sources))
}

pub(super) fn facet(sources: &Sources, kind: &Kind, key: &Key) -> Option<Box<dyn Facet>> {
    Family::of(kind).map(|_| Box::new(details::Summary::new(sources, key)) as _)
}
