//! The keys of `metrics`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
