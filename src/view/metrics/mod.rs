//! The Metrics view.

use super::{Model, Sources, kind};
use crate::cluster::kinds;

pub(super) fn model(sources: &Sources) -> Box<dyn Model> {
    Box::new(kind::AnyKind::new(sources, &kinds::EVENT))
}
