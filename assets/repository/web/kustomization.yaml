resources: [web.yaml]
images:
  - {name: registry.example/guestbook, newTag: 1.0.0}
