apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: deployment-hello
  namespace: default
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: hello, uid: $uid}]
scope: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: hello, uid: $uid}
summary: {pass: 3, fail: 0, warn: 0, error: 0, skip: 0}
results:
  - {source: kyverno, policy: pinned-images, rule: autogen-no-latest-tag, result: pass, severity: medium}
  - {source: kyverno, policy: unprivileged-containers, rule: autogen-not-privileged, result: pass, severity: high}
  - {source: kyverno, policy: ownership, rule: team-label, result: pass, severity: low}
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: pod-debug-shell
  namespace: default
  ownerReferences: [{apiVersion: v1, kind: Pod, name: debug-shell, uid: $uid}]
scope: {apiVersion: v1, kind: Pod, namespace: default, name: debug-shell, uid: $uid}
summary: {pass: 0, fail: 2, warn: 0, error: 0, skip: 0}
results:
  - source: kyverno
    policy: pinned-images
    rule: no-latest-tag
    result: fail
    severity: medium
    message: Name a version, because `latest` changes between restarts.
  - source: kyverno
    policy: unprivileged-containers
    rule: not-privileged
    result: fail
    severity: high
    message: A privileged container can take over its node.
---
# Its last result is stale: `ownership` no longer has that rule.
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: deployment-storefront
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: storefront, uid: $uid}]
scope: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: storefront, uid: $uid}
summary: {pass: 3, fail: 1, warn: 0, error: 0, skip: 0}
results:
  - {source: kyverno, policy: pinned-images, rule: autogen-no-latest-tag, result: pass, severity: medium}
  - {source: kyverno, policy: unprivileged-containers, rule: autogen-not-privileged, result: pass, severity: high}
  - {source: kyverno, policy: ownership, rule: team-label, result: pass, severity: low}
  - source: kyverno
    policy: ownership
    rule: cost-centre-label
    result: fail
    severity: low
    message: The label `cost-centre` says who pays.
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: deployment-storefront-canary
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: storefront-canary, uid: $uid}]
scope: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: storefront-canary, uid: $uid}
summary: {pass: 2, fail: 0, warn: 0, error: 0, skip: 1}
results:
  - source: kyverno
    policy: pinned-images
    rule: autogen-no-latest-tag
    result: skip
    severity: medium
    message: Excepted by shop/canary-follows-latest.
  - {source: kyverno, policy: unprivileged-containers, rule: autogen-not-privileged, result: pass, severity: high}
  - {source: kyverno, policy: ownership, rule: team-label, result: pass, severity: low}
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata:
  name: deployment-catalog
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: catalog, uid: $uid}]
scope: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: catalog, uid: $uid}
summary: {pass: 1, fail: 2, warn: 0, error: 0, skip: 0}
results:
  - source: kyverno
    policy: pinned-images
    rule: autogen-no-latest-tag
    result: fail
    severity: medium
    message: Name a version, because `latest` changes between restarts.
  - {source: kyverno, policy: unprivileged-containers, rule: autogen-not-privileged, result: pass, severity: high}
  - source: kyverno
    policy: ownership
    rule: team-label
    result: fail
    severity: low
    message: The label `team` says whom to call.
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: ClusterPolicyReport
metadata:
  name: namespace-shop
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: shop, uid: $uid}]
scope: {apiVersion: v1, kind: Namespace, name: shop, uid: $uid}
summary: {pass: 1, fail: 0, warn: 0, error: 0, skip: 0}
results:
  - {source: kyverno, policy: ownership, rule: tier-label, result: pass, severity: low}
---
apiVersion: openreports.io/v1alpha1
kind: Report
metadata:
  name: deployment-checkout
  namespace: payments
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: checkout, uid: $uid}]
scope: {apiVersion: apps/v1, kind: Deployment, namespace: payments, name: checkout, uid: $uid}
summary: {pass: 3, fail: 1, warn: 0, error: 0, skip: 0}
results:
  - {source: kyverno, policy: pinned-images, rule: autogen-no-latest-tag, result: pass, severity: medium}
  - {source: kyverno, policy: unprivileged-containers, rule: autogen-not-privileged, result: pass, severity: high}
  - {source: kyverno, policy: ownership, rule: team-label, result: pass, severity: low}
  - source: kyverno
    policy: payments/bounded-memory
    rule: autogen-memory-limit
    result: fail
    severity: medium
    message: Every container needs a memory limit.
---
apiVersion: openreports.io/v1alpha1
kind: Report
metadata:
  name: ingress-storefront
  namespace: shop
  ownerReferences: [{apiVersion: networking.k8s.io/v1, kind: Ingress, name: storefront, uid: $uid}]
scope: {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: shop, name: storefront, uid: $uid}
summary: {pass: 1, fail: 0, warn: 0, error: 0, skip: 0}
results:
  - {source: KyvernoValidatingPolicy, policy: encrypted-ingress, result: pass, severity: high}
---
apiVersion: openreports.io/v1alpha1
kind: Report
metadata:
  name: ingress-catalog-preview
  namespace: shop
  ownerReferences: [{apiVersion: networking.k8s.io/v1, kind: Ingress, name: catalog-preview, uid: $uid}]
scope: {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: shop, name: catalog-preview, uid: $uid}
summary: {pass: 0, fail: 1, warn: 0, error: 0, skip: 0}
results:
  - source: KyvernoValidatingPolicy
    policy: encrypted-ingress
    result: fail
    severity: high
    message: An Ingress needs a `tls` section.
---
apiVersion: openreports.io/v1alpha1
kind: ClusterReport
metadata:
  name: namespace-default
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: default, uid: $uid}]
scope: {apiVersion: v1, kind: Namespace, name: default, uid: $uid}
summary: {pass: 0, fail: 1, warn: 0, error: 0, skip: 0}
results:
  - source: kyverno
    policy: ownership
    rule: tier-label
    result: fail
    severity: low
    message: The label `tier` decides which webhooks guard a namespace.
