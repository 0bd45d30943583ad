apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-images
  annotations: {policies.kyverno.io/category: Supply chain, policies.kyverno.io/severity: medium}
spec:
  background: true
  rules:
    - name: no-latest-tag
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        failureAction: Audit
        message: Name a version, because `latest` changes between restarts.
        pattern: {spec: {containers: [{image: "!*:latest"}]}}
status:
  conditions: [{type: Ready, status: "True", reason: Succeeded, message: Ready, lastTransitionTime: $ago 72h}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: unprivileged-containers
  annotations: {policies.kyverno.io/category: Pod security, policies.kyverno.io/severity: high}
spec:
  background: true
  rules:
    - name: not-privileged
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        failureAction: Enforce
        message: A privileged container can take over its node.
        pattern:
          spec:
            containers:
              - =(securityContext):
                  =(privileged): false
status:
  conditions: [{type: Ready, status: "True", reason: Succeeded, message: Ready, lastTransitionTime: $ago 20h}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: ownership
  annotations: {policies.kyverno.io/category: Housekeeping, policies.kyverno.io/severity: low}
spec:
  background: true
  rules:
    - name: team-label
      match: {any: [{resources: {kinds: [Deployment]}}]}
      validate:
        failureAction: Audit
        message: The label `team` says whom to call.
        pattern: {metadata: {labels: {team: "?*"}}}
    - name: tier-label
      match: {any: [{resources: {kinds: [Namespace]}}]}
      exclude: {any: [{resources: {names: ["kube-*"]}}]}
      validate:
        failureAction: Audit
        message: The label `tier` decides which webhooks guard a namespace.
        pattern: {metadata: {labels: {tier: production | system}}}
status:
  conditions: [{type: Ready, status: "True", reason: Succeeded, message: Ready, lastTransitionTime: $ago 72h}]
---
apiVersion: kyverno.io/v1
kind: Policy
metadata:
  name: bounded-memory
  namespace: payments
  annotations: {policies.kyverno.io/category: Reliability, policies.kyverno.io/severity: medium}
spec:
  background: true
  rules:
    - name: memory-limit
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        failureAction: Audit
        message: Every container needs a memory limit.
        pattern: {spec: {containers: [{resources: {limits: {memory: "?*"}}}]}}
status:
  conditions: [{type: Ready, status: "True", reason: Succeeded, message: Ready, lastTransitionTime: $ago 72h}]
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: canary-follows-latest, namespace: shop}
spec:
  exceptions:
    - {policyName: pinned-images, ruleNames: [no-latest-tag, autogen-no-latest-tag]}
  match: {any: [{resources: {kinds: [Deployment, Pod], namespaces: [shop], names: ["storefront-canary*"]}}]}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: encrypted-ingress
  annotations: {policies.kyverno.io/category: Network, policies.kyverno.io/severity: high}
spec:
  validationActions: [Audit]
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses]}
  validations:
    - expression: has(object.spec.tls) && size(object.spec.tls) > 0
      message: An Ingress needs a `tls` section.
status: {conditionStatus: {ready: true}}
---
# The API server itself evaluates this one, so it only warns.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: redundant-payments}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}
  validations:
    - expression: object.spec.replicas >= 2
      message: Run at least two replicas in payments.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: redundant-payments}
spec:
  policyName: redundant-payments
  validationActions: [Warn]
  matchResources:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: payments}}
