# None of these can hold up a request. The sandbox has no cluster network, so a call to a Service fails at once, and
# the one webhook that does not ignore failures matches a kind that is not served.

# Healthy.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: pod-defaults}
webhooks:
  - name: defaults.platform.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {namespace: platform, name: policy-gate, path: /mutate}
      caBundle: $authority 300
    namespaceSelector: {matchLabels: {tier: production}}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
---
# No endpoint is ready, and it intercepts its own Pods and those of kube-system.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sidecar-injector}
webhooks:
  - name: inject.mesh.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {namespace: platform, name: sidecar-injector, path: /inject}
      caBundle: $authority 300
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
---
# Healthy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy-gate}
webhooks:
  - name: workloads.platform.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: platform, name: policy-gate, path: /workloads}
      caBundle: $authority 300
    namespaceSelector: {matchLabels: {tier: production}}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
  - name: ingresses.platform.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: platform, name: policy-gate, path: /ingresses}
      caBundle: $authority 300
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, platform]}]
    matchConditions:
      - {name: nginx-only, expression: "object.spec.?ingressClassName.orValue('') == 'nginx'"}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses]}
---
# Left behind by an uninstalled operator: its Service is gone, its authority has expired, and it fails closed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: backup-operator}
webhooks:
  - name: schedules.backup.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: platform, name: backup-operator, path: /validate}
      caBundle: $authority -20
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [backup.example], apiVersions: [v1], resources: [schedules]}
---
# Catches everything with the longest timeout, and its authority is about to expire.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: change-recorder}
webhooks:
  - name: record.audit.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 30
    clientConfig:
      service: {namespace: platform, name: policy-gate, path: /record}
      caBundle: $authority 5
    rules:
      - {operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}
