# Stand-ins for the CRDs of both report APIs: the real names, versions and subresources, with open schemas.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyreports.wgpolicyk8s.io
spec:
  group: wgpolicyk8s.io
  scope: Namespaced
  names:
    kind: PolicyReport
    plural: policyreports
    shortNames: [polr]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            scope: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scopeSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
            summary: {type: object, x-kubernetes-preserve-unknown-fields: true}
            results: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .scope.kind}
        - {name: Subject, type: string, jsonPath: .scope.name}
        - {name: Pass, type: integer, jsonPath: .summary.pass}
        - {name: Fail, type: integer, jsonPath: .summary.fail}
        - {name: Warn, type: integer, jsonPath: .summary.warn}
        - {name: Error, type: integer, jsonPath: .summary.error}
        - {name: Skip, type: integer, jsonPath: .summary.skip}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicyreports.wgpolicyk8s.io
spec:
  group: wgpolicyk8s.io
  scope: Cluster
  names:
    kind: ClusterPolicyReport
    plural: clusterpolicyreports
    shortNames: [cpolr]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            scope: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scopeSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
            summary: {type: object, x-kubernetes-preserve-unknown-fields: true}
            results: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .scope.kind}
        - {name: Subject, type: string, jsonPath: .scope.name}
        - {name: Pass, type: integer, jsonPath: .summary.pass}
        - {name: Fail, type: integer, jsonPath: .summary.fail}
        - {name: Warn, type: integer, jsonPath: .summary.warn}
        - {name: Error, type: integer, jsonPath: .summary.error}
        - {name: Skip, type: integer, jsonPath: .summary.skip}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.openreports.io
spec:
  group: openreports.io
  scope: Namespaced
  names:
    kind: Report
    plural: reports
    shortNames: [reps]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            source: {type: string}
            configuration: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scope: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scopeSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
            summary: {type: object, x-kubernetes-preserve-unknown-fields: true}
            results: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .scope.kind}
        - {name: Subject, type: string, jsonPath: .scope.name}
        - {name: Pass, type: integer, jsonPath: .summary.pass}
        - {name: Fail, type: integer, jsonPath: .summary.fail}
        - {name: Warn, type: integer, jsonPath: .summary.warn}
        - {name: Error, type: integer, jsonPath: .summary.error}
        - {name: Skip, type: integer, jsonPath: .summary.skip}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterreports.openreports.io
spec:
  group: openreports.io
  scope: Cluster
  names:
    kind: ClusterReport
    plural: clusterreports
    shortNames: [creps]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            source: {type: string}
            configuration: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scope: {type: object, x-kubernetes-preserve-unknown-fields: true}
            scopeSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
            summary: {type: object, x-kubernetes-preserve-unknown-fields: true}
            results: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .scope.kind}
        - {name: Subject, type: string, jsonPath: .scope.name}
        - {name: Pass, type: integer, jsonPath: .summary.pass}
        - {name: Fail, type: integer, jsonPath: .summary.fail}
        - {name: Warn, type: integer, jsonPath: .summary.warn}
        - {name: Error, type: integer, jsonPath: .summary.error}
        - {name: Skip, type: integer, jsonPath: .summary.skip}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
