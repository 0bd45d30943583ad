//! The operator: loads an app, puts it to work, and swaps it when its manifest changes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;

use super::agreement::Loaded;
use super::server::{Endpoint, Mount, Mounted};
use super::source::Source;
use super::webhooks::{Phase, Webhooks};
use super::{Config, Error, FailurePolicy, ManifestData, Provider, Server, Step, Stranded, probe};
use crate::cluster::{Scope, Writer};
use crate::metrics::Collector;
use crate::runner::{BoxError, BoxFuture, Context, Runnable, panicked};

/// The API server still calls a webhook for a moment after it was withdrawn.
const LINGER: Duration = Duration::from_millis(300);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Runs one app: checks it against its manifest, installs the CRDs, registers the webhooks and runs the app's runner.
///
/// - Webhooks are registered once the API server has been seen to reach the [`Server`], restored if they are
///   deleted, and withdrawn as a stop begins, also one that the app's failure or panic causes.
/// - CRDs and objects are never deleted. It does not start with a kind whose CRD the app did not create.
/// - Until its conversion webhook is set up, a kind that needs one is served only in its stored version.
/// - A changed manifest replaces the app. One that is broken is reported, and the old app goes on.
///
/// Wrap it in a [`Leased`](crate::controller::Leased) if more than one process may run it.
#[must_use]
pub struct Operator {
    provider: Arc<dyn Provider>,
    writer: Writer,
    scope: Scope,
    server: Server,
    failure_policy: FailurePolicy,
    converts: bool,
    stands_in: bool,
    runner: Mutex<Option<Arc<dyn Runnable>>>,
    /// The manifest and the client configuration with which conversion was last set up, or found.
    conversion: Mutex<Option<(Arc<ManifestData>, Value)>>,
}

/// What an operator would do if it started now.
pub(crate) struct Plan {
    pub(crate) app: String,
    pub(crate) crds: Vec<Step>,
    pub(crate) webhooks: Vec<String>,
    pub(crate) converts: bool,
}

impl Operator {
    /// An operator for all namespaces. Without a [server](Self::with_server) that has an address, it has no webhooks.
    pub fn new(provider: Arc<dyn Provider>, writer: Writer) -> Self {
        let (server, failure_policy, runner, conversion) = Default::default();
        Self {
            provider,
            writer,
            scope: Scope::All,
            server,
            failure_policy,
            converts: true,
            stands_in: false,
            runner,
            conversion,
        }
    }

    /// Limits its webhooks and routes to these namespaces, and tells the app. Conversion is always cluster-wide.
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The server for its webhooks and routes.
    pub fn with_server(self, server: Server) -> Self {
        Self { server, ..self }
    }

    /// What becomes of writes to the app's kinds while it does not answer.
    pub fn with_failure_policy(self, failure_policy: FailurePolicy) -> Self {
        Self { failure_policy, ..self }
    }

    /// Sets up no conversion webhook. For a process that may go away: such a webhook cannot be told to fail open.
    pub fn without_conversion(self) -> Self {
        Self { converts: false, ..self }
    }

    /// With `stands_in`, its CRDs are created where there are none, and never updated.
    pub(crate) fn standing_in(self, stands_in: bool) -> Self {
        Self { stands_in, ..self }
    }

    pub(crate) async fn plan(&self) -> Result<Plan, Error> {
        let loaded = self.load(&mut Source::new(&*self.provider, self.writer.cluster())).await?;
        let converter = self.server.address().map(|address| address.client_config("convert", None));
        let crds = self.rehearse(&loaded.manifest, converter).await?;
        let converts = loaded.manifest.kinds.iter().any(|kind| kind.converts());
        Ok(Plan {
            app: loaded.manifest.app_name.clone(),
            crds,
            converts,
            webhooks: self.webhooks(&loaded.manifest).describe(),
        })
    }

    /// The CRDs that still call its server, for use after it has stopped.
    pub(crate) async fn stranded(&self) -> Result<Vec<Stranded>, Error> {
        let Some((manifest, converter)) = self.conversion.lock().clone() else { return Ok(Vec::new()) };
        Stranded::find(self.writer.cluster(), &manifest, &converter).await
    }

    async fn load(&self, source: &mut Source<'_>) -> Result<Arc<Loaded>, Error> {
        let manifest = Arc::new(source.load().await?);
        let config = Config { manifest: Arc::clone(&manifest), writer: self.writer.clone(), scope: self.scope.clone() };
        let make = || Loaded::new(manifest, self.provider.new_app(config).map_err(Error::Provider)?).map(Arc::new);
        catch_unwind(AssertUnwindSafe(make)).unwrap_or_else(|panic| Err(Error::Provider(panicked(&*panic))))
    }

    fn webhooks<'a>(&'a self, manifest: &'a ManifestData) -> Webhooks<'a> {
        Webhooks { manifest, scope: &self.scope, failure_policy: self.failure_policy }
    }

