//! What the direct engine remembers of one Application, and which of its jobs to start.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use super::{
    job::{Job, Rhythm},
    record::Ledger,
    site::{Base, Task},
    supply::{Source, Supply, inherited},
    sync::{self, Removal, Run},
};
use crate::{
    cluster::{Error, Key},
    controller::EventType,
    delivery::{
        Application, Sync,
        api::{Method, Observed, READY, Status, SyncStatus, Truth},
        fault::{Fault, Reason},
        runnable::Pass,
    },
};

/// Nothing tells an Application when another that it depends on becomes ready. Asking costs no request.
const DEPENDENCY_POLL: Duration = Duration::from_secs(2);
/// How long a deletion keeps trying a cluster that fails.
const DELETION_PATIENCE: Duration = Duration::from_secs(10);
/// With more, inventories are left to the records, so that the Application stays within the server's limit on size.
const STATUS_ENTRY_LIMIT: usize = 5000;

pub(super) struct Track {
    pub uid: Option<String>,
    base: Arc<Base>,
    ledger: Arc<Ledger>,
    source: Source,
    syncs: BTreeMap<String, Slot>,
    removals: BTreeMap<String, (Job<Removal>, Option<Fault>)>,
    deleting_since: Option<Instant>,
}

struct Slot {
    job: Job<Observed>,
    is_helm: bool,
    observed: Observed,
}

impl Track {
    pub fn new(base: Arc<Base>, application: &Application, ledger: Ledger) -> Self {
        let (source, syncs, removals) = Default::default();
        Self {
            uid: application.metadata.uid.clone(),
            base,
            ledger: Arc::new(ledger),
            source,
            syncs,
            removals,
            deleting_since: None,
        }
    }

    fn task(&self, pass: &Pass<'_>) -> Task {
        let (base, ledger) = (Arc::clone(&self.base), Arc::clone(&self.ledger));
        Task { base, ledger, application: Arc::clone(&pass.application), plan: Arc::clone(&pass.plan) }
    }

    pub async fn reconcile(&mut self, pass: &Pass<'_>) -> Result<Status, Error> {
        let Pass { application, plan, .. } = pass;
        let (source, supply) = self.source.advance(&self.base, pass).await;
        self.collect_syncs(pass).await;
        let is_done = |slot: &Slot| supply.as_ref().is_some_and(|supply| slot.job.has_succeeded(&supply.input));
        let is_resting = |sync: &Sync| sync.method(application).is_some_and(|method| method.schedule().suspend);
        let ready = plan.syncs.iter().filter(|sync| {
            self.syncs
                .get(&sync.name)
                .is_some_and(|slot| slot.observed.is_ready() && (is_done(slot) || is_resting(sync)))
        });
        let ready: HashSet<_> = ready.map(|sync| sync.name.as_str()).collect();
        for sync in &plan.syncs {
            self.advance_sync(pass, sync, supply.as_ref(), &ready);
        }

        let planned = plan.syncs.iter().filter_map(|sync| Some((&sync.name, self.syncs.get(&sync.name)?)));
        let mut statuses: Vec<_> =
            planned.map(|(name, slot)| SyncStatus::new(name, slot.is_helm, slot.observed.clone())).collect();
        self.removals.retain(|name, (job, _)| plan.sync(name).is_none() || job.is_running());
        for name in self.ledger.names().iter().filter(|name| plan.faults.is_empty() && plan.sync(name).is_none()) {
            let Some(record) = self.ledger.get(name) else { continue };
            // What replaces it takes its objects over first, so that they are not deleted only to be made again.
            let task = self.task(pass);
            let awaited = task.neighbours(name, &record.target).find(|(other, _)| !ready.contains(other.name.as_str()));
            let waiting = match awaited {
                _ if !supply.as_ref().is_some_and(|supply| supply.is_fresh) => Some("the source is fetched".to_owned()),
                Some((other, _)) => Some(format!("{} is ready", other.name)),
                None => None,
            };
            if !self.advance_removal(pass, name, waiting.is_none()).await? {
                let mut observed = application.status.sync(name).cloned().unwrap_or_default();
                observed.observed_generation = application.metadata.generation;
                match (self.removals.get(name).and_then(|(_, fault)| fault.as_ref()), waiting) {
                    (_, Some(until)) => observed.progress(&format!("no longer wanted, and kept until {until}")),
                    (Some(fault), _) => {
                        observed.fail(&fault.reason.fault(format!("no longer wanted, but not removed: {fault}")))
                    }
                    (None, None) => observed.progress("no longer wanted, and being removed"),
                }
                statuses.push(SyncStatus::new(name, record.release.is_some(), observed));
            }
        }
        let entries =
            statuses.iter().flat_map(|sync| &sync.kustomization_status).flat_map(|observed| &observed.inventory);
        if entries.map(|inventory| inventory.entries.len()).sum::<usize>() > STATUS_ENTRY_LIMIT {
            statuses
                .iter_mut()
                .flat_map(|sync| &mut sync.kustomization_status)
                .for_each(|observed| observed.inventory = None);
        }
        Ok(Status::new(application.spec.source.get(), source, statuses))
    }

    /// Whether everything has been removed, or given up.
    pub async fn finalize(&mut self, pass: &Pass<'_>) -> Result<bool, Error> {
        if self.deleting_since.is_none() {
            self.deleting_since = Some(Instant::now());
            self.source = Source::default();
            self.syncs.clear();
            self.removals.clear();
        }
        let mut done = true;
        for name in self.ledger.names() {
            done &= self.advance_removal(pass, &name, true).await?;
        }
        Ok(done)
    }

