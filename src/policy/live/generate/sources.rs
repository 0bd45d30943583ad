//! Keeps on each clone's source the names of the policies that copy it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::hand::Hand;
use super::mark;
use super::plan::Place;
use crate::cluster::{Error, Write};
use crate::policy::live::writing::Verb;
use crate::policy::live::{PolicyName, Rulebook, Subject};

#[derive(Default)]
pub(super) struct Sources(BTreeMap<Subject, (Place, BTreeSet<String>)>);

impl Sources {
    pub(super) fn remember(&mut self, place: &Place, source: &Value) {
        let names = mark::cloners(source);
        if !names.is_empty() {
            self.0.entry(place.subject()).or_insert((place.clone(), BTreeSet::new())).1.extend(names);
        }
    }

    pub(super) async fn add(
        &mut self,
        hand: &mut Hand,
        place: &Place,
        source: &Value,
        by: &PolicyName,
    ) -> Result<(), Error> {
        let name = by.key.to_string();
        self.remember(place, source);
        if mark::cloners(source).contains(&name) || !hand.setting.may_write(&place.key) {
            return Ok(());
        }
        let why = format!("to mark it as a source of {name}");
        self.change(hand, place, why, |names| _ = names.insert(name)).await
    }

    /// Takes off the names of the policies that are gone. The rulebook must be complete.
    pub(super) async fn tidy(&mut self, hand: &mut Hand, rulebook: &Rulebook) -> Result<(), Error> {
        let present: BTreeSet<_> = rulebook.known.keys().map(|name| name.key.to_string()).collect();
        let outdated = self.0.values().filter(|(_, names)| !names.is_subset(&present));
        for place in Vec::from_iter(outdated.map(|(place, _)| place.clone())) {
            if hand.setting.may_write(&place.key) {
                let why = "as a policy that copied it is gone".to_owned();
                self.change(hand, &place, why, |names| names.retain(|name| present.contains(name))).await?;
            }
        }
        Ok(())
    }

    /// Starts from the server's object, since many triggers share a source and the watch may be behind.
    async fn change(
        &mut self,
        hand: &mut Hand,
        place: &Place,
        why: String,
        edit: impl FnOnce(&mut BTreeSet<String>),
    ) -> Result<(), Error> {
        let Some(live) = hand.get(place).await? else {
            self.0.remove(&place.subject());
            return Ok(());
        };
        let mut names = mark::cloners(&live);
        edit(&mut names);
        if names != mark::cloners(&live) {
            let write = Write::merge_patch(&place.resource, &place.key, mark::naming(&names, &live));
            hand.send(Verb::Update, place, why, write).await?;
        }
        self.0.insert(place.subject(), (place.clone(), names));
        Ok(())
    }
}
