apiVersion: apps/v1
kind: Deployment
metadata:
  name: guestbook
  labels: {app: guestbook, team: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: guestbook}
  template:
    metadata:
      labels: {app: guestbook, team: web}
    spec:
      containers:
        - name: guestbook
          image: registry.example/guestbook
          envFrom: [{configMapRef: {name: guestbook}}]
          ports: [{name: http, containerPort: 8080}]
          resources: {limits: {cpu: 500m, memory: 256Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: guestbook
spec:
  selector: {app: guestbook}
  ports: [{name: http, port: 80, targetPort: http}]
