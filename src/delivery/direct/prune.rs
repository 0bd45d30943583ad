//! Which objects are a sync's to delete, and when it has to ask first.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    objects::{says, stage, until_settled},
    owner::Owner,
};
use crate::{
    cluster::{Cluster, Discovery, Error, ResourceType, Write, Writer},
    controller::PRUNE_LABEL,
    delivery::{
        Application, ObjectId,
        fault::{Fault, Reason},
        marks::{self, CONFIRM_PRUNE},
    },
};

/// From this size on, an inventory does not lose over half of its objects unasked.
const LARGE: usize = 10;

fn too_many(dropped: usize, had: usize, left: usize) -> Option<String> {
    let had = had.max(dropped);
    match dropped {
        0 => None,
        count if left == 0 => Some(format!("the render is empty, which would delete all {count} objects")),
        count if had >= LARGE && count * 2 > had => Some(format!("the render drops {count} of {had} objects")),
        _ => None,
    }
}

/// The token stands for this revision and these objects, so an old confirmation never covers a new prune.
fn unless_confirmed(application: &Application, revision: &str, dropped: &[ObjectId], cause: &str) -> Option<String> {
    let names: Vec<_> = dropped.iter().map(|id| format!("{}/{id}", id.group)).collect();
    let token = format!("{:.12}", marks::hash(&[revision, &names.join("\n")]));
    let confirmed =
        application.annotation(CONFIRM_PRUNE).is_some_and(|tokens| tokens.split(',').any(|one| one.trim() == token));
    (!confirmed)
        .then(|| format!("{cause}; to confirm the prune, annotate the Application with {CONFIRM_PRUNE}={token}"))
}

/// What pruning does to an object that is the sync's.
pub(super) struct Fate {
    pub id: ObjectId,
    pub live: Value,
    resource: ResourceType,
    /// Another sync has it too, so it stays.
    pub is_shared: bool,
}

