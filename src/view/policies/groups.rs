//! The tables with a row for each policy, and for each namespace.

use std::collections::HashMap;
use std::sync::Arc;

use super::by_key::Choice;
use super::ledger::Place;
use super::{policy, tally};
use crate::cluster::{Freshness, Key};
use crate::policy::live::{PolicyName, Rulebook, Side};
use crate::view::{Change, Column, Input, Line, Model, Role, Row, RowId, Sources};

pub(super) const BAR: Column = Column::new("RESULTS", Role::Text);
pub(super) const FAIL: Column = Column::new("FAIL", Role::Number);
pub(super) const PASS: Column = Column::new("PASS", Role::Number);
pub(super) const FROM: Column = Column::new("FROM", Role::Extra);
pub(super) const KIND: Column = Column::new("KIND", Role::Extra);
const NOTE: Column = Column::new("NOTE", Role::Message);

pub(super) const POLICY_COLUMNS: &[Column] = &[Column::NAMESPACE, Column::NAME, BAR, FAIL, PASS, FROM, KIND, NOTE];
pub(super) const NAMESPACE_COLUMNS: &[Column] = &[Column::new("NAMESPACE", Role::Name), BAR, FAIL, PASS, FROM, NOTE];

pub(super) struct Policies {
    place: Place,
    /// What the rows were made from.
    rulebook: Option<Arc<Rulebook>>,
    seen: (u64, bool),
    shown: HashMap<PolicyName, u64>,
}

impl Policies {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { place: Place::new(sources, false), rulebook: None, seen: (0, false), shown: HashMap::new() }
    }
}

impl Model for Policies {
    fn columns(&self) -> Vec<Column> {
        POLICY_COLUMNS.to_vec()
    }

    fn update(&mut self, changes: &mut Vec<Change>) {
        self.place.changes(usize::MAX);
        let state = self.place.live.read();
        let (ledger, status) = (&state.ledger, state.status(Side::Engine));
        let scanned = status.freshness == Freshness::Live && status.gaps.iter().all(|gap| gap.freshness.is_complete());
        let anew =
            scanned != self.seen.1 || state.rulebook().map(Arc::as_ptr) != self.rulebook.as_ref().map(Arc::as_ptr);
        if !anew && ledger.revision == self.seen.0 {
            return;
        }
        (self.rulebook, self.seen) = (state.rulebook().cloned(), (ledger.revision, scanned));
        let known = |name: &PolicyName| self.rulebook.as_ref().and_then(|rulebook| rulebook.known.get(name));
        let gone = self.shown.extract_if(|name, _| known(name).is_none() && !ledger.by_policy.contains_key(name));
        changes.extend(gone.map(|(name, _)| Change::Remove(policy::id(&name))));
        let only_reported = ledger.by_policy.keys().filter(|name| known(name).is_none());
        for name in self.rulebook.iter().flat_map(|rulebook| rulebook.known.keys()).chain(only_reported) {
            let revision = ledger.by_policy.get(name).map_or(0, |group| group.revision);
            if self.shown.insert(name.clone(), revision) != Some(revision) || anew {
                changes.push(Change::Put(policy::row(name, known(name), ledger, scanned)));
            }
        }
    }

    fn inputs(&self) -> Vec<Input> {
        self.place.inputs()
    }

    fn summary(&self) -> Vec<Line> {
        self.place.summary()
    }

    fn when_empty(&self) -> &'static str {
        "There are no policies and no reports. --policies PATH brings some."
    }
}

pub(super) struct Namespaces {
    place: Place,
    seen: u64,
    shown: HashMap<String, u64>,
}

impl Namespaces {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { place: Place::new(sources, false), seen: 0, shown: HashMap::new() }
    }
}

impl Model for Namespaces {
    fn columns(&self) -> Vec<Column> {
        NAMESPACE_COLUMNS.to_vec()
    }

    fn update(&mut self, changes: &mut Vec<Change>) {
        self.place.changes(usize::MAX);
        let ledger = &self.place.live.read().ledger;
        if std::mem::replace(&mut self.seen, ledger.revision) == ledger.revision {
            return;
        }
        let id = |namespace: &str| RowId::of(Key::new("", namespace));
        let gone = self.shown.extract_if(|namespace, _| !ledger.by_namespace.contains_key(namespace));
        changes.extend(gone.map(|(namespace, _)| Change::Remove(id(&namespace))));
        for (namespace, group) in &ledger.by_namespace {
            if self.shown.get(namespace) != Some(&group.revision) {
                self.shown.insert(namespace.clone(), group.revision);
                let name = if namespace.is_empty() { "(cluster-wide)" } else { namespace };
                let cells = [name.to_owned()].into_iter().chain(tally::cells(&group.tally));
                let row = Row::new(id(namespace), tally::health(&group.tally), cells);
                let link = Choice::Namespace(namespace.clone()).link(format!("Results in {name}"));
                changes.push(Change::Put(row.because(tally::sentence(&group.tally)).leading_to(link)));
            }
        }
    }

    fn inputs(&self) -> Vec<Input> {
        self.place.inputs()
    }

    fn summary(&self) -> Vec<Line> {
        self.place.summary()
    }

    fn when_empty(&self) -> &'static str {
        "There are no results."
    }
}
