//! One run of a Helm policy on one cluster.
//!
//! What to do follows from the release's history and the sync's record, and nothing else, so a run that was cut short
//! at any point is taken up by the next.

mod history;
mod program;
mod settings;
mod wanted;

use serde_json::Value;

use self::{
    history::{History, Revision},
    program::{Helm, Step},
    wanted::{Wanted, in_time, step},
};
use super::{
    objects::{Objects, place},
    prune::Owner,
    record::{Failures, Record, Release},
    site::Task,
    sync::Run,
};
use crate::{
    cluster::Writer,
    delivery::{
        ObjectId, Sync, Target,
        api::{self, Method},
        fault::{Fault, Reason},
        marks::{self, APPLICATION, REQUESTED_AT},
        render,
        source::Fetched,
    },
};

async fn as_account(task: &Task, writer: &Writer, release: &Release) -> Result<Writer, Fault> {
    let Some(account) = &release.service_account else { return Ok(writer.clone()) };
    let cluster = writer.cluster().as_service_account(task.namespace(), account).await;
    Ok(writer
        .on(cluster.map_err(Reason::AuthenticationFailed.during(format!("act as the service account {account}")))?))
}

/// Another sync on that cluster that wants this release.
fn claimant<'a>(task: &'a Task, sync: &'a str, target: &'a Target, release: &Release) -> Option<&'a Sync> {
    task.neighbours(sync, target).find_map(|(other, method)| match method {
        Method::Helm(spec) if settings::release(&task.application, other, spec).key() == release.key() => Some(other),
        _ => None,
    })
}

/// Uninstalls a recorded release, unless it is not this Application's or another of its policies has it now.
pub(super) async fn remove(task: &Task, writer: &Writer, record: &Record, release: &Release) -> Result<(), Fault> {
    if claimant(task, &record.sync, &record.target, release).is_some() {
        return Ok(());
    }
    let writer = as_account(task, writer, release).await?;
    let history = History::read(writer.cluster(), &release.key()).await?;
    let mark = marks::application(&task.application.key);
    match history.current().filter(|current| current.label(APPLICATION) == Some(&mark)) {
        Some(_) => Helm::new(&task.base.programs, &writer, release).await?.uninstall().await,
        None => Ok(()),
    }
}

/// The chart's version, and the objects that releasing it now would give.
pub(super) async fn desired(
    task: &Task,
    fetched: &Fetched,
    sync: &Sync,
    spec: &api::Helm,
) -> Result<(String, Writer, Objects), Fault> {
    let wanted = Wanted::new(task, fetched, sync, spec).await?;
    let (history, chart) = (wanted.history().await?, in_time(wanted.patience, wanted.chart.assemble()).await?);
    let rendered = match history.current().filter(|current| wanted.is(current, "deployed")) {
        // Rendering it again could differ, say in a random password, and would not be released.
        Some(current) => manifest(current)?,
        None => wanted.helm().await?.rehearse(spec, &wanted.package(&chart), step(&history)).await?,
    };
    let objects = place(wanted.writer.cluster(), rendered, &wanted.release.namespace).await?;
    Ok((wanted.chart.version, wanted.writer, objects))
}

fn manifest(revision: &Revision) -> Result<Vec<Value>, Fault> {
    render::objects(revision.payload()?["manifest"].as_str().unwrap_or_default().as_bytes())
}

