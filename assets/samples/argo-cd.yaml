# Healthy.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: search, namespace: platform}
spec:
  project: default
  source: {repoURL: "https://git.example/shop/search", path: deploy, targetRevision: main}
  destination: {name: eu-west, namespace: search}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
status:
  sync: {status: Synced, revision: 2d8f6b1e9a4c7035d1b8e6f2a9c4d7b0e3f5a816}
  health: {status: Healthy}
  reconciledAt: $ago 2m
---
# Behind its source, and down.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: sidecar-injector, namespace: platform}
spec:
  project: default
  source: {repoURL: "https://charts.example/mesh", chart: sidecar-injector, targetRevision: 1.1.1}
  destination: {name: in-cluster, namespace: platform}
status:
  sync: {status: OutOfSync, revision: 1.1.1}
  health: {status: Degraded, message: Deployment sidecar-injector has no available replica}
  reconciledAt: $ago 1m
  resources:
    - {group: apps, version: v1, kind: Deployment, namespace: platform, name: sidecar-injector, status: OutOfSync}
    - {version: v1, kind: Service, namespace: platform, name: sidecar-injector, status: Synced}
