//! One run of a sync.

use std::sync::Arc;

use super::{health, site::Task};
use crate::{
    delivery::{
        ObjectId, Sync,
        api::{HEALTHY, Method, Observed, PRUNE_HELD, READY, Truth},
        fault::{Fault, Reason},
        marks::REQUESTED_AT,
        source::Fetched,
    },
    runner::Context,
};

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
        match outcome {
            Ok((reason, message)) => {
                self.observed.unset(PRUNE_HELD);
                self.observed.set(READY, Truth::True, reason, &message);
                match health::check(&self.task, &self.sync).await {
                    Some(verdict) => verdict.show(&mut self.observed),
                    None => self.observed.unset(HEALTHY),
                }
            }
            Err(fault) => {
                self.observed.unset(HEALTHY);
                self.observed.fail(&fault);
            }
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
