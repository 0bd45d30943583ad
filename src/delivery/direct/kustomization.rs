//! One run of a Kustomization on one cluster.

use std::{collections::BTreeSet, time::Duration};

use super::{
    helm,
    objects::{self, Objects, place},
    prune::{Owner, hold},
    site::Task,
    sync::Run,
};
use crate::{
    cluster::Cluster,
    delivery::{
        Engine, ObjectId, Sync,
        api::{Inventory, Kustomization, Method, PRUNE_HELD, Truth, names},
        fault::{Fault, Reason},
        render::kustomize,
        source::{Content, Fetched},
    },
};

const SHORTEST_DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The objects that a sync should have on its cluster, with their label.
pub(super) async fn desired(
    task: &Task,
    fetched: &Fetched,
    cluster: &Cluster,
    sync: &Sync,
    spec: &Kustomization,
) -> Result<Objects, Fault> {
    let Content::Files(files) = &fetched.content else {
        return Err(Reason::InvalidSpec.fault("the source holds only charts"));
    };
    let mut objects =
        place(cluster, kustomize::build(&task.base.programs, files, spec).await?, task.namespace()).await?;
    Owner { application: &task.application.key, sync: &sync.name }.mark(&mut objects);
    Ok(objects)
}

pub(super) fn check(task: &Task, sync: &Sync, spec: &Kustomization) -> Result<(), Fault> {
    let mut fields = task.application.unknown_policy_fields(sync.policy);
    fields.extend(
        names("kustomization", &spec.other).chain(names("kustomization.commonMetadata", &spec.common_metadata.other)),
    );
    fields.extend(spec.depends_on.iter().flat_map(|one| names("kustomization.dependsOn", &one.other)));
    Fault::unless_honoured(Engine::Direct, fields)
}

/// What the inventory has and the render has not, but for what has only moved to another policy on this cluster.
pub(super) async fn dropped(
    task: &Task,
    fetched: &Fetched,
    cluster: &Cluster,
    sync: &Sync,
    (inventory, wanted): (&BTreeSet<ObjectId>, &Objects),
) -> Vec<ObjectId> {
    let mut dropped: Vec<_> = inventory.iter().filter(|id| !wanted.contains_key(id)).cloned().collect();
    for (other, method) in Vec::from_iter(task.neighbours(&sync.name, &sync.target)) {
        if let (Method::Kustomization(spec), false) = (method, dropped.is_empty()) {
            // One that does not render now keeps what it has.
            let theirs = match desired(task, fetched, cluster, other, spec).await {
                Ok(objects) => objects.into_keys().collect(),
                Err(_) => task.record(other).objects,
            };
            dropped.retain(|id| !theirs.contains(id));
        }
    }
    dropped
}

impl Run {
    pub(super) async fn kustomize(&mut self, spec: &Kustomization) -> Result<String, Fault> {
        check(&self.task, &self.sync, spec)?;
        let limit = spec.schedule.limit(spec.schedule.interval.0.max(SHORTEST_DEFAULT_TIMEOUT));
        self.observed.last_attempted_revision = Some(self.fetched.revision.clone());
        let outcome = tokio::time::timeout(limit, self.apply_and_prune(spec)).await;
        if let Some(record) = self.task.ledger.get(&self.sync.name).filter(|record| record.release.is_none()) {
            self.observed.inventory = Some(Inventory { entries: record.objects.into_iter().map(Into::into).collect() });
        }
        outcome.map_err(|_| {
            Reason::TimedOut.fault(format!("it was not applied to {} within {limit:?}", self.sync.target))
        })?
    }

    async fn apply_and_prune(&mut self, spec: &Kustomization) -> Result<String, Fault> {
        let Self { task, sync, fetched, .. } = &*self;
        let writer = task.connect(&sync.target).await?;
        let wanted = desired(task, fetched, writer.cluster(), sync, spec).await?;
        let mut record = task.record(sync);
        if let Some(release) = record.release.take() {
            // The policy was a Helm release until now.
            self.require_fresh_source()?;
            helm::remove(task, &writer, &record, &release).await?;
            record.objects.clear();
        }
        let dropped = match spec.prune {
            true => dropped(task, fetched, writer.cluster(), sync, (&record.objects, &wanted)).await,
            false => Vec::new(),
        };
        record.prune = spec.prune;
        record.objects.extend(wanted.keys().cloned());
        if dropped.is_empty() {
            record.settled = wanted.len();
        }
        task.save(&record).await?;

        self.note("applied", &objects::apply(&writer, &wanted, spec.force).await?);
        if let Some(why) = hold(&task.application, &fetched.revision, &dropped, record.settled, wanted.len()) {
            self.observed.set(PRUNE_HELD, Truth::True, PRUNE_HELD, &why);
            return Err(Reason::PruneHeld.fault(why));
        }
        if !dropped.is_empty() {
            self.require_fresh_source()?;
        }
        self.note(
            "pruned",
            &Owner { application: &task.application.key, sync: &sync.name }.prune(&writer, dropped).await?,
        );
        (record.settled, record.objects) = (wanted.len(), wanted.into_keys().collect());
        task.save(&record).await?;
        let revision = fetched.revision.clone();
        self.observed.last_applied_revision = Some(revision.clone());
        Ok(format!("Applied revision: {revision}"))
    }
}
