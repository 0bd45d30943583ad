# The manifest of `operator:applications`. Kurator's own CRD is left as it is where it is installed.
apiVersion: apps.grafana.app/v1alpha1
kind: AppManifest
metadata:
  name: applications
spec:
  appName: applications
  appDisplayName: Kurator Applications
  group: apps.kurator.dev
  versions:
    - name: v1alpha1
      kinds:
        - kind: Application
          scope: Namespaced
          admission:
            validation: {operations: [CREATE, UPDATE]}
          schema:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
