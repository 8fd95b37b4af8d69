{{- if not .Values.auth.existingSecret }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "sherd.name" .) }}
{{- $kept := dig "data" "password" "" $installed | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
type: Opaque
data:
  password: {{ .Values.auth.password | default $kept | default (randAlphaNum 32) | toString | b64enc | quote }}
{{- end }}
