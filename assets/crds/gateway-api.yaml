# Stand-ins for the Gateway API's CRDs: the real names, versions and subresources, with open schemas.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewayclasses.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for local use"}
spec:
  group: gateway.networking.k8s.io
  scope: Cluster
  names:
    kind: GatewayClass
    plural: gatewayclasses
    shortNames: [gc]
    categories: [gateway-api]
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
        - {name: Controller, type: string, jsonPath: .spec.controllerName}
        - {name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for local use"}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names:
    kind: Gateway
    plural: gateways
    shortNames: [gtw]
    categories: [gateway-api]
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
        - {name: Class, type: string, jsonPath: .spec.gatewayClassName}
        - {name: Address, type: string, jsonPath: '.status.addresses[*].value'}
        - {name: Programmed, type: string, jsonPath: '.status.conditions[?(@.type=="Programmed")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httproutes.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for local use"}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names:
    kind: HTTPRoute
    plural: httproutes
    categories: [gateway-api]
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
        - {name: Hostnames, type: string, jsonPath: .spec.hostnames}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
      additionalPrinterColumns: *columns
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: referencegrants.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for local use"}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names:
    kind: ReferenceGrant
    plural: referencegrants
    shortNames: [refgrant]
    categories: [gateway-api]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
