# A stand-in for the Grafana app SDK's CRD: the real names and versions, with an open schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appmanifests.apps.grafana.app
spec:
  group: apps.grafana.app
  scope: Cluster
  names:
    kind: AppManifest
    plural: appmanifests
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema: &open
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema: *open
      additionalPrinterColumns:
        - {name: Group, type: string, jsonPath: .spec.group}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
