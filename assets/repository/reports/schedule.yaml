apiVersion: v1
kind: ConfigMap
metadata:
  name: guestbook-reports
data:
  schedule: weekly
