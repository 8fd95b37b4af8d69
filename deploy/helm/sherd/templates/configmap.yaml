apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
data:
  sherd.conf: |
    {{- include "sherd.listen" (list . 6379) | nindent 4 }}
    http-port 9121
    {{- .Values.config | nindent 4 }}
  {{- if .Values.sentinel.enabled }}
  sentinel.conf: |
    {{- include "sherd.listen" (list . 26379) | nindent 4 }}
    {{- with .Values.sentinel }}
    sentinel down-after-milliseconds {{ .primaryName }} {{ int .downAfterMilliseconds }}
    sentinel failover-timeout {{ .primaryName }} {{ int .failoverTimeoutMilliseconds }}
    {{- end }}
  {{- end }}
  {{- (.Files.Glob "scripts/*").AsConfig | nindent 2 }}
