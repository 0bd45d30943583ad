//! The entries of `metrics`.

use super::Entry;

pub(super) const ENTRIES: &[Entry] = &[];
