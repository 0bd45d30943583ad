apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: infrastructure, namespace: platform}
spec: {url: "https://git.example/platform/infrastructure", ref: {branch: main}, interval: 1m}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: Succeeded, message: Fetched main@sha1:e31b8d0, lastTransitionTime: $ago 55m}
---
# Its build is broken.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: storage, namespace: platform}
spec:
  sourceRef: {kind: GitRepository, name: infrastructure}
  path: ./storage
  prune: true
  interval: 10m
status:
  observedGeneration: 1
  lastAppliedRevision: main@sha1:71a6f0c3e5d2b9a84c1e7f06d3b5a2c98e4f1d07
  lastAttemptedRevision: main@sha1:e31b8d0a4c7f2e95b6d1a3c08f7e4b2d9c5a6f13
  conditions:
    - type: Ready
      status: "False"
      reason: BuildFailed
      message: storage/kustomization.yaml lists classes.yaml, which does not exist
      lastTransitionTime: $ago 54m
---
# Blocked by `storage`.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: monitoring, namespace: platform}
spec:
  sourceRef: {kind: GitRepository, name: infrastructure}
  dependsOn: [{name: storage}]
  path: ./monitoring
  prune: true
  interval: 10m
status:
  observedGeneration: 1
  lastAppliedRevision: main@sha1:71a6f0c3e5d2b9a84c1e7f06d3b5a2c98e4f1d07
  conditions:
    - type: Ready
      status: "False"
      reason: DependencyNotReady
      message: Waiting for platform/storage
      lastTransitionTime: $ago 54m
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: platform, namespace: platform}
spec: {url: "https://charts.example/platform", interval: 1h}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: Succeeded, message: Fetched the index, lastTransitionTime: $ago 72h}
---
# Healthy.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: policy-gate, namespace: platform}
spec:
  chart:
    spec: {chart: policy-gate, version: 0.9.x, sourceRef: {kind: HelmRepository, name: platform}}
  interval: 30m
status:
  observedGeneration: 1
  lastAttemptedRevision: 0.9.3
  conditions:
    - {type: Ready, status: "True", reason: UpgradeSucceeded, message: Upgraded to 0.9.3, lastTransitionTime: $ago 26h}
