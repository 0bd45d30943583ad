# What a manifest may hold, in either shape. Open fields are those that only Grafana's own server reads.
type: object
required: [spec]
properties:
  status: &open {x-kubernetes-preserve-unknown-fields: true}
  spec:
    type: object
    required: [appName, group]
    properties:
      appName: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
      group: {type: string, maxLength: 189, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$'}
      preferredVersion: &text {type: string}
      dryRunKinds: &flag {type: boolean}
      appDisplayName: *text
      operator: *open
      roles: *open
      roleBindings: *open
      extraPermissions:
        type: object
        properties:
          accessKinds:
            type: array
            items:
              type: object
              required: [group, resource, actions]
              properties: {group: *text, resource: *text, actions: &texts {type: array, items: *text}}
      kinds:
        type: array
        items:
          type: object
          required: [kind, scope, versions]
          properties:
            <<: &kind
              kind: {type: string, maxLength: 59, pattern: '^[A-Z][A-Za-z0-9]*$'}
              plural: {type: string, maxLength: 63, pattern: '^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$'}
              scope: {type: string, enum: [Namespaced, Cluster]}
              conversion: *flag
            versions:
              type: array
              minItems: 1
              items:
                type: object
                required: [name]
                properties:
                  name: &name {type: string, maxLength: 63, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
                  served: *flag
                  <<: &version
                    admission:
                      type: object
                      properties:
                        validation: &capability
                          type: object
                          required: [operations]
                          properties:
                            operations: {type: array, items: {type: string, enum: [CREATE, UPDATE, DELETE, CONNECT, '*']}}
                        mutation: *capability
                    schema: &map {type: object, additionalProperties: true}
                    schemas: *map
                    selectableFields: {type: array, maxItems: 8, items: *text}
                    routes: {type: object, additionalProperties: *map}
                    additionalPrinterColumns:
                      type: array
                      items:
                        type: object
                        required: [name, type, jsonPath]
                        properties:
                          name: *text
                          type: {type: string, enum: [string, integer, number, boolean, date]}
                          jsonPath: {type: string, pattern: '^\.'}
                          description: *text
                          format: *text
                          priority: {type: integer}
      versions:
        type: array
        items:
          type: object
          required: [name]
          properties:
            name: *name
            served: *flag
            routes: *open
            kinds:
              type: array
              items:
                type: object
                required: [kind, scope]
                properties:
                  <<: [*kind, *version]
                  folderScoped: *open
                  search: *open
                  searchFields: *open
                  userReadable: *open