    /// The steps for all CRDs, none of which the server would refuse.
    async fn rehearse(&self, manifest: &ManifestData, converter: Option<Value>) -> Result<Vec<Step>, Error> {
        let (converter, mut steps) = (converter.filter(|_| self.converts), Vec::new());
        for kind in &manifest.kinds {
            let step = Step::plan(self.writer.cluster(), manifest, kind, converter.clone()).await?;
            let step = if self.stands_in { step.only_creating() } else { step.owned_by(manifest)? };
            step.rehearse(&self.writer).await?;
            steps.push(step);
        }
        Ok(steps)
    }

    async fn install(
        &self,
        loaded: &Loaded,
        reached: Option<&Endpoint>,
        context: &Context,
    ) -> Result<Vec<Step>, Error> {
        let converter = reached.map(|endpoint| endpoint.client_config("convert"));
        let steps = self.rehearse(&loaded.manifest, converter.clone()).await?;
        let left = steps.iter().find_map(Step::left_converter);
        if let Some(converter) = converter.filter(|_| self.converts).or(left) {
            *self.conversion.lock() = Some((Arc::clone(&loaded.manifest), converter));
        }
        for step in &steps {
            step.take(&self.writer).await?;
            context.log(step);
        }
        Ok(steps)
    }

    /// The first app, whose kinds are its own. It waits for an AppManifest.
    async fn first(&self, source: &mut Source<'_>, context: &Context) -> Result<Arc<Loaded>, Error> {
        loop {
            match self.load(source).await {
                Err(missing @ Error::NoManifest(_)) => context.waiting(missing),
                Err(error) => return Err(error),
                Ok(loaded) => return self.rehearse(&loaded.manifest, None).await.map(|_| loaded),
            }
            source.changed().await;
        }
    }

    /// The next app that is sound, already mounted in the old one's place. One that was refused for the state of the
    /// cluster is tried again without another edit.
    async fn next(&self, old: &ManifestData, source: &mut Source<'_>, mount: &Mount, context: &Context) -> Arc<Loaded> {
        let (mut retry, mut said) = (None, String::new());
        loop {
            if tokio::time::timeout(retry.unwrap_or(Duration::MAX), source.changed()).await.is_ok() {
                (retry, said) = Default::default();
            }
            let attempt = async {
                let loaded = self.load(source).await?;
                stays_itself(old, &loaded.manifest)?;
                let endpoint = mount.endpoint();
                self.rehearse(&loaded.manifest, endpoint.as_ref().map(|to| to.client_config("convert"))).await?;
                if let Some(endpoint) = endpoint.filter(|_| loaded.manifest.has_webhooks()) {
                    self.webhooks(&loaded.manifest).rehearse(&self.writer, &endpoint).await?;
                }
                mount.set(self.mounted(&loaded, context)).map(|()| loaded)
            };
            let error = match attempt.await {
                Ok(loaded) => return loaded,
                Err(error) => error,
            };
            retry = error.may_pass().then(|| retry.map_or(FIRST_RETRY, |last: Duration| LONGEST_RETRY.min(last * 2)));
            if std::mem::replace(&mut said, error.to_string()) != said {
                context.error(format_args!("not reloaded, so the app goes on as it was: {said}"));
            }
        }
    }

    fn mounted(&self, loaded: &Arc<Loaded>, context: &Context) -> Mounted {
        let (cluster, scope) = (self.writer.cluster().clone(), self.scope.clone());
        Mounted { loaded: Arc::clone(loaded), cluster, scope, context: context.clone() }
    }

    /// Installs one app and runs it until `context` is cancelled.
    async fn work(&self, loaded: &Loaded, mount: &Mount, context: &Context) -> Result<(), BoxError> {
        let installing = self.install(loaded, None, context);
        let steps = match mount.is_reached() {
            true => Vec::new(),
            false => context.token().run_until_cancelled(installing).await.transpose()?.unwrap_or_default(),
        };
        let (ready, is_ready) = tokio::sync::oneshot::channel();
        let (inner, runner) = (context.child(), loaded.app.runner());
        self.runner.lock().clone_from(&runner);
        let registering = async {
            let outcome = context.token().run_until_cancelled(self.register(loaded, mount, &steps, ready, context));
            let outcome = outcome.await.unwrap_or(Ok(()));
            inner.token().cancel();
            outcome
        };
        let running = async {
            let Some(runner) = is_ready.await.ok().and(runner) else { return Ok(()) };
            runner.run(inner.clone()).await.inspect_err(|_| context.token().cancel())
        };
        let (registered, ran) = tokio::join!(registering, running);
        ran.and(registered.map_err(Into::into))
    }

