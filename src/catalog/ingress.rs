//! The entries of `ingress`.

use super::Entry;

pub(super) const ENTRIES: &[Entry] = &[];
