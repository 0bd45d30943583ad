# The first three Applications really sync, from the sandbox's own Git repository.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: guestbook, namespace: default}
spec:
  source:
    gitRepository: {url: $repository, ref: {branch: main}, interval: 15s}
  syncPolicies:
    - name: guestbook-settings
      kustomization: {path: ./settings, prune: true, interval: 1m}
    - name: guestbook-web
      kustomization: {path: ./web, prune: true, interval: 1m, dependsOn: [{name: guestbook-settings}]}
---
# Its path is misspelt: correct it to ./reports, and it syncs.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: guestbook-reports, namespace: default}
spec:
  source:
    gitRepository: {url: $repository, ref: {branch: main}, interval: 5m}
  syncPolicies:
    - kustomization: {path: ./report, prune: true, interval: 10m, retryInterval: 10m}
---
# Resume it, and Helm installs a release.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: guestbook-cache, namespace: default}
spec:
  source:
    gitRepository: {url: $repository, ref: {branch: main}, interval: 5m}
  syncPolicies:
    - helm:
        releaseName: guestbook-cache
        chart: {spec: {chart: ./charts/cache}}
        interval: 10m
        suspend: true
        values: {replicas: 2}
---
# The rest are still pictures. Their hosts do not exist, and their annotation keeps both engines away from them.
apiVersion: cluster.kurator.dev/v1alpha1
kind: AttachedCluster
metadata: {name: eu-west, namespace: shop, labels: {region: eu}}
spec: {kubeconfig: {name: eu-west, key: kubeconfig}}
status: {ready: true}
---
apiVersion: cluster.kurator.dev/v1alpha1
kind: AttachedCluster
metadata: {name: us-east, namespace: shop, labels: {region: us}}
spec: {kubeconfig: {name: us-east, key: kubeconfig}}
status: {ready: true}
---
apiVersion: fleet.kurator.dev/v1alpha1
kind: Fleet
metadata: {name: production, namespace: shop}
spec:
  clusters:
    - {kind: AttachedCluster, name: eu-west}
    - {kind: AttachedCluster, name: us-east}
status: {phase: Ready, readyClusters: 2, unReadyClusters: 0}
---
# Healthy, on the cluster itself.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: hello, namespace: default, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    gitRepository: {url: "https://git.example/web/hello", ref: {branch: main}, interval: 5m}
  syncPolicies:
    - kustomization: {path: ./deploy, prune: true, interval: 10m}
status:
  sourceStatus:
    gitRepoStatus:
      artifact:
        revision: main@sha1:4be07a1c9d3f5e6a8b2c0d1e7f9a3b5c6d8e0f12
        path: gitrepository/default/hello/4be07a1.tar.gz
        url: http://sources.test/gitrepository/default/hello/4be07a1.tar.gz
        lastUpdateTime: $ago 26h
      conditions:
        - {type: Ready, status: "True", reason: Succeeded, message: Fetched main@sha1:4be07a1, lastTransitionTime: $ago 26h}
  syncStatus:
    - name: hello-0-currentcluster-host
      kustomizationStatus:
        lastAppliedRevision: main@sha1:4be07a1c9d3f5e6a8b2c0d1e7f9a3b5c6d8e0f12
        inventory:
          entries:
            - {id: default_hello__ConfigMap, v: v1}
            - {id: default_hello__Service, v: v1}
            - {id: default_hello_apps_Deployment, v: v1}
            - {id: default_hello_networking.k8s.io_Ingress, v: v1}
        conditions:
          - type: Ready
            status: "True"
            reason: ReconciliationSucceeded
            message: Applied main@sha1:4be07a1
            lastTransitionTime: $ago 26h
---
# Healthy, on a fleet of two.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: storefront, namespace: shop, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    gitRepository: {url: "https://git.example/shop/storefront", ref: {branch: main}, interval: 1m}
  destination: {fleet: production}
  syncPolicies:
    - name: web
      kustomization: {path: ./overlays/production, prune: true, interval: 5m, targetNamespace: shop}
