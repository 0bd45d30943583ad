//! Which objects are a sync's to delete, and when it has to ask first.

use serde_json::Value;

use super::objects::{FLUX, Objects, says, stage};
use crate::{
    cluster::{Cluster, Discovery, Error, Key, ResourceType, Write, Writer},
    controller::PRUNE_LABEL,
    delivery::{
        Application, ObjectId,
        fault::{Fault, Reason},
        marks::{self, CONFIRM_PRUNE, SYNC},
    },
};

/// From this size on, an inventory does not lose over half of its objects unasked.
const LARGE: usize = 10;

/// Why a prune has to wait, ending in the annotation that lets it go ahead.
///
/// The token stands for this revision and these objects, so an old confirmation never covers a new prune.
pub(super) fn hold(
    application: &Application,
    revision: &str,
    dropped: &[ObjectId],
    had: usize,
    left: usize,
) -> Option<String> {
    let had = had.max(dropped.len());
    let cause = match dropped.len() {
        0 => return None,
        count if left == 0 => format!("the render is empty, which would delete all {count} objects"),
        count if had >= LARGE && count * 2 > had => format!("the render drops {count} of {had} objects"),
        _ => return None,
    };
    let names: Vec<_> = dropped.iter().map(|id| format!("{}/{id}", id.group)).collect();
    let token = format!("{:.12}", marks::hash(&[revision, &names.join("\n")]));
    let confirmed =
        application.annotation(CONFIRM_PRUNE).is_some_and(|tokens| tokens.split(',').any(|one| one.trim() == token));
    (!confirmed)
        .then(|| format!("{cause}; to confirm the prune, annotate the Application with {CONFIRM_PRUNE}={token}"))
}

/// The sync that an inventory belongs to.
pub(super) struct Owner<'a> {
    pub application: &'a Key,
    pub sync: &'a str,
}

impl Owner<'_> {
    pub fn mark(&self, objects: &mut Objects) {
        let mark = marks::sync(self.application, self.sync);
        objects.values_mut().for_each(|object| object["metadata"]["labels"][SYNC] = mark.as_str().into());
    }

    /// An inventory only proposes: the object must still have this sync's label, or the one that Flux gave it for this
    /// sync, and must not have opted out.
    fn may_prune(&self, live: &Value) -> bool {
        let labels = &live["metadata"]["labels"];
        let is_ours = match labels[SYNC].as_str() {
            Some(mark) => mark == marks::sync(self.application, self.sync),
            None => {
                labels[format!("{FLUX}/name")] == self.sync
                    && labels[format!("{FLUX}/namespace")] == self.application.namespace()
            }
        };
        let is_kept =
            labels[PRUNE_LABEL] == "false" || says(live, "prune", "disabled") || says(live, "reconcile", "disabled");
        is_ours && !is_kept && live["metadata"]["deletionTimestamp"].is_null()
    }

    /// The object as it is now, if pruning would delete it.
    pub async fn prunable<'d>(
        &self,
        cluster: &Cluster,
        discovery: &'d Discovery,
        id: &ObjectId,
    ) -> Result<Option<(&'d ResourceType, Value)>, Error> {
        let resource = match id.resource(discovery) {
            // It was recorded before its kind was known, and never applied.
            Some(resource) if resource.kind().is_namespaced() && id.key.namespace().is_empty() => return Ok(None),
            Some(resource) => resource,
            None if discovery.broken_groups().contains(&id.group) => {
                return Err(Error::Unreachable(format!("no answer from {}", id.group)));
            }
            None => return Ok(None),
        };
        match cluster.get(resource, &id.key).await {
            Err(Error::InvalidName(_)) => Ok(None),
            live => Ok(live?.filter(|live| self.may_prune(live)).map(|live| (resource, live))),
        }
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
            let deleting = async {
                let Some((resource, live)) = self.prunable(writer.cluster(), &discovery, &id).await? else {
                    return Ok(false);
                };
                writer.send(&Write::delete(resource, &id.key, live["metadata"]["uid"].as_str())).await.map(|_| true)
            };
            match deleting.await {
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
        let held = |dropped, had, left| hold(&plain, "r1", &ids[..dropped], had, left).is_some();
        assert!(held(1, 1, 0) && held(6, 10, 4) && held(6, 10, 30));
        assert!(!held(0, 0, 0) && !held(5, 10, 5) && !held(8, 9, 1));

        let why = hold(&plain, "r1", &ids, 9, 0).unwrap();
        let confirmed =
            Application::new(json!({ "metadata": { "annotations": { CONFIRM_PRUNE: why.rsplit('=').next() } } }));
        assert_eq!(hold(&confirmed, "r1", &ids, 9, 0), None);
        assert!(hold(&confirmed, "r2", &ids, 9, 0).is_some());
    }
}
