//! The text with which a new object begins.

use serde_json::json;

use crate::cluster::ResourceType;
use crate::manifest;

const INGRESS: &str = "\
spec:
  rules:
  - host: app.example.com
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service:
            name: app
            port:
              number: 80
";

const APPLICATION: &str = "\
spec:
  source:
    gitRepository:
      url: https://git.example.com/app
      interval: 5m
      ref:
        branch: main
  syncPolicies:
  - kustomization:
      path: ./
      interval: 5m
      prune: true
";

const POLICY: &str = "\
spec:
  rules:
  - name: require-team
    match:
      any:
      - resources:
          kinds: [Deployment]
    validate:
      failureAction: Audit
      message: The label team is required.
      pattern:
        metadata:
          labels:
            team: \"?*\"
";

const WEBHOOKS: &str = "\
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig:
    service:
      namespace: default
      name: webhook
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [deployments]
    operations: [CREATE, UPDATE]
";

/// The type, a name to fill in and, for the kinds that the console is about, a small valid body.
pub(super) fn of(resource: &ResourceType, namespace: &str) -> String {
    let kind = resource.kind();
    let mut head = json!({ "apiVersion": resource.api_version(), "kind": kind.name(), "metadata": { "name": "" } });
    if kind.is_namespaced() {
        head["metadata"]["namespace"] = namespace.into();
    }
    let body = match (kind.group(), kind.name()) {
        ("", "ConfigMap") => "data:\n  key: value\n",
        ("", "Secret") => "stringData:\n  key: value\n",
        ("networking.k8s.io", "Ingress") => INGRESS,
        ("apps.kurator.dev", "Application") => APPLICATION,
        ("kyverno.io", "ClusterPolicy" | "Policy") => POLICY,
        ("admissionregistration.k8s.io", name) if name.ends_with("WebhookConfiguration") => WEBHOOKS,
        _ => "",
    };
    // Bare, so that the name can be typed straight in.
    manifest::to_yaml(&head).replacen("  name: \"\"", "  name: ", 1) + body
}
