//! What the `initializers` runnable adds to the Webhooks view.

use std::sync::Arc;

use crate::admission::initializers::{Manager, Reading, Unready};
use crate::cluster::Key;
use crate::findings::Health;
use crate::view::{Change, Emitted, Line, Row, RowId, Sources, Tone};

pub(super) struct Initializers {
    manager: Arc<Manager>,
    shown: Option<Reading>,
    emitted: Emitted<()>,
}

impl Initializers {
    /// The ranks below this one are the initializers', which stand above the webhooks.
    pub(super) const RANKS: u32 = 1 << 24;

    pub(super) fn new(sources: &Sources) -> Self {
        Self { manager: sources.shared(), shown: None, emitted: Emitted::default() }
    }

    pub(super) fn update(&mut self, changes: &mut Vec<Change>) {
        if std::mem::replace(&mut self.shown, self.manager.current()) == self.shown {
            return;
        }
        let rows = self.shown.iter().flatten().flat_map(|all| all.iter()).zip(0..).map(|(initializer, rank)| {
            let (configuration, name) = (initializer.configuration.as_str(), initializer.name.as_str());
            let resources = Vec::from_iter(initializer.rules.iter().map(|rule| rule.resources.join(","))).join(",");
            let id = RowId { key: Key::new("", configuration), source: u8::MAX, part: Some(name.into()) };
            let mut row = Row::new(id, Health::Unrated, ["initializer", configuration, name, "", "", &resources]);
            (row.rank, row.kind) = (rank, Some("InitializerConfiguration".into()));
            row
        });
        self.emitted.replace((), rows.collect(), changes);
    }

    pub(super) fn summary(&self) -> Option<Line> {
        let line = Line::new(Tone::Strong, "Initializers  ");
        Some(match self.shown.as_ref()? {
            Ok(all) => line.and(Tone::Plain, format_args!("{} in the merged list", all.len())),
            Err(disabled @ Unready::Disabled) => line.and(Tone::Muted, disabled),
            Err(unready) => line.and(Tone::WARNING, unready),
        })
    }
}
