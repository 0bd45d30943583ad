//! The kinds that the product knows by name.

use super::Kind;

const ADMISSION: &str = "admissionregistration.k8s.io";

pub(crate) const NAMESPACE: Kind = Kind::cluster_wide("", "Namespace", "namespaces");
pub(crate) const POD: Kind = Kind::namespaced("", "Pod", "pods");
pub(crate) const SECRET: Kind = Kind::namespaced("", "Secret", "secrets");
pub(crate) const EVENT: Kind = Kind::namespaced("", "Event", "events");
pub(crate) const CRD: Kind =
    Kind::cluster_wide("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions");

pub(crate) const INGRESS: Kind = Kind::namespaced("networking.k8s.io", "Ingress", "ingresses");

pub(crate) const MUTATING_WEBHOOKS: Kind =
    Kind::cluster_wide(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub(crate) const VALIDATING_WEBHOOKS: Kind =
    Kind::cluster_wide(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
pub(crate) const ADMISSION_POLICY: Kind =
    Kind::cluster_wide(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");

pub(crate) const APPLICATION: Kind = Kind::namespaced("apps.kurator.dev", "Application", "applications");
pub(crate) const ARGO_APPLICATION: Kind = Kind::namespaced("argoproj.io", "Application", "applications");
pub(crate) const KUSTOMIZATION: Kind =
    Kind::namespaced("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations");
pub(crate) const HELM_RELEASE: Kind = Kind::namespaced("helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases");

pub(crate) const CLUSTER_POLICY: Kind = Kind::cluster_wide("kyverno.io", "ClusterPolicy", "clusterpolicies");
pub(crate) const POLICY: Kind = Kind::namespaced("kyverno.io", "Policy", "policies");
pub(crate) const VALIDATING_POLICY: Kind =
    Kind::cluster_wide("policies.kyverno.io", "ValidatingPolicy", "validatingpolicies");

pub(crate) const POLICY_REPORT: Kind = Kind::namespaced("wgpolicyk8s.io", "PolicyReport", "policyreports");
pub(crate) const CLUSTER_POLICY_REPORT: Kind =
    Kind::cluster_wide("wgpolicyk8s.io", "ClusterPolicyReport", "clusterpolicyreports");
pub(crate) const REPORT: Kind = Kind::namespaced("openreports.io", "Report", "reports");
pub(crate) const CLUSTER_REPORT: Kind = Kind::cluster_wide("openreports.io", "ClusterReport", "clusterreports");
