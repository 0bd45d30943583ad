//! Which clusters an Application gains or loses, and what goes with them.

use serde_json::Value;

use super::{Impact, loaded};
use crate::cluster::{Cluster, Scope};
use crate::delivery::{Application, Fleets, Plan, inventory};
use crate::preflight::Severity;

pub(super) async fn of(cluster: &Cluster, old: Option<&Value>, new: &Value) -> Vec<Impact> {
    let (old, new) = (old.cloned().map(Application::new), Application::new(new.clone()));
    let fleets = Fleets::watch(cluster, &Scope::namespace(new.key.namespace()));
    loaded(fleets.watches()).await;
    let after = Plan::new(&new, fleets.roster(&new));
    let before = old.as_ref().map(|old| Plan::new(old, fleets.roster(old)));

    let mut all = Vec::from_iter(after.faults.iter().map(Impact::not_checked));
    for sync in after.syncs.iter().filter(|sync| before.as_ref().is_none_or(|plan| plan.sync(&sync.name).is_none())) {
        all.push(Impact::new(Severity::Info, format!("{} gains {}", new.policy_name(sync.policy), sync.target)));
    }
    // While a Fleet or a member is in doubt, no sync counts as unwanted.
    if let (Some(old), Some(before), true) = (&old, &before, after.faults.is_empty()) {
        for sync in &before.syncs {
            if after.sync(&sync.name).is_some() {
                continue;
            }
            let loses = format!("{} loses {}", old.policy_name(sync.policy), sync.target);
            let kustomization = old.spec.sync_policies.get(sync.policy).and_then(|it| it.kustomization.as_ref());
            if kustomization.is_some_and(|kustomization| !kustomization.prune) {
                all.push(Impact::new(Severity::Warning, format!("{loses}; its objects stay, as prune is off")));
                continue;
            }
            all.push(match inventory(cluster, old, sync).await {
                Ok(objects) => Impact {
                    items: objects.iter().map(ToString::to_string).collect(),
                    ..Impact::new(Severity::Warning, format!("{loses}; objects to be pruned: {}", objects.len()))
                },
                Err(error) => Impact::new(Severity::Warning, format!("{loses}; what is pruned is not known: {error}")),
            });
        }
    }
    if all.is_empty() {
        all.push(Impact::new(Severity::Info, "it gains and loses no cluster"));
    }
    if old.is_some_and(|old| old.raw()["spec"] != new.raw()["spec"]) {
        all.push(Impact::not_checked("what its source would render differently on the clusters that stay"));
    }
    all
}
