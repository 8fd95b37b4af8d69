apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "sherd.selector" . | nindent 6 }}
