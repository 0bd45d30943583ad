//! Tells whether Kyverno runs in the cluster. Two controllers for the same policies would undo each other's work.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::Value;

use crate::cluster::{Cluster, Error, Key, ResourceType};

const ANYWAY: &str = "--beside-kyverno starts this anyway";

#[derive(Debug, thiserror::Error)]
pub(super) enum Rival {
    #[error("Kyverno runs in this cluster ({0}) and does the same work; {ANYWAY}")]
    Running(String),
    #[error("cannot tell whether Kyverno runs in this cluster: {0}; {ANYWAY}")]
    Unknown(Error),
}

/// Looks for the webhooks that Kyverno registers when it starts, and for its Deployments.
pub(super) async fn refuse(cluster: &Cluster) -> Result<(), Rival> {
    let deployments = ResourceType::of::<Deployment>();
    let places = [
        (ResourceType::of::<ValidatingWebhookConfiguration>(), "", ""),
        (ResourceType::of::<MutatingWebhookConfiguration>(), "", ""),
        (deployments.clone(), "kyverno", ""),
        (deployments.clone(), "", "app.kubernetes.io/part-of=kyverno"),
        (deployments, "", "app.kubernetes.io/name=kyverno"),
    ];
    let mut refusals = Vec::new();
    for (resource, namespace, labels) in &places {
        match cluster.list(resource, namespace, labels).await {
            Ok(all) => match all.iter().find(|object| is_sign(object)) {
                Some(sign) => return Err(Rival::Running(format!("{} {}", resource.kind().name(), Key::of(sign)))),
                None => continue,
            },
            Err(error) if error.is_forbidden() => refusals.push(error),
            Err(error) => return Err(Rival::Unknown(error)),
        }
    }
    let is_blind = refusals.len() == places.len();
    refusals.pop().filter(|_| is_blind).map_or(Ok(()), |error| Err(Rival::Unknown(error)))
}

fn is_sign(object: &Value) -> bool {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let name = metadata["name"].as_str().unwrap_or_default();
    if object["kind"] == "Deployment" {
        (name.ends_with("kyverno") || name.contains("kyverno") && name.ends_with("-controller"))
            && spec["replicas"] != 0
    } else {
        metadata["labels"]["webhook.kyverno.io/managed-by"] == "kyverno"
            || name.starts_with("kyverno-") && name.ends_with("-webhook-cfg")
    }
}
