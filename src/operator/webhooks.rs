//! An app's two webhook configurations.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use serde_json::{Value, json};

use super::server::Endpoint;
use super::{Error, KindVersion, ManifestData};
use crate::cluster::{Key, ResourceType, Scope, Write, Writer};

/// What the API server does with a write when the app does not answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum FailurePolicy {
    /// It refuses the write.
    #[default]
    Fail,
    /// It lets the write pass unchecked.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Mutating,
    Validating,
}

impl Phase {
    pub(super) const BOTH: [Self; 2] = [Self::Mutating, Self::Validating];

    pub(super) fn resource(self) -> ResourceType {
        match self {
            Self::Mutating => ResourceType::of::<MutatingWebhookConfiguration>(),
            Self::Validating => ResourceType::of::<ValidatingWebhookConfiguration>(),
        }
    }

    /// The last segment of its path.
    pub(super) fn verb(self) -> &'static str {
        if self == Self::Mutating { "mutate" } else { "validate" }
    }

    fn operations(self, version: &KindVersion) -> Vec<&'static str> {
        let declared = if self == Self::Mutating { &version.mutation } else { &version.validation };
        declared.iter().map(|operation| operation.as_str()).collect()
    }
}

pub(super) struct Webhooks<'a> {
    pub(super) manifest: &'a ManifestData,
    pub(super) scope: &'a Scope,
    pub(super) failure_policy: FailurePolicy,
}

/// The name of both configurations. Operators that cover different namespaces have different ones, as their Leases do.
pub(super) fn name(manifest: &ManifestData, scope: &Scope) -> String {
    let first = scope.lanes().into_iter().find(|namespace| !namespace.is_empty());
    Vec::from_iter([env!("CARGO_PKG_NAME"), &manifest.app_name].into_iter().chain(first)).join(".")
}

impl Webhooks<'_> {
    pub(super) fn name(&self) -> String {
        name(self.manifest, self.scope)
    }

    /// What it would register, in words.
    pub(super) fn describe(&self) -> Vec<String> {
        let each = Phase::BOTH.into_iter().flat_map(|phase| self.manifest.versions().map(move |pair| (phase, pair)));
        let sentence = |(phase, (kind, version)): (Phase, (&super::ManifestKind, &KindVersion))| {
            let operations = phase.operations(version).join(", ");
            (!operations.is_empty())
                .then(|| format!("{}s {} {} on {operations}", phase.verb(), kind.name, version.name))
        };
        each.filter_map(sentence).collect()
    }

    fn rules(&self, phase: Phase) -> Vec<Value> {
        let declared = self.manifest.versions().filter(|(_, version)| !phase.operations(version).is_empty());
        Vec::from_iter(declared.map(|(kind, version)| {
            json!({
                "apiGroups": [self.manifest.group],
                "apiVersions": [version.name],
                "resources": [kind.plural],
                "operations": phase.operations(version),
            })
        }))
    }

    pub(super) fn configuration(&self, phase: Phase, name: &str, rules: Vec<Value>, client: Value) -> Value {
        let resource = phase.resource();
        let mut webhook = json!({
            "name": format!("{}.{}", phase.verb(), self.manifest.group),
            "rules": rules,
            "clientConfig": client,
            "failurePolicy": self.failure_policy,
            // Otherwise a version without a rule would be converted to one that has one.
            "matchPolicy": "Exact",
            "sideEffects": "None",
            "timeoutSeconds": 10,
            "admissionReviewVersions": ["v1"],
        });
        if let Scope::Namespaces(covered) = self.scope {
            let within = json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": covered });
            webhook["namespaceSelector"] = json!({ "matchExpressions": [within] });
        }
        json!({
            "apiVersion": resource.api_version(),
            "kind": resource.kind().name(),
            "metadata": self.manifest.metadata(name),
            "webhooks": [webhook],
        })
    }

    pub(super) async fn register(&self, writer: &Writer, endpoint: &Endpoint) -> Result<(), Error> {
        let name = self.name();
        for phase in Phase::BOTH {
            let rules = self.rules(phase);
            if rules.is_empty() {
                withdraw(writer, phase, &name).await?;
            } else {
                let configuration = self.configuration(phase, &name, rules, endpoint.client_config(phase.verb()));
                let write = Write::apply(&phase.resource(), configuration).force();
                writer.send(&write).await.map_err(Error::during(format!("register the webhooks {name}")))?;
            }
        }
        Ok(())
    }
}

pub(super) async fn withdraw(writer: &Writer, phase: Phase, name: &str) -> Result<(), Error> {
    match writer.send(&Write::delete(&phase.resource(), &Key::new("", name), None)).await {
        Err(error) if !error.is_not_found() => Err(Error::during(format!("withdraw the webhooks {name}"))(error)),
        _ => Ok(()),
    }
}
