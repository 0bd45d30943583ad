//! The `helm` program, aimed at one release on one cluster.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::{
    cluster::Writer,
    delivery::{
        Programs,
        api::{Action, Crds, Helm as Spec, Span},
        direct::record::Release,
        fault::{Fault, Reason},
        programs::{capture, capture_masking, command, complaint, write_private},
        render,
        scratch::Scratch,
        secrets::Secrets,
        source::tree::Tree,
        validate::is_name,
    },
};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_HISTORY: u32 = 10;
/// Helm's timeout is for each step, such as a hook. The whole gets this many of them, and a minute.
const STEPS: u32 = 3;
const MARGIN: Duration = Duration::from_secs(60);

pub(super) struct Helm<'a> {
    writer: &'a Writer,
    release: &'a Release,
    program: PathBuf,
    /// Helm 4 applies on the server's side unless told not to, and has renamed a flag.
    is_v3: bool,
    /// Helm has `--take-ownership` from 3.17 on.
    can_adopt: bool,
    kubeconfig: NamedTempFile,
    home: Scratch,
    secrets: Secrets,
}

/// What is to be released.
pub(super) struct Package<'a> {
    pub chart: &'a Tree,
    pub values: &'a Value,
    /// `NAME=VALUE`, separated by commas.
    pub labels: String,
    /// Whether it takes over objects that are not marked as the release's.
    pub adopts: bool,
}

impl<'a> Helm<'a> {
    pub async fn new(programs: &Programs, writer: &'a Writer, release: &'a Release) -> Result<Self, Fault> {
        // A record can be edited as freely as a spec.
        if !is_name(&release.name) || !is_name(&release.namespace) {
            return Err(Reason::InvalidSpec.fault(format!("{:?} cannot name a release", release.key())));
        }
        let (program, home) = (programs.find(&["helm"]).await?, Scratch::new()?);
        let version =
            capture(command(&program, home.path()).args(["version", "--short"]), Reason::ProgramMissing).await?;
        let kubeconfig = writer
            .cluster()
            .kubeconfig_file(home.path())
            .await
            .map_err(Reason::ClusterUnreachable.during("prepare helm"))?;
        let version = String::from_utf8_lossy(&version);
        let minor = version.strip_prefix("v3.").map(|rest| rest.split('.').next().and_then(|minor| minor.parse().ok()));
        let (is_v3, can_adopt) = (minor.is_some(), minor.is_none_or(|minor| minor >= Some(17)));
        Ok(Self { writer, release, program, is_v3, can_adopt, kubeconfig, home, secrets: Secrets::default() })
    }

