apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {app: {{ .Release.Name }}, team: web}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }} }
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, team: web}
    spec:
      containers:
        - name: cache
          image: registry.example/cache:7.2.0
          resources: {limits: {cpu: 250m, memory: 128Mi}}
