//! The one table of bindings, which drives dispatch, the bottom line, the help and read-only mode.

mod binding;
mod chord;

use std::collections::BTreeMap;

pub(super) use binding::{Binding, Place};
pub(super) use chord::Chord;

use super::{Console, actions, edit, subjects};
use crate::settings::Keys;
use crate::view::{Line, Page, Tone};

/// A binding with the names of its keys.
type Listed = (Vec<String>, &'static Binding);

pub(crate) struct Keymap(Vec<(&'static Binding, Vec<Chord>)>);

impl Default for Keymap {
    fn default() -> Self {
        let parts = actions::BINDINGS.into_iter().chain([edit::BINDINGS]).chain(subjects::BINDINGS);
        let chords = |binding: &Binding| binding.keys.iter().filter_map(|key| Chord::parse(key)).collect();
        Self(parts.flatten().map(|binding| (binding, chords(binding))).collect())
    }
}

impl Keymap {
    /// The defaults, with the user's keys in their place. A key that the user gives away leaves its old action.
    pub(crate) fn with(own: &BTreeMap<String, Keys>) -> Result<Self, String> {
        let mut keymap = Self::default();
        for (id, keys) in own {
            let parse = |name: &String| Chord::parse(name).ok_or_else(|| format!("keys: {id}: {name:?} is not a key"));
            let chords = keys.names().iter().map(parse).collect::<Result<Vec<_>, _>>()?;
            let found = keymap.0.iter().find(|(binding, _)| binding.id == id);
            let place = found.ok_or_else(|| format!("keys: there is no action {id:?}; the help lists them"))?.0.place;
            for (binding, taken) in keymap.0.iter_mut().filter(|(binding, _)| binding.place == place) {
                if binding.id == id { taken.clone_from(&chords) } else { taken.retain(|chord| !chords.contains(chord)) }
            }
        }
        Ok(keymap)
    }

    /// The bindings that apply now, those that win first.
    fn active<'a>(&'a self, console: &'a Console) -> impl Iterator<Item = &'a (&'static Binding, Vec<Chord>)> {
        let here = move |place| self.0.iter().filter(move |(binding, _)| binding.place == place);
        let all = console.places().into_iter().flat_map(here);
        all.filter(|(binding, _)| binding.applies.is_none_or(|applies| applies(console)))
    }

    pub(super) fn find(&self, console: &Console, chord: Chord) -> Option<&'static Binding> {
        self.active(console).find(|(_, chords)| chords.contains(&chord)).map(|(binding, _)| *binding)
    }

    /// The key and the word of each hint that applies now.
    pub(super) fn hints(&self, console: &Console) -> Vec<(Chord, &'static str)> {
        let offered = self.active(console).filter(|(binding, _)| !(binding.writes && console.cluster().is_read_only()));
        let mut hints: Vec<(Chord, &str)> = Vec::new();
        for hint in offered.filter_map(|(binding, chords)| Some((*chords.first()?, binding.hint?))) {
            if hints.iter().all(|(chord, _)| *chord != hint.0) {
                hints.push(hint);
            }
        }
        hints
    }

    /// The first key of an action, for a sentence that names it.
    pub(super) fn key(&self, id: &str) -> String {
        let chord = self.0.iter().find(|(binding, _)| binding.id == id).and_then(|(_, chords)| chords.first());
        chord.map_or_else(|| format!("(no key for {id})"), Chord::to_string)
    }

    /// Every place with its bindings' keys, help and id. The given places come first.
    fn sections(&self, first: &[Place]) -> Vec<(Place, Vec<Listed>)> {
        let mut sections: Vec<(Place, Vec<_>)> = first.iter().map(|place| (*place, Vec::new())).collect();
        for (binding, chords) in &self.0 {
            let entry = (chords.iter().map(Chord::to_string).collect(), *binding);
            match sections.iter_mut().find(|(place, _)| *place == binding.place) {
                Some((_, entries)) => entries.push(entry),
                None => sections.push((binding.place, vec![entry])),
            }
        }
        sections.retain(|(_, entries)| !entries.is_empty());
        sections
    }

    pub(super) fn help(&self, first: &[Place]) -> Page {
        let mut page = Page::titled("Keys");
        for (Place(heading), entries) in self.sections(first) {
            page.heading(heading);
            for (keys, binding) in entries {
                let line = Line::new(Tone::Strong, format_args!("  {:<17} ", keys.join(" "))).hanging();
                page.push(line.and(Tone::Plain, binding.help).and(Tone::Muted, format_args!("  ({})", binding.id)));
            }
        }
        page
    }
}

#[cfg(test)]
mod tests;
