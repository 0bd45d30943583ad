//! The keys of `applications`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
