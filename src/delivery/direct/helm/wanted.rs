//! A release as its policy wants it, and the steps that lead there.

use std::time::Duration;

use serde_json::Value;

use super::{
    connect,
    history::{History, Revision},
    program::{Helm, Package, Step},
    settings, takeover,
};
use crate::{
    cluster::Writer,
    delivery::{
        Sync,
        api::{self, Crds, Remediation, Strategy},
        direct::{
            objects::{self, Objects, place, place_each},
            owner::Owner,
            record::{Failures, Release},
            site::Task,
        },
        fault::{Fault, Reason},
        marks::{self, APPLICATION, DIGEST, REVISION},
        render::{chart::Chart, values},
        secrets::Secrets,
        source::{self, Fetched, tree::Tree},
    },
};

pub(super) struct Wanted<'a> {
    task: &'a Task,
    pub spec: &'a api::Helm,
    /// As the policy's service account, if it names one.
    pub writer: Writer,
    pub release: Release,
    pub chart: Chart,
    values: Value,
    secrets: Secrets,
    /// Of the chart and the values. A revision that has it needs no successor.
    pub digest: String,
    /// How long a download may take.
    pub patience: Duration,
}

impl<'a> Wanted<'a> {
    pub async fn new(task: &'a Task, fetched: &Fetched, sync: &Sync, spec: &'a api::Helm) -> Result<Self, Fault> {
        let application = &*task.application;
        settings::check(application, sync, spec)?;
        let release = settings::release(task, sync, spec).await?;
        let source =
            application.spec.source.get().ok_or_else(|| Reason::InvalidSpec.fault("it needs exactly one source"))?;
        let patience = source::timeout(source);
        let chart = in_time(patience, Chart::find(fetched, source, &spec.chart.spec)).await?;
        let (values, secrets) = values::compose(task.base.hub.cluster(), task.namespace(), spec).await?;
        let writer = connect(task, &sync.target, Some(&release)).await?;
        let digest = marks::digest(&[&chart.digest, &values.to_string()]);
        Ok(Self { task, spec, writer, release, chart, values, secrets, digest, patience })
    }

    /// Fails for a release that another Application has. One that nobody has is taken over, as Flux does.
    pub async fn history(&self) -> Result<History, Fault> {
        let history = History::read(self.writer.cluster(), &self.release.key()).await?;
        match history.current().and_then(|current| current.label(APPLICATION)) {
            Some(owner) if owner != marks::application(&self.task.application.key) => {
                Err(Reason::NotOwned.fault(format!("release {} belongs to another Application", self.release.key())))
            }
            _ => Ok(history),
        }
    }

    pub fn is(&self, revision: &Revision, status: &str) -> bool {
        revision.status() == status && revision.label(DIGEST) == Some(&self.digest) && !revision.is_by_hand()
    }

    pub async fn helm(&self) -> Result<Helm<'_>, Fault> {
        Ok(Helm::new(&self.task.base.programs, &self.writer, &self.release).await?.masking(&self.secrets))
    }

    pub fn package<'p>(&'p self, chart: &'p Tree, adopts: bool, revision: u64) -> Package<'p> {
        let application = marks::application(&self.task.application.key);
        let labels = format!("{APPLICATION}={application},{DIGEST}={},{REVISION}={revision}", self.digest);
        Package { chart, values: &self.values, labels, adopts }
    }

    /// The objects that this step would release, whoever has them now. It writes nothing.
    pub async fn rehearse(&self, helm: &Helm<'_>, chart: &Tree, step: Step) -> Result<Objects, Fault> {
        let rendered = helm.rehearse(self.spec, &self.package(chart, true, 0), step).await?;
        Ok(place_each(self.writer.cluster(), rendered, &self.release.namespace).await?.into_iter().collect())
    }

    /// Helm itself only creates CRDs, and only when it really installs, so a rehearsal needs them made.
    pub async fn define_kinds(&self, helm: &Helm<'_>, chart: &Tree, step: Step, rehearses: bool) -> Result<(), Fault> {
        let policy = step.crds(self.spec);
        if policy == Crds::CreateReplace || policy == Crds::Create && rehearses {
            let mut crds = place(self.writer.cluster(), helm.crds(chart).await?, &self.release.namespace).await?;
            if policy == Crds::Create {
                let discovery =
                    self.writer.cluster().rediscover().await.map_err(step.failure().during("list the CRDs"))?;
                crds.retain(|id, _| discovery.find(id.key.name()).is_none());
            }
            in_time(self.patience, objects::apply(&self.writer, None, &crds, false)).await?;
        }
        Ok(())
    }

    fn remediation(&self, step: Step) -> &Remediation {
        if step == Step::Upgrade { &self.spec.upgrade.remediation } else { &self.spec.install.remediation }
    }

    pub fn is_exhausted(&self, failures: &Failures, step: Step) -> bool {
        let retries = self.remediation(step).retries;
        retries >= 0 && (if step == Step::Upgrade { failures.upgrades } else { failures.installs }) > retries
    }

    /// Counts a failed revision, and undoes it unless it was the last try and is to stay for inspection.
    pub async fn remediate(
        &self,
        owner: &Owner<'_>,
        history: &History,
        failed: &Revision,
        cause: Option<Fault>,
        failures: &mut Failures,
    ) -> Fault {
        let step = step(history);
        *(if step == Step::Upgrade { &mut failures.upgrades } else { &mut failures.installs }) += 1;
        let remediation = self.remediation(step);
        let undo_last = remediation.remediate_last_failure.unwrap_or(step == Step::Upgrade && remediation.retries > 0);
        let described = || {
            failed.payload().ok().and_then(|payload| Some(self.secrets.mask(payload["info"]["description"].as_str()?)))
        };
        let cause = cause.map(|fault| fault.message).or_else(described).unwrap_or_default();
        let undoing = async {
            match history.last_good().filter(|_| remediation.strategy == Strategy::Rollback) {
                _ if self.is_exhausted(failures, step) && !undo_last => Ok("left as it failed".to_owned()),
                good => {
                    // What it was taking over from a former sync is still that one's too.
                    let mut spared = takeover::leaving_objects(self.task);
                    spared.extend(takeover::shared(owner, &self.writer, history).await?);
                    if let Some(good) = good {
                        let stay = good.objects(self.writer.cluster()).await?;
                        spared.retain(|id| !stay.contains_key(id));
                    }
                    history.disown(&self.writer, &spared).await?;
                    let helm = self.helm().await?;
                    match good {
                        Some(good) => helm
                            .roll_back(self.spec, good.number)
                            .await
                            .map(|()| format!("rolled back to revision {}", good.number)),
                        None => helm.uninstall().await.map(|()| "uninstalled".to_owned()),
                    }
                }
            }
        };
        let (undone, stays) = match undoing.await {
            Ok(undone) => (undone, self.is_exhausted(failures, step) && !undo_last),
            Err(fault) => (format!("not undone: {fault}"), true),
        };
        failures.revision = if stays { failed.number } else { 0 };
        failures.message = format!("{} of chart {} failed, and was {undone}: {cause}", step.verb(), self.chart.version);
        step.failure().fault(&failures.message)
    }
}

/// A release that has never worked is still being installed.
pub(super) fn step(history: &History) -> Step {
    match history.last_good() {
        Some(_) => Step::Upgrade,
        None => Step::Install { has_history: history.latest().is_some() },
    }
}

pub(super) async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| Reason::TimedOut.fault(format!("the chart was not ready within {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
