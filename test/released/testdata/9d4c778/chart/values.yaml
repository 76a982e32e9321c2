prometheus:
  # Required. Prometheus or a compatible backend, with any path prefix.
  url: ""
  # Label matchers for every query. In a shared backend, select this cluster: ["cluster=prod"].
  match: []
  # Label matchers for GPU series only, to trust no other source: ["job=nvidia-dcgm-exporter"].
  exporterMatch: []
  # Headers to send, such as X-Scope-OrgID. They are stored in a Secret.
  headers: {}
  # Send the adapter's own service account token.
  serviceAccountToken: false
  # Secrets in the release's namespace: one with the key "token", one with
  # "ca.crt", and one of type kubernetes.io/tls.
  tokenSecret: ""
  caSecret: ""
  clientCertificateSecret: ""

pollInterval: 15s
window: 1m
maxWindow: 15m
maxSampleAge: 2m
warmup: 30s
# Dialects that are off by default: tke, trtllm-kv-cache.
enableDialects: []

# The config file, without its version line. See docs/configuration.md.
config: {}
# Secrets that the config file refers to. Each is mounted at /etc/gpu-metrics-adapter/secrets/NAME.
secrets: []

# Run beside an adapter that keeps v1beta1. See docs/migration.md.
forwarding:
  enabled: false
  timeout: 5s
  # Names of ours that HPAs go on getting from the other adapter.
  leaveMetrics: []

tls:
  # helm: the chart makes a certificate, and keeps it across upgrades.
  # certManager or secret: the choices that render the same each time, for GitOps.
  mode: helm
  # helm: change it to issue a new certificate from the same CA.
  revision: 1
  # certManager: an issuer that fills in ca.crt. Empty makes a private CA.
  issuerRef: {}
  # secret: a kubernetes.io/tls Secret for SERVICE.NAMESPACE.svc.
  secretName: ""
  # secret: its CA as PEM. Empty reads ca.crt from the Secret at install time.
  caBundle: ""
  # secret: something else sets the APIService's caBundle.
  caBundleInjected: false

apiService:
  # Must be above the other adapter's for HPAs to ask us.
  versionPriority: 200
  annotations: {}

image:
  repository: gpu-metrics-adapter
  # Empty is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# Enough for 10,000 GPUs. docs/performance.md has the sizing table.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}
# How long a stopping pod keeps serving while it is taken out of the Service.
shutdownDelay: 10s
port: 10250
# For control planes that cannot reach pods. Needs another port: the kubelet has 10250.
hostNetwork: false
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
extraArgs: []
extraEnv: []
fullnameOverride: ""

serviceAccount:
  annotations: {}

rbac:
  # Let the built-in view, edit and admin roles read their namespace's metrics.
  aggregateToView: true
  # Read the API server's client CA through a ClusterRole, where kube-system takes no RoleBinding.
  avoidKubeSystem: false
  # Existing ClusterRoles to bind, such as one that the backend asks for.
  extraClusterRoles: []

networkPolicy:
  enabled: false
  # Who may connect to the port. Empty is anyone, as control planes have no fixed address.
  from: []
  # Egress rules. Empty leaves egress open.
  egress: []

monitoring:
  # true, false, or auto for "if the Prometheus operator is installed".
  serviceMonitor: auto
  rules: auto
  # Labels by which your Prometheus selects the two.
  labels: {}
  # Where alerts link to. Empty is the project's runbook.
  runbookURL: ""
  # A ConfigMap for Grafana's dashboard sidecar. The dashboard needs the rules.
  dashboard: true
  dashboardLabels: {grafana_dashboard: "1"}
