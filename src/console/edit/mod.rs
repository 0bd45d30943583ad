//! Editing.

use super::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
