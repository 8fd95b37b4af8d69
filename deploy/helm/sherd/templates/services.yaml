# What clients connect to.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
spec:
  selector: {{- include "sherd.selector" . | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
# A name for each pod.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sherd.name" . }}-pods
  labels:
    {{- include "sherd.labels" . | nindent 4 }}
    app.kubernetes.io/component: pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "sherd.selector" . | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
    - { name: http, port: 9121, targetPort: http }
