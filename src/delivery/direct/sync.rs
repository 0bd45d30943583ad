//! The two jobs of a sync: to run it, and to remove what it left once it is no longer wanted.

use std::{sync::Arc, time::Duration};

use super::{helm, prune::Owner, record::Record, site::Task};
use crate::{
    cluster::Key,
    delivery::{
        Application, ObjectId, Sync, Target,
        api::{Method, Observed, PRUNE_HELD, READY, Truth},
        fault::{Fault, Reason},
        fleet,
        marks::REQUESTED_AT,
        source::Fetched,
    },
    runner::Context,
};

const PRUNE_LIMIT: Duration = Duration::from_secs(300);

pub(super) struct Run {
    pub task: Task,
    pub sync: Sync,
    pub fetched: Arc<Fetched>,
    /// False if the last fetch failed, so that `fetched` is older than the source may be.
    pub is_fresh: bool,
    pub observed: Observed,
    pub context: Context,
}

impl Run {
    /// Gives the new status.
    pub async fn run(mut self) -> Observed {
        let application = Arc::clone(&self.task.application);
        let _turn = self.task.base.turn(self.task.namespace(), &self.sync.target).await;
        let outcome = match self.sync.method(&application) {
            Some(Method::Kustomization(spec)) => {
                self.kustomize(spec).await.map(|message| ("ReconciliationSucceeded", message))
            }
            Some(Method::Helm(spec)) => self.release(spec).await,
            None => Err(Reason::InvalidSpec.fault("it needs exactly one of kustomization and helm")),
        };
        if !outcome.as_ref().is_err_and(|fault| fault.reason == Reason::PruneHeld) {
            self.observed.conditions.retain(|condition| condition.name != PRUNE_HELD);
        }
        match outcome {
            Ok((reason, message)) => _ = self.observed.set(READY, Truth::True, reason, &message),
            Err(fault) => self.observed.fail(&fault),
        }
        self.observed.observed_generation = application.metadata.generation;
        self.observed.last_handled_reconcile_at = application.annotation(REQUESTED_AT).map(str::to_owned);
        self.observed
    }

    pub fn require_fresh_source(&self) -> Result<(), Fault> {
        match self.is_fresh {
            true => Ok(()),
            false => Err(Reason::PruneFailed.fault("nothing is removed until the source can be fetched again")),
        }
    }

    pub fn log(&self, text: impl std::fmt::Display) {
        self.context.log(format_args!("{}: {text} on {}", self.task.application.key, self.sync.target));
    }

    pub fn note(&self, verb: &str, objects: &[ObjectId]) {
        objects.iter().for_each(|id| self.log(format_args!("{verb} {id}")));
    }
}

/// How a sync's removal ended, short of a failure that is worth another try.
pub(super) enum Removal {
    Done,
    /// There is no way to its cluster any more.
    Abandoned(String),
}

/// Removes what a record lists from its cluster. The record itself stays.
pub(super) async fn remove(task: Task, record: Record) -> Result<Removal, Fault> {
    if !record.is_pruned_by(&task.application) {
        return Ok(Removal::Done);
    }
    if let Target::Member(member) = &record.target {
        let secret = Key::new(task.namespace(), &member.secret);
        if let Ok(None) = fleet::secret(task.base.hub.cluster(), &secret).await {
            return Ok(Removal::Abandoned(format!("its kubeconfig, Secret {secret}, is gone")));
        }
    }
    let writer = task.connect(&record.target).await?;
    // This fails soon for a cluster that does not answer, whatever the timeouts of the steps after it.
    writer
        .cluster()
        .rediscover()
        .await
        .map_err(Reason::ClusterUnreachable.during(format!("reach cluster {}", record.target)))?;
    if let Some(release) = &record.release {
        return helm::remove(&task, &writer, &record, release).await.map(|()| Removal::Done);
    }
    let mut objects = record.objects.clone();
    for (other, _) in task.neighbours(&record.sync, &record.target) {
        objects = &objects - &task.record(other).objects;
    }
    let owner = Owner { application: &task.application.key, sync: &record.sync };
    let pruned = tokio::time::timeout(PRUNE_LIMIT, owner.prune(&writer, objects.into_iter().collect())).await;
    pruned
        .map_err(|_| Reason::TimedOut.fault(format!("it was not pruned within {PRUNE_LIMIT:?}")))?
        .map(|_| Removal::Done)
}

impl Record {
    /// While the policy is there, what it says now counts, and not what it said when it last ran.
    pub(super) fn is_pruned_by(&self, application: &Application) -> bool {
        let mut policies = application.spec.sync_policies.iter().enumerate();
        let policy = policies.find(|(index, _)| application.policy_name(*index) == self.policy);
        match policy.and_then(|(_, policy)| policy.method()) {
            Some(method) if method.schedule().suspend => false,
            Some(Method::Kustomization(spec)) if self.release.is_none() => spec.prune,
            _ => self.prune,
        }
    }

    /// What an Event says of a record that is given up.
    pub(super) fn left_behind(&self, cause: &str) -> String {
        let what = match &self.release {
            Some(release) => format!("Helm release {}", release.key()),
            None => Vec::from_iter(self.objects.iter().map(ToString::to_string)).join(", "),
        };
        format!("sync {} was not removed from {}: {cause:.300}. It may have left {what}", self.sync, self.target)
    }
}
