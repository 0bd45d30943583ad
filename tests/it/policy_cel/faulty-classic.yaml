apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: a-name-that-is-longer-than-the-sixty-three-characters-of-a-label-value  # error metadata.name
spec:
  webhookTimeoutSeconds: 60  # error spec.webhookTimeoutSeconds
  validationFailureActionOverrides:
  - {action: Audit, namespaces: [team-*]}
  - {action: Enforce, namespaces: [team-a]}  # error spec.validationFailureActionOverrides[1].namespaces[0]
  rules:
  - name: matching
    match:
      any:
      - resources: {names: [web]}  # error spec.rules[0].match.any[0].resources.kinds
      - resources: {kinds: [Pod], name: a, names: [b]}  # error spec.rules[0].match.any[1].resources
      - resources:
          kinds: [Pod]
          namespaces: ['{{ request.namespace }}']  # error spec.rules[0].match.any[2].resources.namespaces[0]
          selector:
            matchExpressions:
            - {key: app, operator: In}  # error spec.rules[0].match.any[2].resources.selector.matchExpressions[0].values
        clusterRoles: [admin]  # error spec.rules[0].match.any[2].clusterRoles
    validate: {deny: {}}
  - name: matching  # error spec.rules[1].name
    match: &pods
      any:
      - resources: {kinds: [Pod]}
    exclude:
      any:
      - resources: {kinds: [Pod]}  # error spec.rules[1].exclude.any[0]
    validate: {deny: {}, pattern: {a: b}}  # error spec.rules[1].validate
  - name: variables
    match: *pods
    context:
    - {name: request, variable: {value: 1}}  # error spec.rules[2].context[0].name
    - {name: nothing}  # error spec.rules[2].context[1]
    - {name: query, variable: {jmesPath: 'a.['}}  # error spec.rules[2].context[2].variable.jmesPath
    preconditions:
      all:
      - {key: '{{ query }}', operator: Equals}  # error spec.rules[2].preconditions.all[0].value
      - {key: '{{ query }}', operator: Is, value: a}  # error spec.rules[2].preconditions.all[1].operator
      - {key: '{{ query }}', operator: In, value: [a]}  # warning spec.rules[2].preconditions.all[2].operator
      - {key: '{{ request.operation }}', operator: Equals, value: GET}  # error spec.rules[2].preconditions.all[3].value
    validate:
      pattern:
        a: '{{ undefined }}'  # error spec.rules[2].validate.pattern.a
        b: '{{ request.userInfo.username }}'  # error spec.rules[2].validate.pattern.b
        c: '{{ element.name }}'  # warning spec.rules[2].validate.pattern.c
        d: '\{{ escaped }}'
        +(e): f  # error spec.rules[2].validate.pattern.+(e)
        ^(g): h  # error spec.rules[2].validate.pattern.^(g)
  - name: patch
    match: *pods
    mutate:
      patchesJson6902: '[{"op": "add", "path": "spec", "value": 1}]'  # error spec.rules[3].mutate.patchesJson6902
  - name: generate
    match: *pods
    generate:  # error spec.rules[4].generate
      apiVersion: v1
      kind: ConfigMap
      name: settings
      data: {data: {}}
      clone: {namespace: default, name: settings}
  - name: standard
    match: *pods
    validate:
      podSecurity:
        level: baseline
        exclude:
        - controlName: Capabilities  # error spec.rules[5].validate.podSecurity.exclude[0].images
  - name: no-type  # error spec.rules[6]
    match: *pods
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: local, namespace: shop}
spec:
  background: false
  rules:
  - name: elsewhere
    match:
      any:
      - resources:
          kinds: [Pod]
          namespaces: [lab]  # error spec.rules[0].match.any[0].resources.namespaces
        roles: [admin]  # error spec.rules[0].match.any[0].roles[0]
    mutate:
      mutateExistingOnPolicyUpdate: true
      targets:
      - {apiVersion: v1, kind: ConfigMap, namespace: lab}  # error spec.rules[0].mutate.targets[0].namespace
      patchStrategicMerge:
        data:
          account: '{{ serviceAccountName }}'  # error spec.rules[0].mutate.patchStrategicMerge.data.account
