//! The keys of `operator`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
