apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "sherd.name" . }}
  labels: {{- include "sherd.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "sherd.name" . }}-pods
  replicas: {{ include "sherd.pods" . }}
  # A pod asks the others who the primary is, so they cannot start one after another.
  podManagementPolicy: Parallel
  {{- if .Values.sentinel.enabled }}
  # Time for the Sentinels to see that a pod is back, before an update takes the next one.
  minReadySeconds: 15
  {{- end }}
  selector:
    matchLabels: {{- include "sherd.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sherd.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # They would set SHERD_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "sherd.selector" . | nindent 20 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: sherd
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [bash, /etc/sherd/chart/start-sherd]
          {{- include "sherd.container" . | nindent 10 }}
          ports:
            - { name: redis, containerPort: 6379 }
            - { name: http, containerPort: 9121 }
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "sherd.restrictions" . | nindent 12 }}
            {{- with .Values.seccompProfile }}
            seccompProfile: { type: Localhost, localhostProfile: {{ quote . }} }
            {{- end }}
          # The start script may wait for a failover before anything listens.
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
        {{- if .Values.sentinel.enabled }}
          lifecycle:
            preStop:
              exec: { command: [bash, /etc/sherd/chart/hand-over] }
        - name: sentinel
          image: {{ .Values.sentinel.image | quote }}
          command: [bash, /etc/sherd/chart/start-sentinel]
          {{- include "sherd.container" . | nindent 10 }}
          ports:
            - { name: sentinel, containerPort: 26379 }
          resources: {{ toJson .Values.sentinel.resources }}
          securityContext: {{- include "sherd.restrictions" . | nindent 12 }}
          livenessProbe:
            tcpSocket: { port: sentinel }
            failureThreshold: 6
          readinessProbe:
            tcpSocket: { port: sentinel }
        {{- end }}
      volumes:
        - name: chart
          configMap: { name: {{ include "sherd.name" . }} }
        - name: auth
          secret: { secretName: {{ include "sherd.secretName" . }}, defaultMode: 0440 }
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 1Mi }
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ required "tls.existingSecret must name a Secret" .Values.tls.existingSecret }}
            defaultMode: 0440
        {{- end }}
  {{- if not .Values.persistence.enabled }}
        - name: data
          emptyDir: {}
  {{- else }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.persistence.size | quote }} }
  {{- end }}
