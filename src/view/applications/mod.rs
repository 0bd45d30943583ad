//! The Applications view.

use super::{Facet, Model, Sources, kind};
use crate::cluster::{Key, Kind, kinds};

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(kind::AnyKind::new(sources, &kinds::APPLICATION))
}

pub(super) fn facet(_: &Sources, _: &Kind, _: &Key) -> Option<Box<dyn Facet>> {
    None
}
