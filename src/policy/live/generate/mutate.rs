//! Mutate-existing rules for one trigger.
//!
//! A patch may change its target every time, as one that appends does. So a rule runs once for each change of its
//! trigger, and neither a change of a target nor our own write to the trigger runs it again.

use std::collections::{HashMap, HashSet};

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

use super::hand::Hand;
use super::plan::{Errand, Patch};
use crate::cluster::{Error, Write};
use crate::policy::live::writing::Verb;
use crate::policy::live::{PolicyName, Subject, fingerprint};

#[derive(Default)]
pub(super) struct Runs {
    by_rule: HashMap<(PolicyName, String), Run>,
    /// The edition that our last write gave the trigger.
    pub own_edition: Option<u64>,
}

struct Run {
    edition: u64,
    revision: u64,
    /// The targets that are patched, while some are not.
    under_way: Option<HashSet<Subject>>,
}

/// Tells apart the states of an object, leaving out those that differ only in status where the kind allows that.
pub(super) fn edition(object: &Value) -> u64 {
    let metadata = &object["metadata"];
    let count = metadata.get("generation").unwrap_or(&metadata["resourceVersion"]);
    fingerprint([&metadata["uid"], count, &metadata["labels"]])
}

impl Runs {
    pub(super) fn is_empty(&self) -> bool {
        self.by_rule.is_empty()
    }

    pub(super) fn keep_only(&mut self, errands: &[Errand]) {
        self.by_rule.retain(|(policy, rule), _| errands.iter().any(|it| it.policy == *policy && it.rule == *rule));
    }

    /// `written` gets the new edition of each target. After an error the run goes on with the next call.
    pub(super) async fn run(
        &mut self,
        hand: &mut Hand,
        (trigger, edition): (&Subject, u64),
        errand: &Errand,
        written: &mut Vec<(Subject, u64)>,
    ) -> Result<(), Error> {
        let (rule, revision) = ((errand.policy.clone(), errand.rule.clone()), errand.revision);
        let old = self.by_rule.remove(&rule);
        let starts = old.as_ref().map_or(errand.triggered || errand.for_existing, |old| {
            old.edition != edition && self.own_edition != Some(edition)
                || old.revision != revision && errand.for_existing
        });
        let under_way = if starts { Some(HashSet::new()) } else { old.and_then(|old| old.under_way) };
        let run = self.by_rule.entry(rule).or_insert(Run { edition, revision, under_way });
        let (Some(done), mut outcome) = (&mut run.under_way, Ok(())) else { return Ok(()) };
        for patch in &errand.patches {
            let (target, why) =
                (patch.place.subject(), format!("by {}/{} for {trigger}", errand.policy.key, errand.rule));
            if !done.contains(&target) {
                match hand.send(Verb::Update, &patch.place, why, write(patch)).await {
                    Ok(object) => {
                        done.insert(target.clone());
                        written.push((target, self::edition(&object)));
                    }
                    Err(error) => outcome = Err(error),
                }
            }
        }
        if outcome.is_ok() && errand.troubles.is_empty() {
            run.under_way = None;
        }
        outcome
    }
}

/// It names the version that was patched, so it fails rather than undo another's change.
fn write(Patch { place, before, after }: &Patch) -> Write {
    let mut patch = json_patch::diff(before, after);
    let path = json_patch::jsonptr::PointerBuf::from_tokens(["metadata", "resourceVersion"]);
    patch.0.push(PatchOperation::Add(AddOperation { path, value: before["metadata"]["resourceVersion"].clone() }));
    Write::json_patch(&place.resource, &place.key, &patch)
}