status:
  sourceStatus:
    gitRepoStatus:
      artifact:
        revision: &revision main@sha1:9f2c41d7b8e05a3c6d1f4e2a9b7c8d0e5f3a1b64
        path: gitrepository/shop/storefront/9f2c41d.tar.gz
        url: http://sources.test/gitrepository/shop/storefront/9f2c41d.tar.gz
        lastUpdateTime: $ago 19m
      conditions:
        - {type: Ready, status: "True", reason: Succeeded, message: Fetched main@sha1:9f2c41d, lastTransitionTime: $ago 19m}
  syncStatus:
    - name: web-attachedcluster-eu-west
      kustomizationStatus: &applied
        lastAppliedRevision: *revision
        conditions:
          - type: Ready
            status: "True"
            reason: ReconciliationSucceeded
            message: Applied main@sha1:9f2c41d
            lastTransitionTime: $ago 18m
    - name: web-attachedcluster-us-east
      kustomizationStatus: *applied
---
# Its last sync is green, but the source has not been fetched for two hours.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: catalog, namespace: shop, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    gitRepository: {url: "https://git.example/shop/catalog", ref: {semver: ">=1.0.0"}, interval: 5m}
  destination: {fleet: production, clusterSelector: {matchLabels: {region: eu}}}
  syncPolicies:
    - name: api
      kustomization: {path: ./deploy, prune: true, interval: 10m}
status:
  sourceStatus:
    gitRepoStatus:
      conditions:
        - type: Ready
          status: "False"
          reason: GitOperationFailed
          message: The Git server refused the credentials
          lastTransitionTime: $ago 2h
  syncStatus:
    - name: api-attachedcluster-eu-west
      kustomizationStatus:
        lastAppliedRevision: 1.6.2@sha1:c07d5e3a1f9b4c2d8e6a0b7f3d5c9e1a2b4f6d80
        conditions:
          - type: Ready
            status: "True"
            reason: ReconciliationSucceeded
            message: Applied 1.6.2@sha1:c07d5e3
            lastTransitionTime: $ago 26h
---
# A Helm upgrade has failed.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: checkout, namespace: payments, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    helmRepository: {url: "https://charts.example/payments", interval: 10m}
  syncPolicies:
    - helm:
        releaseName: checkout
        chart: {spec: {chart: checkout, version: 3.x}}
        interval: 10m
        values: {replicas: 1}
status:
  sourceStatus:
    helmRepoStatus:
      conditions:
        - {type: Ready, status: "True", reason: Succeeded, message: Fetched the index, lastTransitionTime: $ago 45m}
  syncStatus:
    - name: checkout-0-currentcluster-host
      HelmReleaseStatus:
        lastAppliedRevision: 3.1.4
        lastAttemptedRevision: 3.2.0
        lastReleaseRevision: 8
        upgradeFailures: 3
        conditions:
          - type: Ready
            status: "False"
            reason: UpgradeFailed
            message: Upgrade to chart 3.2.0 timed out waiting for Deployment payments/checkout
            lastTransitionTime: $ago 35m
---
# Suspended.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: dashboards, namespace: platform, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    ociRepository: {url: "oci://registry.example/platform/dashboards", ref: {tag: 0.12.0}, interval: 30m}
  syncPolicies:
    - kustomization: {path: ./, prune: true, interval: 30m, suspend: true}
status:
  sourceStatus:
    ociRepoStatus:
      conditions:
        - {type: Ready, status: "True", reason: Succeeded, message: Fetched 0.12.0, lastTransitionTime: $ago 70h}
  syncStatus:
    - name: dashboards-0-currentcluster-host
      kustomizationStatus:
        lastAppliedRevision: 0.11.3
        conditions:
          - type: Ready
            status: "True"
            reason: ReconciliationSucceeded
            message: Applied 0.11.3
            lastTransitionTime: $ago 96h
---
# No controller has looked at it yet.
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: wiki, namespace: default, annotations: {kubeapps-tui/engine: none}}
spec:
  source:
    gitRepository: {url: "https://git.example/web/wiki", ref: {tag: v0.1.0}, interval: 5m}
  syncPolicies:
    - kustomization: {path: ./deploy, prune: true, interval: 10m}
