# Stand-ins for Kyverno's CRDs: the real names, versions and subresources, with open schemas.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicies.kyverno.io
spec:
  group: kyverno.io
  scope: Cluster
  names:
    kind: ClusterPolicy
    plural: clusterpolicies
    shortNames: [cpol]
    categories: [kyverno]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns: &columns
        - {name: Background, type: boolean, jsonPath: .spec.background}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v2beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.kyverno.io
spec:
  group: kyverno.io
  scope: Namespaced
  names:
    kind: Policy
    plural: policies
    shortNames: [pol]
    categories: [kyverno]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns: &columns
        - {name: Background, type: boolean, jsonPath: .spec.background}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v2beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyexceptions.kyverno.io
spec:
  group: kyverno.io
  scope: Namespaced
  names:
    kind: PolicyException
    plural: policyexceptions
    shortNames: [polex]
    categories: [kyverno]
  versions:
    - name: v2
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v2beta1
      served: true
      storage: false
      deprecated: true
      schema: *schema
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: validatingpolicies.policies.kyverno.io
spec:
  group: policies.kyverno.io
  scope: Cluster
  names:
    kind: ValidatingPolicy
    plural: validatingpolicies
    shortNames: [vpol]
    categories: [kyverno]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns: &columns
        - {name: Ready, type: boolean, jsonPath: .status.conditionStatus.ready}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacedvalidatingpolicies.policies.kyverno.io
spec:
  group: policies.kyverno.io
  scope: Namespaced
  names:
    kind: NamespacedValidatingPolicy
    plural: namespacedvalidatingpolicies
    shortNames: [nvpol]
    categories: [kyverno]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns: &columns
        - {name: Ready, type: boolean, jsonPath: .status.conditionStatus.ready}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyexceptions.policies.kyverno.io
spec:
  group: policies.kyverno.io
  scope: Namespaced
  names:
    kind: PolicyException
    plural: policyexceptions
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1
      served: true
      storage: false
      schema: *schema
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      schema: *schema
