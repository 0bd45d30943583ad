# The sandbox's app. A Notice has two versions, a policy, a default and two routes, and no code.
apiVersion: apps.grafana.app/v1alpha2
kind: AppManifest
metadata:
  name: noticeboard
  annotations:
    kubeapps-tui/settings: |
      version: 1
      kinds:
        Notice:
          moves:
            - {v1: spec.text, v2: spec.message.body}
          routes:
            - path: summary
              version: v2
              expression: >-
                {"level": object.spec.level, "words": size(object.spec.message.body.split(" ")), "askedBy": user.username}
            - path: banner
              version: v1
              expression: >-
                query.?prefix.orValue("") + object.spec.text.upperAscii()
      policies:
        - apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: notices}
          spec:
            rules:
              - name: board
                match: {any: [{resources: {kinds: [Notice]}}]}
                mutate:
                  patchStrategicMerge:
                    metadata: {labels: {+(board): general}}
              - name: contact
                match: {any: [{resources: {kinds: [Notice]}}]}
                validate:
                  failureAction: Enforce
                  cel:
                    expressions:
                      - expression: object.spec.level != "urgent" || has(object.spec.contact)
                        message: an urgent notice needs spec.contact
spec:
  appName: noticeboard
  appDisplayName: Noticeboard
  group: noticeboard.example.com
  preferredVersion: v2
  versions:
    - name: v1
      kinds:
        - kind: Notice
          scope: Namespaced
          conversion: true
          admission: &admission
            validation: {operations: [CREATE, UPDATE]}
            mutation: {operations: [CREATE]}
          selectableFields: [.spec.level]
          schemas:
            Notice:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [text]
                  properties:
                    text: {type: string, description: What the notice says.}
                    level: &level {type: string, enum: [info, warning, urgent], default: info}
                    contact: &contact {type: string, description: Whom to ask about it.}
    - name: v2
      kinds:
        - kind: Notice
          scope: Namespaced
          conversion: true
          admission: *admission
          selectableFields: [.spec.level]
          additionalPrinterColumns:
            - {name: Level, type: string, jsonPath: .spec.level}
            - {name: Message, type: string, jsonPath: .spec.message.body}
          schemas:
            Notice:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [message]
                  properties:
                    message: {$ref: "#/components/schemas/Message"}
                    level: *level
                    contact: *contact
            Message:
              type: object
              required: [body]
              properties:
                body: {type: string, description: What the notice says.}
                language: {type: string, pattern: "^[a-z]{2}$"}
