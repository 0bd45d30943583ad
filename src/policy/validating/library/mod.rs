//! The CEL functions that Kyverno adds to Kubernetes'.

mod data;
mod image;
mod outside;

pub(super) use outside::{Kept, look_up};

use crate::cel::Function;

pub(super) static KYVERNO: &[&[Function]] = &[data::FUNCTIONS, image::FUNCTIONS, outside::FUNCTIONS];