    pub fn masking(self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..self }
    }

    fn command(&self, verb: &str) -> Command {
        let mut helm = command(&self.program, self.home.path());
        helm.args([verb, &self.release.name, "--namespace", &self.release.namespace, "--kubeconfig"])
            .arg(self.kubeconfig.path());
        helm
    }

    /// A command with the settings that install, upgrade and rollback share, and the timeout among them.
    fn action(&self, verb: &str, spec: &Spec, action: &Action) -> (Command, Duration) {
        let mut helm = self.command(verb);
        let switches = [
            (!self.is_v3, "--server-side=false"),
            (action.disable_hooks, "--no-hooks"),
            (!action.disable_wait, "--wait"),
            (!action.disable_wait && !action.disable_wait_for_jobs, "--wait-for-jobs"),
            (action.disable_open_api_validation, "--disable-openapi-validation"),
            (action.create_namespace, "--create-namespace"),
            (action.cleanup_on_fail, "--cleanup-on-fail"),
            (action.force, if self.is_v3 { "--force" } else { "--force-replace" }),
        ];
        helm.args(switches.into_iter().filter_map(|(on, flag)| on.then_some(flag)));
        if verb != "install" {
            helm.arg(format!("--history-max={}", spec.max_history.unwrap_or(DEFAULT_HISTORY)));
        }
        (helm, Span::limit(action.timeout, spec.schedule.limit(DEFAULT_TIMEOUT)))
    }

    fn deployment(&self, spec: &Spec, package: &Package<'_>, step: Step) -> Result<(Command, Duration), Fault> {
        let (mut helm, timeout) = match step {
            Step::Install { .. } => self.action("install", spec, &spec.install),
            Step::Upgrade => self.action("upgrade", spec, &spec.upgrade),
        };
        match step {
            Step::Install { has_history } => {
                helm.args((has_history || spec.install.replace).then_some("--replace"));
                helm.args((step.crds(spec) != Crds::Create).then_some("--skip-crds"))
            }
            Step::Upgrade => helm.arg(if spec.upgrade.preserve_values { "--reuse-values" } else { "--reset-values" }),
        };
        write_private(&self.home.path().join("values.yaml"), crate::manifest::to_yaml(package.values).as_bytes())?;
        helm.arg(package.chart.root()).args(["--values", "values.yaml", "--labels", &package.labels]);
        helm.args((package.adopts && self.can_adopt).then_some("--take-ownership"));
        Ok((helm, timeout))
    }

    pub async fn deploy(&self, spec: &Spec, package: &Package<'_>, step: Step) -> Result<(), Fault> {
        let (helm, timeout) = self.deployment(spec, package, step)?;
        self.launch(helm, timeout, step.verb(), step.failure()).await
    }

    /// The objects that a deployment would have. It writes nothing.
    pub async fn rehearse(&self, spec: &Spec, package: &Package<'_>, step: Step) -> Result<Vec<Value>, Fault> {
        let (mut helm, timeout) = self.deployment(spec, package, step)?;
        helm.args(["--dry-run=server", "--output=json"]);
        let late = |_| Reason::TimedOut.fault(format!("helm did not render the chart within {:?}", timeout + MARGIN));
        let rendering = capture_masking(&mut helm, step.failure(), || self.secrets.clone());
        let output = tokio::time::timeout(timeout + MARGIN, rendering).await.map_err(late)??;
        let release: Value =
            serde_json::from_slice(&output).map_err(Reason::BuildFailed.during("read helm's answer"))?;
        render::objects(release["manifest"].as_str().unwrap_or_default().as_bytes())
    }

    /// Those in the `crds` folders of a chart and its dependencies.
    pub async fn crds(&self, chart: &Tree) -> Result<Vec<Value>, Fault> {
        let mut helm = command(&self.program, self.home.path());
        render::objects(&capture(helm.args(["show", "crds"]).arg(chart.root()), Reason::BuildFailed).await?)
    }

    pub async fn roll_back(&self, spec: &Spec, revision: u64) -> Result<(), Fault> {
        let (mut helm, timeout) = self.action("rollback", spec, &spec.rollback);
        helm.arg(revision.to_string());
        self.launch(helm, timeout, "rollback", Reason::UpgradeFailed).await
    }

    pub async fn uninstall(&self) -> Result<(), Fault> {
        let (mut helm, settings) = (self.command("uninstall"), &self.release.uninstall);
        let switches =
            [(!settings.hooks, "--no-hooks"), (settings.wait, "--wait"), (settings.keep_history, "--keep-history")];
        helm.args(switches.into_iter().filter_map(|(on, flag)| on.then_some(flag)));
        let timeout = Span::limit(Some(Span(Duration::from_secs(settings.timeout_seconds))), DEFAULT_TIMEOUT);
        self.launch(helm, timeout, "uninstall", Reason::UninstallFailed).await
    }

    async fn launch(&self, mut helm: Command, timeout: Duration, verb: &str, reason: Reason) -> Result<(), Fault> {
        helm.arg(format!("--timeout={}ms", timeout.as_millis()));
        let (purpose, limit) = (format!("{verb} release {}", self.release.key()), timeout * STEPS + MARGIN);
        let output = tokio::time::timeout(limit, self.writer.launch(&mut helm, &purpose)).await;
        let output = output.map_err(|_| Reason::TimedOut.fault(format!("helm did not {purpose} within {limit:?}")))?;
        let output = output.map_err(reason.during(&purpose))?;
        if output.status.success() {
            Ok(())
        } else {
            Err(reason.fault(format!("helm {verb}: {}", complaint(&output, &self.secrets))))
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// With history, an earlier release of this name was uninstalled or has failed.
    Install {
        has_history: bool,
    },
    Upgrade,
}

impl Step {
    pub fn verb(self) -> &'static str {
        if self == Self::Upgrade { "upgrade" } else { "install" }
    }

    pub fn failure(self) -> Reason {
        if self == Self::Upgrade { Reason::UpgradeFailed } else { Reason::InstallFailed }
    }

    pub fn crds(self, spec: &Spec) -> Crds {
        match self {
            Self::Upgrade => spec.upgrade.crds.unwrap_or(Crds::Skip),
            Self::Install { .. } => {
                spec.install.crds.unwrap_or(if spec.install.skip_crds { Crds::Skip } else { Crds::Create })
            }
        }
    }
}
