//! The keys of `policies`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
