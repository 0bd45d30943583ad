apiVersion: v1
kind: Event
metadata: {name: checkout-5f6d8c7b94-m2v9z.backoff, namespace: payments}
involvedObject: {apiVersion: v1, kind: Pod, namespace: payments, name: checkout-5f6d8c7b94-m2v9z, uid: $uid}
type: Warning
reason: BackOff
message: Back-off restarting failed container checkout
source: {component: kubelet}
count: 57
firstTimestamp: $ago 40m
lastTimestamp: $ago 1m
---
apiVersion: v1
kind: Event
metadata: {name: checkout.upgradefailed, namespace: payments}
involvedObject: {apiVersion: apps.kurator.dev/v1alpha1, kind: Application, namespace: payments, name: checkout, uid: $uid}
type: Warning
reason: UpgradeFailed
message: Upgrade to chart 3.2.0 timed out waiting for Deployment payments/checkout
source: {component: application-controller}
count: 3
firstTimestamp: $ago 35m
lastTimestamp: $ago 12m
---
apiVersion: v1
kind: Event
metadata: {name: catalog.gitoperationfailed, namespace: shop}
involvedObject: {apiVersion: apps.kurator.dev/v1alpha1, kind: Application, namespace: shop, name: catalog, uid: $uid}
type: Warning
reason: GitOperationFailed
message: The Git server refused the credentials
source: {component: application-controller}
count: 24
firstTimestamp: $ago 2h
lastTimestamp: $ago 3m
---
apiVersion: v1
kind: Event
metadata: {name: storefront.synced, namespace: shop}
involvedObject: {apiVersion: apps.kurator.dev/v1alpha1, kind: Application, namespace: shop, name: storefront, uid: $uid}
type: Normal
reason: Synced
message: Revision main@sha1:9f2c41d applied to 2 clusters
source: {component: application-controller}
count: 1
firstTimestamp: $ago 18m
lastTimestamp: $ago 18m
---
apiVersion: v1
kind: Event
metadata: {name: hello.sync, namespace: default}
involvedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: default, name: hello, uid: $uid}
type: Normal
reason: Sync
message: Scheduled for sync
source: {component: ingress-controller}
count: 2
firstTimestamp: $ago 50m
lastTimestamp: $ago 25m
---
apiVersion: v1
kind: Event
metadata: {name: refunds.backendnotfound, namespace: payments}
involvedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: payments, name: refunds, uid: $uid}
type: Warning
reason: BackendNotFound
message: Service payments/refunds does not exist
source: {component: ingress-controller}
count: 8
firstTimestamp: $ago 45m
lastTimestamp: $ago 4m
---
apiVersion: v1
kind: Event
metadata: {name: catalog.policyviolation, namespace: shop}
involvedObject: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: catalog, uid: $uid}
type: Warning
reason: PolicyViolation
message: The rule autogen-no-latest-tag of pinned-images fails
source: {component: kyverno-scan}
count: 1
firstTimestamp: $ago 30m
lastTimestamp: $ago 30m