    /// Takes the outcomes of runs that have ended, and keeps a slot for each planned sync and each run under way.
    async fn collect_syncs(&mut self, pass: &Pass<'_>) {
        for (name, slot) in &mut self.syncs {
            match slot.job.take(Observed::is_ready) {
                Some(Ok(observed)) => slot.observed = observed,
                Some(Err(fault)) => slot.observed.fail(&fault),
                None => continue,
            }
            if let Some(ready) = slot.observed.condition(READY).filter(|ready| ready.status == Truth::False) {
                pass.call.event(EventType::Warning, &ready.reason, &format!("{name}: {}", ready.message)).await;
            }
        }
        let Pass { application, plan, .. } = pass;
        let is_helm = |name: &str| Some(plan.sync(name)?.method(application)?.is_helm());
        self.syncs.retain(|name, slot| slot.job.is_running() || is_helm(name) == Some(slot.is_helm));
        for sync in &plan.syncs {
            let is_helm = is_helm(&sync.name) == Some(true);
            self.syncs.entry(sync.name.clone()).or_insert_with(|| {
                let shown = application.status.sync_status.iter().find(|shown| shown.name == sync.name);
                let shown = shown.and_then(|shown| {
                    if is_helm { &shown.helm_release_status } else { &shown.kustomization_status }.as_ref()
                });
                Slot { job: Job::default(), is_helm, observed: inherited(application, shown) }
            });
        }
    }

    fn advance_sync(&mut self, pass: &Pass<'_>, sync: &Sync, supply: Option<&Supply>, ready: &HashSet<&str>) {
        let (Pass { application, plan, hub, .. }, task) = (pass, self.task(pass));
        let (Some(slot), Some(method)) = (self.syncs.get_mut(&sync.name), sync.method(application)) else { return };
        let is_leaving =
            self.removals.get_mut(&sync.name).is_some_and(|(job, _)| job.take(|_| true).is_none() && job.is_running());
        if method.schedule().suspend || slot.job.is_running() || is_leaving {
            return;
        }
        let Some(Supply { fetched, is_fresh, input }) = supply else {
            if slot.observed.condition(READY).is_none() {
                slot.observed.progress("waiting for the source");
            }
            return;
        };
        let mut rhythm = Rhythm::every(method.schedule().interval);
        match method {
            Method::Kustomization(spec) => rhythm.retry = spec.retry_interval,
            Method::Helm(spec) => {
                let intervals = [Some(spec.schedule.interval), spec.chart.spec.interval].into_iter().flatten();
                rhythm.interval = intervals.map(|span| span.0).filter(|time| !time.is_zero()).min().unwrap_or_default();
            }
        }
        let is_new =
            slot.job.is_outdated(input) || slot.observed.observed_generation != application.metadata.generation;
        if !slot.job.is_due(pass, input, rhythm) {
            return;
        }
        let is_ready =
            |key: &Key| match plan.sync(key.name()).filter(|_| key.namespace() == application.key.namespace()) {
                Some(own) => ready.contains(own.name.as_str()),
                None => hub.is_ready(&method.kind(), key),
            };
        if let Some(awaited) = hub.dependencies(application, plan, sync).into_iter().find(|key| !is_ready(key)) {
            // After a restart the dependency has only to be checked again, which is no news for a sync that was ready.
            let is_being_checked = self.syncs.get(awaited.name()).is_some_and(|other| other.observed.is_ready());
            if let Some(slot) = self.syncs.get_mut(&sync.name).filter(|_| is_new || !is_being_checked) {
                slot.observed.fail(&Reason::DependencyNotReady.fault(format!("dependency '{awaited}' is not ready")));
                slot.observed.observed_generation = application.metadata.generation;
            }
            return pass.call.enqueue_after(&application.key, DEPENDENCY_POLL);
        }
        // The run starts from the status as it was, so that one which ends as it began keeps its times.
        let (observed, context) = (slot.observed.clone(), pass.call.context().clone());
        if is_new {
            slot.observed.progress("syncing");
        }
        let run =
            Run { task, sync: sync.clone(), fetched: Arc::clone(fetched), is_fresh: *is_fresh, observed, context };
        slot.job.start(pass, input, async move { Ok(run.run().await) });
    }

    /// Whether the record has gone.
    async fn advance_removal(&mut self, pass: &Pass<'_>, name: &str, may_start: bool) -> Result<bool, Error> {
        let (task, Some(record)) = (self.task(pass), self.ledger.get(name)) else { return Ok(true) };
        let (job, failure) = self.removals.entry(name.to_owned()).or_default();
        let is_late = self.deleting_since.is_some_and(|since| since.elapsed() > DELETION_PATIENCE);
        let abandoned = match job.take(|_| true) {
            Some(Ok(Removal::Done)) => None,
            Some(Ok(Removal::Abandoned(cause))) => Some(cause),
            Some(Err(fault)) if is_late => Some(fault.message),
            outcome => {
                if let Some(Err(fault)) = outcome {
                    *failure = Some(fault);
                }
                let rhythm = Rhythm {
                    interval: Duration::from_secs(if self.deleting_since.is_some() { 4 } else { 30 }),
                    retry: None,
                };
                if may_start && !self.syncs.contains_key(name) && job.is_due(pass, "", rhythm) {
                    job.start(pass, "", sync::remove(task, record));
                }
                return Ok(false);
            }
        };
        match abandoned {
            Some(cause) => pass.call.event(EventType::Warning, "LeftBehind", &record.left_behind(&cause)).await,
            None => pass.log(format_args!("removed the sync {name} from {}", record.target)),
        }
        self.removals.remove(name);
        self.ledger.forget(&self.base.hub, name).await.map(|()| true)
    }
}
