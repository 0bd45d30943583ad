//! The entries of `admission`.

use std::sync::Arc;

use super::entry::{Argument, Make, Starts};
use super::{Entry, Order};
use crate::admission::audit::{self, Audit};
use crate::admission::initializers::{self, Initializers};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: audit::NAME,
        argument: Argument::None,
        about: "Finds webhooks that cannot answer, or that could lock the cluster",
        starts: Starts::Always,
        make: Make::Reader(|Order { sources, .. }| {
            Ok(Arc::new(Audit { boards: sources.shared(), cluster: sources.cluster }))
        }),
    },
    Entry {
        name: initializers::NAME,
        argument: Argument::None,
        about: "Polls the legacy initializer configuration",
        starts: Starts::OnRequest,
        make: Make::Reader(|Order { sources, .. }| {
            Ok(Arc::new(Initializers { manager: sources.shared(), cluster: sources.cluster, wake: sources.wake }))
        }),
    },
];
