image:
  # Build the Dockerfile, push it to your registry, and name it here.
  repository: sherd
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

auth:
  # With neither of these, a random password is made at the first install and kept. Tools that only render
  # the chart, such as Argo CD, cannot keep it: give them existingSecret.
  password: ""
  # A Secret with the key "password".
  existingSecret: ""

# More lines of sherd.conf, such as "maxmemory-policy allkeys-lru".
config: ""

# The CPU limit sets the number of shards, and the memory limit sets maxmemory.
resources:
  requests: { cpu: "1", memory: 1Gi }
  limits: { cpu: "2", memory: 1Gi }

persistence:
  # Without a volume, a pod's data lasts as long as the pod.
  enabled: true
  size: 8Gi
  storageClass: ""

# A primary and its replicas, with a Redis Sentinel in each pod. Clients ask Sentinel for the primary.
sentinel:
  enabled: false
  # Three or more.
  pods: 3
  primaryName: sherd
  downAfterMilliseconds: 5000
  failoverTimeoutMilliseconds: 30000
  # It needs bash and redis-sentinel 7 or later.
  image: docker.io/library/redis:8.8
  resources:
    requests: { cpu: 50m, memory: 32Mi }
    limits: { memory: 128Mi }

tls:
  # Replaces plain TCP for clients, replication and Sentinel.
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes. With Sentinel, the certificate must be
  # valid for both server and client authentication.
  existingSecret: ""
  # Whether clients must show a certificate too.
  authClients: false

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 30s
  labels: {}

# A seccomp profile on the nodes that allows io_uring, relative to the kubelet's seccomp folder. Empty means
# the runtime's default profile, under which sherd uses epoll.
seccompProfile: ""

# With save rules in the config, it must cover the last snapshot.
terminationGracePeriodSeconds: 120

disruptionBudget:
  # With one pod, 0 makes a drain wait until you delete the pod yourself.
  maxUnavailable: 1

podAnnotations: {}
nodeSelector: {}
tolerations: []
# Empty means that the pods prefer different nodes.
affinity: {}