impl Owner<'_> {
    /// Why a prune has to wait, ending in the annotation that lets it go ahead.
    pub async fn hold(
        &self,
        cluster: &Cluster,
        revision: &str,
        dropped: &[ObjectId],
        had: usize,
        left: &BTreeSet<ObjectId>,
    ) -> Result<Option<String>, Fault> {
        let cause = match too_many(dropped.len(), had, left.len()) {
            None if !dropped.is_empty() => self.casualty(cluster, dropped, left).await?,
            cause => cause,
        };
        Ok(cause.and_then(|cause| unless_confirmed(&self.task.application, revision, dropped, &cause)))
    }

    /// Names an object that the Application still wants, and that would go with a dropped Namespace or CRD.
    async fn casualty(
        &self,
        cluster: &Cluster,
        dropped: &[ObjectId],
        left: &BTreeSet<ObjectId>,
    ) -> Result<Option<String>, Fault> {
        let neighbours = self.task.plan.sync(&self.sync).map(|own| self.task.neighbours(own)).unwrap_or_default();
        let theirs: Vec<_> = neighbours.into_iter().flat_map(|other| self.task.record(other).objects).collect();
        for id in dropped {
            if let Some(kept) = id.carries(left.iter().chain(&theirs))
                && self.survey(cluster, std::slice::from_ref(id)).await?.iter().any(|fate| !fate.is_shared)
            {
                return Ok(Some(format!("the render drops {id}, which may take {kept} with it")));
            }
        }
        Ok(None)
    }

    /// An inventory only proposes: the object must still bear this sync's mark, and must not have opted out.
    fn may_prune(&self, live: &Value) -> bool {
        let metadata = &live["metadata"];
        let is_kept = match self.release {
            Some(_) => metadata["annotations"]["helm.sh/resource-policy"] == "keep",
            None => says(live, "prune", "disabled") || says(live, "reconcile", "disabled"),
        };
        self.has(live)
            && !is_kept
            && metadata["labels"][PRUNE_LABEL] != "false"
            && metadata["deletionTimestamp"].is_null()
    }

    async fn fate(&self, cluster: &Cluster, discovery: &Discovery, id: &ObjectId) -> Result<Option<Fate>, Error> {
        let resource = match id.resource(discovery) {
            // It was recorded before its kind was known, and has been applied under another name, if at all.
            Some(resource) if resource.kind().is_namespaced() == id.key.namespace().is_empty() => return Ok(None),
            Some(resource) => resource,
            None if discovery.broken_groups().contains(&id.group) => {
                return Err(Error::Unreachable(format!("no answer from {}", id.group)));
            }
            None => return Ok(None),
        };
        let live = match cluster.get(resource, &id.key).await {
            Err(Error::InvalidName(_)) => None,
            live => live?.filter(|live| self.may_prune(live)),
        };
        let Some(live) = live else { return Ok(None) };
        let is_shared = self.is_shared(cluster, id, &live).await?;
        Ok(Some(Fate { id: id.clone(), live, resource: resource.clone(), is_shared }))
    }

    /// What pruning these would do now. It writes nothing.
    pub async fn survey(&self, cluster: &Cluster, ids: &[ObjectId]) -> Result<Vec<Fate>, Fault> {
        let surveying = async {
            let (discovery, mut fates) = (cluster.discovery().await?, Vec::new());
            for id in ids {
                fates.extend(self.fate(cluster, &discovery, id).await?);
            }
            Ok::<_, Error>(fates)
        };
        surveying.await.map_err(Reason::PruneFailed.during("find what would be pruned"))
    }

    /// Each write holds only for the object as it was judged, so of two syncs that leave at once, one deletes it.
    async fn prune_one(&self, writer: &Writer, discovery: &Discovery, id: &ObjectId) -> Result<bool, Error> {
        let Some(Fate { live, resource, is_shared, .. }) = self.fate(writer.cluster(), discovery, id).await? else {
            return Ok(false);
        };
        let text = |field| live["metadata"][field].as_str();
        let write = match is_shared {
            true if self.release.is_some() => return Ok(false),
            true => self.leave(&resource, &live),
            false => {
                Write::delete(&resource, &id.key, text("uid")).if_unchanged(text("resourceVersion").unwrap_or_default())
            }
        };
        writer.send(&write).await.map(|_| !is_shared)
    }

    /// Deletes these, in the reverse of the order of applying, and gives those that it deleted.
    pub async fn prune(&self, writer: &Writer, mut ids: Vec<ObjectId>) -> Result<Vec<ObjectId>, Fault> {
        if ids.is_empty() {
            return Ok(ids);
        }
        let unreachable = |error| Reason::ClusterUnreachable.during("prune")(error);
        let discovery = writer.cluster().rediscover().await.map_err(unreachable)?;
        ids.sort_by_key(|id| std::cmp::Reverse(stage(id)));
        let (mut deleted, mut refusals) = (Vec::new(), Vec::new());
        for id in ids {
            match until_settled(|| self.prune_one(writer, &discovery, &id)).await {
                Ok(done) => deleted.extend(done.then_some(id)),
                Err(error) if error.is_not_found() => {}
                Err(error @ Error::Unreachable(_)) => return Err(unreachable(error)),
                Err(error) => refusals.push(format!("cannot delete {id}: {error}")),
            }
        }
        Fault::of_all(Reason::PruneFailed, &refusals).map_or(Ok(deleted), Err)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_prune_waits_if_it_takes_everything_or_over_half_of_ten() {
        let ids = Vec::from_iter((0..9).map(|name| ObjectId::of(&json!({ "metadata": { "name": name.to_string() } }))));
        let plain = Application::new(json!({}));
        let held = |dropped, had, left| too_many(dropped, had, left).is_some();
        assert!(held(1, 1, 0) && held(6, 10, 4) && held(6, 10, 30));
        assert!(!held(0, 0, 0) && !held(5, 10, 5) && !held(8, 9, 1));

        let why = unless_confirmed(&plain, "r1", &ids, "it is empty").unwrap();
        let confirmed =
            Application::new(json!({ "metadata": { "annotations": { CONFIRM_PRUNE: why.rsplit('=').next() } } }));
        assert_eq!(unless_confirmed(&confirmed, "r1", &ids, "it is empty"), None);
        assert!(unless_confirmed(&confirmed, "r2", &ids, "it is empty").is_some());
    }
}
