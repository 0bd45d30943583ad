//! The keys that belong to one subject.

mod applications;
mod ingress;
mod metrics;
mod operator;
mod policies;
mod webhooks;

use super::keymap::Binding;

pub(super) const BINDINGS: [&[Binding]; 6] = [
    applications::BINDINGS,
    ingress::BINDINGS,
    webhooks::BINDINGS,
    policies::BINDINGS,
    operator::BINDINGS,
    metrics::BINDINGS,
];
