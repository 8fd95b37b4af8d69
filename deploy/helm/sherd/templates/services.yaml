# What clients connect to. With Sentinel it leads only to Sentinel, since most pods refuse writes.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
spec:
  selector: {{- include "sherd.selector" . | nindent 4 }}
  ports:
    {{- if .Values.sentinel.enabled }}
    - { name: sentinel, port: 26379, targetPort: sentinel }
    {{- else }}
    - { name: redis, port: 6379, targetPort: redis }
    {{- end }}
---
# A name for each pod. They must find each other before they are ready.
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