    /// Keeps the webhooks registered with the current certificate. `ready` fires after the first attempt.
    async fn register(
        &self,
        loaded: &Loaded,
        mount: &Mount,
        steps: &[Step],
        ready: tokio::sync::oneshot::Sender<()>,
        context: &Context,
    ) -> Result<(), Error> {
        let (webhooks, name, url) = (self.webhooks(&loaded.manifest), &loaded.manifest.app_name, mount.url());
        let (mut ready, mut retry) = (Some(ready), FIRST_RETRY);
        let mut report = |state: String| {
            context.running();
            context.log(&state);
            context.detail(state);
            ready.take().map(|ready| ready.send(()));
        };
        let probed = steps.iter().map(|step| &step.stored).find(|kind| !kind.version().is_empty());
        let mut trust = mount.trust();
        loop {
            trust.mark_unchanged();
            let Some(endpoint) = mount.endpoint().filter(|_| loaded.manifest.has_webhooks() || mount.is_reached())
            else {
                // A killed predecessor's would go on refusing writes.
                self.withdraw(&loaded.manifest).await.unwrap_or_else(|error| context.error(error));
                let why = ", without webhooks: it was given no URL or Service at which the API server reaches it";
                report(format!("serves {name} at {url}{}", if loaded.manifest.has_webhooks() { why } else { "" }));
                return std::future::pending().await;
            };
            if let Some(kind) = probed.filter(|_| !mount.is_reached())
                && let Err(cause) = probe::reaches(&self.writer, &webhooks, &endpoint, kind).await?
            {
                self.withdraw(&loaded.manifest).await.unwrap_or_else(|error| context.error(error));
                context.error(format_args!("the API server does not reach {}: {cause}", endpoint.address));
                report(format!("serves {name} without webhooks until the API server reaches {}", endpoint.address));
                tokio::time::sleep(retry).await;
                retry = LONGEST_RETRY.min(retry * 2);
                continue;
            }
            mount.mark_reached();
            webhooks.register(&self.writer, &endpoint).await?;
            self.install(loaded, Some(&endpoint), context).await?;
            report(format!("serves {name} at {url}, with its webhooks"));
            tokio::select! {
                // The mount keeps the sender alive.
                _ = trust.changed() => {}
                () = webhooks.restore_when_deleted(&self.writer, &endpoint, context) => {}
            }
        }
    }

    /// Whatever it or a killed predecessor registered. After losing its Lease it cannot, and the new holder's stay.
    async fn withdraw(&self, manifest: &ManifestData) -> Result<(), Error> {
        let webhooks = self.webhooks(manifest);
        let name = webhooks.name();
        let (mutating, validating, probe) = tokio::join!(
            webhooks.withdraw(&self.writer, Phase::Mutating, &name),
            webhooks.withdraw(&self.writer, Phase::Validating, &name),
            async { webhooks.withdraw(&self.writer, Phase::Mutating, &probe::name(&name)).await },
        );
        mutating.and(validating).and(probe)
    }

    async fn operate(&self, context: Context) -> Result<(), BoxError> {
        context.waiting("loading the manifest");
        let mut source = Source::new(&*self.provider, self.writer.cluster());
        let Some(first) = context.token().run_until_cancelled(self.first(&mut source, &context)).await else {
            return Ok(());
        };
        let (first, mount) = (first?, self.server.mount()?);
        mount.set(self.mounted(&first, &context))?;
        context.waiting(format_args!("installing {}", first.manifest.app_name));
        let (manifest, life) = (Arc::clone(&first.manifest), context.child());
        let serving = async {
            let outcome = self.serve(first, &mut source, &mount, &life).await;
            life.token().cancel();
            outcome
        };
        // Not after the app's runner has stopped: it may outlast the exit wait, and the operator is aborted with it.
        let withdrawing = async {
            life.cancelled().await;
            if mount.endpoint().is_some() {
                self.withdraw(&manifest).await.unwrap_or_else(|error| context.error(error));
                tokio::time::sleep(LINGER).await;
            }
        };
        let (outcome, ()) = tokio::join!(serving, withdrawing);
        *self.runner.lock() = None;
        outcome
    }

    /// Runs `current` and each app that replaces it, until one fails or `context` is cancelled.
    async fn serve(
        &self,
        mut current: Arc<Loaded>,
        source: &mut Source<'_>,
        mount: &Mount,
        context: &Context,
    ) -> Result<(), BoxError> {
        let outcome = loop {
            let (term, old) = (context.child(), Arc::clone(&current));
            let working = AssertUnwindSafe(self.work(&old, mount, &term)).catch_unwind();
            let mut working = pin!(working.map(|outcome| outcome.unwrap_or_else(|panic| Err(panicked(&*panic)))));
            current = tokio::select! {
                outcome = &mut working => break outcome,
                next = self.next(&old.manifest, source, mount, context) => next,
            };
            term.token().cancel();
            working.await.unwrap_or_else(|error| context.error(error));
            context.log("reloaded");
            context.restarted();
        };
        if mount.is_reached() && self.converts && current.manifest.kinds.iter().any(|kind| kind.converts()) {
            context.log("its conversion webhook stays: until an operator is back, only the stored versions work");
        }
        outcome
    }
}

/// The Lease and the webhook configurations are named after the app, and nobody previews a reload.
fn stays_itself(old: &ManifestData, new: &ManifestData) -> Result<(), Error> {
    if old.app_name != new.app_name || old.group != new.group {
        return Err(Error::Manifest(vec!["appName and group cannot change while the app runs".to_owned()]));
    }
    Ok(())
}

impl Runnable for Operator {
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>> {
        Box::pin(self.operate(context))
    }

    fn collectors(&self) -> Vec<Collector> {
        self.runner.lock().as_ref().map(|runner| runner.collectors()).unwrap_or_default()
    }
}
