//! The entries of `policy`.

use super::Entry;

pub(super) const ENTRIES: &[Entry] = &[];

#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub(crate) struct Flags {}
