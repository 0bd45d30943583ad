//! The journal, and undoing a change in it.

use std::sync::Arc;

use serde_json::Value;

use crate::cluster::journal::{Action, Entry, Outcome};
use crate::cluster::{Key, Object, Verb};
use crate::console::Console;
use crate::console::keymap::{Binding, Place};
use crate::console::table::TableScreen;
use crate::view::journal::{Journal, Listed, authored};

const JOURNAL: Place = Place("Journal");

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = &[
    Binding::new(Place::BROWSING, "journal", &["J"], "The journal of your changes", open),
    Binding::new(JOURNAL, "revert", &["r"], "Undo this change, through the review", revert).hint("revert").writes().when(|c| selected(c).is_some()),
];

fn open(console: &mut Console) {
    console.stack.clear();
    let journal = Box::new(Journal::new(console.sources()));
    console.push(TableScreen::new("Journal", Some(JOURNAL), journal, &console.sources().scope));
}

/// The entry of the selected row, which the page with its diff may cover.
fn selected(console: &Console) -> Option<Arc<Entry>> {
    let table = console
        .stack
        .iter()
        .rev()
        .find_map(|screen| (screen.as_ref() as &dyn std::any::Any).downcast_ref::<TableScreen>())?;
    console.sources().shared::<Listed>().0.lock().get(&table.row()?.id).cloned()
}

fn revert(console: &mut Console) {
    if let Some(entry) = selected(console) {
        let begun = begin(console, &entry);
        console.report(begun);
    }
}

/// Only the difference is undone, so what others have changed since stays.
fn begin(console: &mut Console, entry: &Entry) -> Result<(), String> {
    let Action::Write { verb, api_version, kind, namespace, name, file, .. } = &entry.action else {
        return Err("a call to a route cannot be reverted".into());
    };
    let here = (console.cluster().context(), console.cluster().server());
    if file.is_none() && (entry.context.as_str(), entry.server.as_str()) != here {
        return Err(format!("that change was made in {} ({}); switch there to revert it", entry.context, entry.server));
    }
    let served = || {
        let discovery = console.cluster().discoveries().borrow().clone();
        let served = discovery.and_then(|known| known.of_object(api_version, kind).cloned());
        served.ok_or_else(|| format!("{kind} is no longer known here"))
    };
    match (&entry.outcome, verb, &entry.before, &entry.after) {
        (Outcome::Failed(_), ..) => return Err("that change was refused, so there is nothing to revert".into()),
        (Outcome::Unknown, ..) => return Err("it is not known whether that change happened".into()),
        (_, _, before, after)
            if let Some(path) = file
                && (before.is_some() || after.is_some()) =>
        {
            let [before, after] = [before, after].map(|text| text.as_ref().and_then(Value::as_str).unwrap_or_default());
            let served = served()?;
            console.revert_in_file(path, &served, &Key::new(namespace, name), before, after)?;
        }
        (_, Verb::Delete, Some(before), _) => console.review_change(&Value::Null, &authored(before)),
        (_, Verb::Create, _, Some(after)) => {
            let object =
                Object::new(Arc::new(served()?.resource().clone()), after).map_err(|error| error.to_string())?;
            super::object::ask_to_delete(console, Arc::new(object));
        }
        (_, _, Some(before), Some(after)) => {
            let mut reverted = after.clone();
            json_patch::patch(&mut reverted, &json_patch::diff(&authored(after), &authored(before)))
                .map_err(|error| error.to_string())?;
            console.review_change(after, &reverted);
        }
        _ => return Err("what it was before was not kept; a Secret's values never are".into()),
    }
    Ok(())
}
