//! One run of a Kustomization on one cluster.

use std::time::Duration;

use super::{
    neighbours::Dropped,
    objects::{self, Objects, place},
    owner::{self, Owner},
    site::Task,
    sync::Run,
};
use crate::{
    cluster::Cluster,
    delivery::{
        Engine, Sync,
        api::{Inventory, Kustomization, names},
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
    owner::mark(&task.application.key, &sync.name, &mut objects);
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
        if record.release.is_some() {
            task.retire(&mut record).await?;
        }
        let unwanted = record.objects.iter().filter(|id| spec.prune && !wanted.contains_key(id)).cloned().collect();
        let Dropped { mut lost, moved } = Dropped::among(task, fetched, &task.neighbours(sync), unwanted).await;
        record.prune = spec.prune;
        record.objects.extend(wanted.keys().cloned());
        if lost.is_empty() && moved.is_empty() {
            record.settled = wanted.len();
        }
        task.save(&record).await?;

        let owner = Owner::of(task, &record).applying(fetched);
        self.note("applied", &objects::apply(&writer, Some(&owner), &wanted, spec.force).await?);
        let left = wanted.into_keys().collect();
        if let Some(why) = owner.hold(writer.cluster(), &fetched.revision, &lost, record.settled, &left).await? {
            return Err(Reason::PruneHeld.fault(why));
        }
        if !lost.is_empty() {
            self.require_fresh_source()?;
        }
        task.set_aside(&mut record, &moved).await?;
        lost.retain(|id| !moved.contains(id));
        self.note("pruned", &owner.prune(&writer, lost).await?);
        (record.settled, record.objects) = (left.len(), left);
        task.save(&record).await?;
        let revision = fetched.revision.clone();
        self.observed.last_applied_revision = Some(revision.clone());
        Ok(format!("Applied revision: {revision}"))
    }
}
