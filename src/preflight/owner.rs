//! Who else writes an object, and so may undo an edit.

use serde_json::Value;

use super::inspector::PATIENCE;
use crate::cluster::{Cluster, Discovery, Freshness, Key, Kind, Scope, kinds};

pub(crate) struct Owner {
    pub name: String,
    pub trace: Option<Trace>,
}

/// The way to the object that stands for an owner.
pub(crate) enum Trace {
    Object(Kind, Key),
    /// Helm records each revision of a release in a Secret.
    HelmRelease(Key),
}

impl Trace {
    /// The error is a sentence to show.
    pub(crate) async fn follow(self, cluster: Cluster) -> Result<(Kind, Key), String> {
        let release = match self {
            Self::Object(kind, key) => return Ok((kind, key)),
            Self::HelmRelease(release) => release,
        };
        let labels = format!("owner=helm,name={}", release.name());
        let records = cluster.watch_labels(kinds::SECRET, &Scope::namespace(release.namespace()), &labels);
        let freshness = tokio::time::timeout(PATIENCE, records.settled()).await.unwrap_or(Freshness::Loading);
        let newest = records.list().into_iter().max_by_key(|it| it.labels().get("version")?.parse::<u64>().ok());
        match newest {
            Some(record) => Ok((kinds::SECRET, record.key().clone())),
            None if freshness.is_complete() => Err(format!("no Secret records the Helm release {release}")),
            None => Err(format!("the records of the Helm release {release}: {freshness}")),
        }
    }
}

/// The nearest owner, by the marks that each leaves on what it manages.
pub(super) fn of(object: &Value, discovery: &Discovery) -> Option<Owner> {
    let (metadata, own) = (&object["metadata"], Key::of(object));
    let label = |name: &str| metadata["labels"][name].as_str();
    let annotation = |name: &str| metadata["annotations"][name].as_str();
    let known = |who: &str, kind: Kind, namespace: &str, name: &str| {
        let key = Key::new(if kind.is_namespaced() { namespace } else { "" }, name);
        Owner { name: format!("{who}{} {key}", kind.name()), trace: Some(Trace::Object(kind, key)) }
    };
    let unknown = |name: String| Owner { name, trace: None };

    let controller = || {
        let reference = metadata["ownerReferences"].as_array()?.iter().find(|it| it["controller"] == true)?;
        let [version, kind, name] = ["apiVersion", "kind", "name"].map(|it| reference[it].as_str().unwrap_or_default());
        Some(match discovery.of_object(version, kind) {
            Some(served) => known("the controller of ", served.resource().kind().clone(), own.namespace(), name),
            None => unknown(format!("the controller of {kind} {name}")),
        })
    };
    let flux = |group: &str, kind: Kind| {
        let [namespace, name] = ["namespace", "name"].map(|part| label(&format!("{group}.toolkit.fluxcd.io/{part}")));
        Some(known("Flux's ", kind, namespace?, name?))
    };
    let argo = || {
        let tracked = annotation("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
        let app = tracked.or(label("argocd.argoproj.io/instance"))?;
        // Only an Application outside Argo CD's own namespace is named with its namespace.
        let (namespace, name) = app.split_once('_').unwrap_or(("argocd", app));
        Some(known("Argo CD's ", kinds::ARGO_APPLICATION, namespace, name))
    };
    let kyverno = || {
        let name = label("generate.kyverno.io/policy-name")?;
        Some(match label("generate.kyverno.io/policy-namespace").unwrap_or_default() {
            "" => known("a generate rule of ", kinds::CLUSTER_POLICY, "", name),
            namespace => known("a generate rule of ", kinds::POLICY, namespace, name),
        })
    };
    let helm = || {
        let namespace = annotation("meta.helm.sh/release-namespace").unwrap_or(own.namespace());
        let release = Key::new(namespace, annotation("meta.helm.sh/release-name")?);
        Some(Owner { name: format!("the Helm release {release}"), trace: Some(Trace::HelmRelease(release)) })
    };
    controller()
        .or_else(|| flux("helm", kinds::HELM_RELEASE))
        .or_else(|| flux("kustomize", kinds::KUSTOMIZATION))
        .or_else(argo)
        .or_else(kyverno)
        .or_else(|| label("kubeapps-tui/sync").map(|_| unknown("an Application of the runnable `applications`".into())))
        .or_else(|| annotation("kubeapps-tui/owner").map(|key| unknown(format!("a kubeapps-tui runnable, for {key},"))))
        .or_else(helm)
}
