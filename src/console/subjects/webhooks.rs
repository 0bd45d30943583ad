//! The keys of `webhooks`.

use crate::console::keymap::Binding;

pub(super) const BINDINGS: &[Binding] = &[];
