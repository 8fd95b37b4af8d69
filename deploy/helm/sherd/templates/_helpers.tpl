{{/* Short enough for the suffixes that Services and a StatefulSet's labels get. */}}
{{- define "sherd.name" -}}
{{- ternary .Release.Name (printf "%s-sherd" .Release.Name) (contains "sherd" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "sherd.selector" -}}
app.kubernetes.io/name: sherd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sherd.labels" -}}
{{ include "sherd.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "sherd.secretName" -}}
{{- .Values.auth.existingSecret | default (include "sherd.name" .) -}}
{{- end -}}

{{- define "sherd.pods" -}}
{{- if and .Values.sentinel.enabled (lt (int .Values.sentinel.pods) 3) -}}
{{- fail "sentinel.pods must be at least 3, or losing one pod leaves no majority" -}}
{{- end -}}
{{- ternary (int .Values.sentinel.pods) 1 .Values.sentinel.enabled -}}
{{- end -}}

{{/* A pod's stable name is its own, a dot, and this. */}}
{{- define "sherd.domain" -}}
{{ include "sherd.name" . }}-pods.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The lines that open a port, for sherd and Sentinel alike. Takes (list root port). */}}
{{- define "sherd.listen" -}}
{{- $values := (first .).Values -}}
{{- if $values.tls.enabled -}}
port 0
tls-port {{ last . }}
tls-cert-file /etc/sherd/tls/tls.crt
tls-key-file /etc/sherd/tls/tls.key
tls-ca-cert-file /etc/sherd/tls/ca.crt
tls-auth-clients {{ ternary "yes" "no" $values.tls.authClients }}
tls-replication yes
{{- else -}}
port {{ last . }}
{{- end -}}
{{- end -}}

{{/* What both containers have. scripts/common explains the variables. */}}
{{- define "sherd.container" -}}
workingDir: /data
env:
  - name: POD_NAME
    valueFrom: { fieldRef: { fieldPath: metadata.name } }
  - name: SHERD_CONFIG_DIR
    value: /etc/sherd/chart
  - name: SHERD_PASSWORD_FILE
    value: /etc/sherd/auth/password
  {{- if .Values.tls.enabled }}
  - name: SHERD_TLS_DIR
    value: /etc/sherd/tls
  {{- end }}
  {{- if .Values.sentinel.enabled }}
  - name: SHERD_NODE
    value: $(POD_NAME).{{ include "sherd.domain" . }}
  - name: SHERD_NODES
    value: >-
      {{- range until (int .Values.sentinel.pods) }}
      {{ include "sherd.name" $ }}-{{ . }}.{{ include "sherd.domain" $ }}
      {{- end }}
  - name: SHERD_PRIMARY_NAME
    value: {{ .Values.sentinel.primaryName | quote }}
  {{- end }}
volumeMounts:
  - { name: data, mountPath: /data }
  - { name: tmp, mountPath: /tmp }
  - { name: chart, mountPath: /etc/sherd/chart, readOnly: true }
  - { name: auth, mountPath: /etc/sherd/auth, readOnly: true }
  {{- if .Values.tls.enabled }}
  - { name: tls, mountPath: /etc/sherd/tls, readOnly: true }
  {{- end }}
{{- end -}}

{{- define "sherd.restrictions" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end -}}
