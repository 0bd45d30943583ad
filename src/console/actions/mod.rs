//! What the keys do, apart from editing and each subject's own.

mod general;
mod journal;
mod navigate;
mod object;
mod palette;
mod runners;
mod switch;
mod workloads;

use super::keymap::Binding;

pub(super) const BINDINGS: [&[Binding]; 6] = [
    general::BINDINGS,
    navigate::BINDINGS,
    object::BINDINGS,
    workloads::BINDINGS,
    runners::BINDINGS,
    journal::BINDINGS,
];
