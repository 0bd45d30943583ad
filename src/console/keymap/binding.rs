//! One action with its keys, and the places where keys apply.

use crate::console::Console;

/// A part of the console with keys of its own. The text is its heading in the help.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::console) struct Place(pub(in crate::console) &'static str);

impl Place {
    /// Every screen has this one, after its own.
    pub(in crate::console) const EVERYWHERE: Self = Self("Everywhere");
    /// Tables and pages: wherever letters are commands.
    pub(in crate::console) const BROWSING: Self = Self("Getting around");
    pub(in crate::console) const MOVING: Self = Self("Moving");
    pub(in crate::console) const TABLE: Self = Self("Tables");
    pub(in crate::console) const PAGE: Self = Self("Pages");
    /// A row or a page that stands for an object.
    pub(in crate::console) const OBJECT: Self = Self("On an object");
    pub(in crate::console) const TYPING: Self = Self("While typing");
    pub(in crate::console) const CONFIRM: Self = Self("Confirmations");
    pub(in crate::console) const LOGS: Self = Self("Logs");
    pub(in crate::console) const APPLICATIONS: Self = Self("Applications");
    pub(in crate::console) const INGRESS: Self = Self("Ingress");
    pub(in crate::console) const WEBHOOKS: Self = Self("Webhooks");
    pub(in crate::console) const POLICIES: Self = Self("Policies");
    pub(in crate::console) const RUNNERS: Self = Self("Runners");
    pub(in crate::console) const METRICS: Self = Self("Metrics");
}

pub(in crate::console) struct Binding {
    pub(super) place: Place,
    /// Its name in the user's settings, so it never changes.
    pub(in crate::console) id: &'static str,
    pub(super) keys: &'static [&'static str],
    pub(super) help: &'static str,
    pub(in crate::console) act: fn(&mut Console),
    /// Its word in the bottom line, if it stands there.
    pub(super) hint: Option<&'static str>,
    pub(in crate::console) writes: bool,
    pub(super) applies: Option<fn(&Console) -> bool>,
}

impl Binding {
    /// Whether it does more than move in a table, filter it or leave.
    pub(in crate::console) fn needs_discovery(&self) -> bool {
        let is_local = [Place::MOVING, Place::TABLE, Place::TYPING, Place::EVERYWHERE].contains(&self.place);
        self.id == "open" || !is_local && self.id != "quit"
    }

    pub(in crate::console) const fn new(
        place: Place,
        id: &'static str,
        keys: &'static [&'static str],
        help: &'static str,
        act: fn(&mut Console),
    ) -> Self {
        Self { place, id, keys, help, act, hint: None, writes: false, applies: None }
    }

    pub(in crate::console) const fn hint(self, word: &'static str) -> Self {
        Self { hint: Some(word), ..self }
    }

    /// It leads to a write, so a read-only context refuses it and does not offer it.
    pub(in crate::console) const fn writes(self) -> Self {
        Self { writes: true, ..self }
    }

    /// Unless this holds, the key is free for other bindings.
    pub(in crate::console) const fn when(self, applies: fn(&Console) -> bool) -> Self {
        Self { applies: Some(applies), ..self }
    }
}
