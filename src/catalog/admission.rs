//! The entries of `admission`.

use super::Entry;

pub(super) const ENTRIES: &[Entry] = &[];
