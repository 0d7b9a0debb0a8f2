# Required: image.repository, existingSecret and database.url.
# See docs/guide/running-a-plant.md.
image:
  repository: "" # where you pushed the image that deploy/Dockerfile builds
  tag: "" # the chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: [] # as [{name: ...}]

# A Secret with the keys database-password, admin-token and secret-key, which seals the webhooks;
# also kafka-password with kafka.username, and reader-password with reader.enabled.
existingSecret: ""

database:
  url: "" # without the password, such as postgresql://varisource@db/plant?sslmode=require
  capacityGB: null # how large it may grow. Without this, no alert knows that it is filling up

kafka:
  bootstrap: "" # host:port. Without it there are no ingest workers, and scans come over HTTP
  username: "" # turns SASL_SSL on
  caSecret: "" # a Secret with ca.crt, for brokers that the system's certificates don't cover

# Large scans go to a bucket if `url` is set, and otherwise to a volume that every pod mounts.
# The volume outlasts an uninstall. If it ignores fsGroup, as NFS often does, make it writable for
# the user 10001.
blobs:
  url: "" # such as s3://plant/varisource, with its credentials in extraEnvFrom
  existingClaim: ""
  storageClass: ""
  # By default that of the claim if it exists, and else ReadWriteOnce, which keeps all pods on one
  # node. ReadWriteMany lets them spread, but few storage classes give it. Tools that only render
  # the chart, such as Argo CD, can't see an existing claim, so name its mode there.
  accessMode: ""
  size: 100Gi

keepScansDays: null # raw scans are kept for good by default

api:
  replicas: 1
  # A proxy or a mesh of your own does the TLS. Without this or the ingress, a NetworkPolicy closes
  # the API to all but monitoring.scrapers, if the cluster's network plugin enforces such policies.
  behindTlsProxy: false
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

ingest:
  replicas: 1 # more than the topic's busy partitions only stand by
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  autoscaling:
    enabled: false
    maxReplicas: 6
    cpuPercent: 70
  nodeSelector: {}
  tolerations: []
  affinity: {}

trainer:
  replicas: 1
  gpu:
    enabled: false # each trainer then asks for one nvidia.com/gpu
    imageTag: "" # of the image built with VARIANT=cuda; image.tag with -cuda by default
    runtimeClassName: ""
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 8Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

migration:
  deadlineSeconds: 3600
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Grafana's read-only role, set up after each migration. The database's user needs CREATEROLE.
reader:
  enabled: false
  image: postgres:17

# The pods and their probes speak plain HTTP, so keep VARISOURCE_TLS_* out of extraEnv. /metrics needs
# no token and names the streams, so block it here if they are confidential.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: "" # required, since tokens cross it
  annotations: {} # raise the controller's limit on bodies here: a blob may have 512 MiB

# The rules and dashboards assume one installation for each Prometheus. Without the operator, name the
# jobs varisource-api, varisource-ingest and varisource-trainer. Add Grafana's data sources as in
# deploy/grafana/provisioning, with the same uids.
monitoring:
  operator: false # a PodMonitor and a PrometheusRule, for the Prometheus Operator
  labels: {} # those that your Prometheus selects them by
  scrapers: # NetworkPolicy peers
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}
  dashboards: false # a ConfigMap for Grafana's dashboard sidecar
  dashboardLabels: {grafana_dashboard: "1"}

# For every pod and the migration, such as other VARISOURCE_KAFKA_* settings.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch # or each start would walk through every blob
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
