//! The keys of `ingress`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
