//! The Ingress view.

mod rows;

use super::{Facet, Model, Sources};
use crate::cluster::{Key, Kind};

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(rows::Rows::new(sources))
}

pub(super) fn facet(_: &Sources, _: &Kind, _: &Key) -> Option<Box<dyn Facet>> {
    None
}