impl Run {
    /// Gives the reason and the message of a release that is as wanted.
    pub(super) async fn release(&mut self, spec: &api::Helm) -> Result<(&'static str, String), Fault> {
        let task = self.task.clone();
        let wanted = Wanted::new(&task, &self.fetched, &self.sync, spec).await?;
        self.observed.last_attempted_revision = Some(wanted.chart.version.clone());
        let history = wanted.history().await?;
        let mut record = self.claim(&wanted).await?;
        let application = &task.application;
        let requested = application.annotation(REQUESTED_AT).unwrap_or_default();
        let attempt = marks::hash(&[&wanted.digest, &application.generation().to_string(), requested]);
        let mut failures = record.release.take().map(|release| release.failures).unwrap_or_default();
        if failures.attempt != attempt {
            failures = Failures { attempt, revision: failures.revision, ..Failures::default() };
        }

        let outcome = self.converge(&wanted, history, &mut failures).await;
        let counts = [
            ("installFailures", failures.installs),
            ("upgradeFailures", failures.upgrades),
            ("failures", failures.installs + failures.upgrades),
        ];
        self.observed.other.retain(|name, _| name == "lastReleaseRevision");
        self.observed.other.extend(
            counts.into_iter().filter(|(_, count)| *count > 0).map(|(name, count)| (name.to_owned(), count.into())),
        );
        // Nothing is kept of an attempt without failures, so that a new generation rewrites no record.
        let is_clean = outcome.is_ok() || failures.message.is_empty() && failures.revision == 0;
        record.release =
            Some(Release { failures: if is_clean { Failures::default() } else { failures }, ..wanted.release.clone() });
        if let Ok((_, objects)) = &outcome {
            record.objects = objects.iter().cloned().collect();
        }
        task.save(&record).await?;
        let (revision, _) = outcome?;
        self.observed.last_applied_revision = Some(wanted.chart.version.clone());
        self.observed.other = [("lastReleaseRevision".to_owned(), revision.into())].into_iter().collect();
        let message =
            format!("Release {} is at revision {revision}, with chart {}", wanted.release.key(), wanted.chart.version);
        Ok((if revision == 1 { "InstallSucceeded" } else { "UpgradeSucceeded" }, message))
    }

    /// Removes what the sync had under another name or method, and records the release before it exists.
    async fn claim(&self, wanted: &Wanted<'_>) -> Result<Record, Fault> {
        let Self { task, sync, .. } = self;
        let mut record = task.record(sync);
        let failures = match record.release.take() {
            Some(old) if old.key() == wanted.release.key() => old.failures,
            old => {
                if old.is_some() || record.prune {
                    self.require_fresh_source()?;
                    let (writer, owner) = (
                        task.connect(&sync.target).await?,
                        Owner { application: &task.application.key, sync: &sync.name },
                    );
                    match &old {
                        Some(old) => remove(task, &writer, &record, old).await?,
                        None => {
                            self.note("pruned", &owner.prune(&writer, record.objects.iter().cloned().collect()).await?)
                        }
                    }
                }
                record.objects.clear();
                Failures::default()
            }
        };
        (record.prune, record.settled, record.release) =
            (true, 0, Some(Release { failures, ..wanted.release.clone() }));
        task.save(&record).await.map(|()| record)
    }

    /// Gives the number and the objects of the revision that is as wanted.
    async fn converge(
        &self,
        wanted: &Wanted<'_>,
        mut history: History,
        failures: &mut Failures,
    ) -> Result<(u64, Vec<ObjectId>), Fault> {
        let key = wanted.release.key();
        if let Some(stuck) = history
            .latest()
            .filter(|latest| latest.status().starts_with("pending") || latest.status() == "uninstalling")
        {
            match stuck.label(APPLICATION) {
                _ if stuck.status() == "uninstalling" => wanted.helm().await?.uninstall().await?,
                Some(_) => stuck.unlock(&wanted.writer).await?,
                None => {
                    return Err(Reason::NotOwned.fault(format!("someone else's operation on release {key} is pending")));
                }
            }
            history = wanted.history().await?;
        }
        if history.latest().is_none() {
            // Numbers start again.
            failures.revision = 0;
        }
        let is_new_failure =
            |latest: &&Revision, failures: &Failures| wanted.is(latest, "failed") && latest.number != failures.revision;
        let is_settled =
            history.latest().is_some_and(|latest| wanted.is(latest, "deployed") || is_new_failure(&latest, failures));
        let mut cause = None;
        if !is_settled {
            let step = step(&history);
            if let Some(spent) = [Step::Upgrade, step].into_iter().find(|step| wanted.is_exhausted(failures, *step)) {
                return Err(spent.failure().fault(&failures.message));
            }
            self.log(format_args!("helm {} of release {key}, chart {},", step.verb(), wanted.chart.version));
            cause = wanted.deploy(step).await.err();
            history = wanted.history().await?;
        }
        match history.latest() {
            Some(latest) if wanted.is(latest, "deployed") => {
                let objects = place(wanted.writer.cluster(), manifest(latest)?, key.namespace()).await?;
                Ok((latest.number, objects.into_keys().collect()))
            }
            Some(latest) if is_new_failure(&latest, failures) => {
                Err(wanted.remediate(&history, latest, cause, failures).await)
            }
            // It failed before it made a revision, as over a template, and so has changed nothing.
            _ => Err(cause
                .unwrap_or_else(|| Reason::ReconciliationFailed.fault(format!("release {key} was changed meanwhile")))),
        }
    }
}
