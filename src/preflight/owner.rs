//! Who else writes an object, and so may undo an edit.

use serde_json::Value;

use crate::cluster::{Discovery, Key, Kind, kinds};

pub(crate) struct Owner {
    pub name: String,
    /// The object that stands for it, if there is one.
    pub object: Option<(Kind, Key)>,
}

/// The nearest owner, by the marks that each leaves on what it manages.
pub(super) fn of(object: &Value, discovery: &Discovery) -> Option<Owner> {
    let (metadata, own) = (&object["metadata"], Key::of(object));
    let label = |name: &str| metadata["labels"][name].as_str();
    let annotation = |name: &str| metadata["annotations"][name].as_str();
    let known = |who: &str, kind: Kind, namespace: &str, name: &str| {
        let key = Key::new(if kind.is_namespaced() { namespace } else { "" }, name);
        Owner { name: format!("{who}{} {key}", kind.name()), object: Some((kind, key)) }
    };
    let unknown = |name: String| Owner { name, object: None };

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
    controller()
        .or_else(|| flux("helm", kinds::HELM_RELEASE))
        .or_else(|| flux("kustomize", kinds::KUSTOMIZATION))
        .or_else(argo)
        .or_else(kyverno)
        .or_else(|| label("kubeapps-tui/sync").map(|_| unknown("an Application of the runnable `applications`".into())))
        .or_else(|| annotation("kubeapps-tui/owner").map(|key| unknown(format!("a kubeapps-tui runnable, for {key},"))))
        .or_else(|| annotation("meta.helm.sh/release-name").map(|name| unknown(format!("the Helm release {name}"))))
}
