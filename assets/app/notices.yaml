apiVersion: noticeboard.example.com/v1
kind: Notice
metadata: {name: maintenance, namespace: default}
spec:
  text: The database restarts on Sunday at 02:00
  level: warning
---
apiVersion: noticeboard.example.com/v2
kind: Notice
metadata: {name: certificate, namespace: default}
spec:
  message: {body: The shop's certificate expires soon, language: en}
  level: urgent
  contact: platform@example.com
