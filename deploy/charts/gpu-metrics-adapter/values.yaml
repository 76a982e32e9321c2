prometheus:
  # The URL of Prometheus or of a compatible backend, with its path prefix if it has one. You must set it.
  url: ""
  # The adapter adds these label matchers to every query.
  # If several clusters share the backend, select this one, such as ["cluster=prod"].
  match: []
  # The adapter adds these label matchers only to queries for GPU series.
  # Use them to trust only your exporter, such as ["job=nvidia-dcgm-exporter"].
  exporterMatch: []
  # The adapter sends these HTTP headers with every query, such as X-Scope-OrgID. The chart stores them in a Secret.
  headers: {}
  # If true, the adapter logs in to Prometheus with the token of its own service account.
  serviceAccountToken: false
  # The adapter logs in to Prometheus with the key "token" of this Secret. The Secret must be in the adapter's namespace.
  tokenSecret: ""
  # The adapter checks the certificate of Prometheus with the key "ca.crt" of this Secret. The Secret must be in the adapter's namespace.
  caSecret: ""
  # The adapter shows Prometheus the client certificate in this Secret.
  # The Secret must have the type kubernetes.io/tls, and be in the adapter's namespace.
  clientCertificateSecret: ""

# The adapter reads new samples from Prometheus this often. It must be shorter than maxSampleAge.
pollInterval: 15s
# A value is averaged over this time, unless the HPA asks for another window. It must not be longer than maxWindow.
window: 1m
# This is the longest window that an HPA may ask for, up to 24h. A longer one needs more memory.
maxWindow: 15m
# A pod has no value if its newest sample is older than this.
# Keep it longer than two scrape intervals plus pollInterval.
maxSampleAge: 2m
# The adapter ignores a new pod's samples for this long, because they may belong to the pod that had the GPU before.
# Set it to the time between two refreshes of your exporter.
warmup: 30s
# The adapter also reads these dialects, which are off by default: tke and trtllm-kv-cache.
# A dialect is the set of metric names and labels that one exporter or server uses.
enableDialects: []

# This is the adapter's config file, without its version line. It holds credentials, dialects and your own signals.
config: {}
# List here the Secrets whose files the config refers to. Each is mounted at /etc/gpu-metrics-adapter/secrets/NAME.
secrets: []

rules:
  # These rules define more custom metrics, in the format of prometheus-adapter.
  custom: []
  # These rules define external metrics, in the same format. HPAs can read them only if apiService.external is true.
  external: []
  # The adapter reads its rules from the key config.yaml of this ConfigMap. Use it in place of rules.custom and rules.external.
  existing: ""
  # A rule's name stays listed for this long after the last sample of its series, such as 1h.
  # It sets the flag --metrics-max-age. If it is empty, the adapter's default applies.
  maxAge: ""

forwarding:
  # Set it to true to run beside another adapter, which keeps the API version v1beta1.
  # HPAs then ask this adapter, and it forwards the names that it does not have.
  enabled: false
  # The adapter waits this long for the other adapter to answer.
  timeout: 5s
  # The adapter also forwards these names, although it has them itself. This needs forwarding.enabled.
  leaveMetrics: []

tls:
  # This says who makes the adapter's certificate: the chart (helm), cert-manager (certManager) or you (secret).
  # With a GitOps tool, use certManager or secret, because "helm template" would make a new certificate at each run.
  mode: helm
  # In the mode helm, change this number to get a new certificate from the same CA.
  revision: 1
  # In the mode certManager, this issuer signs the certificate, and it must fill in ca.crt.
  # If it is empty, the chart makes a private CA.
  issuerRef: {}
  # In the mode secret, this Secret of type kubernetes.io/tls holds the certificate. It must be valid for SERVICE.NAMESPACE.svc.
  secretName: ""
  # In the mode secret, this is the CA of the certificate, as PEM text.
  # If it is empty, the chart reads ca.crt from the Secret at each install or upgrade.
  caBundle: ""
  # In the mode secret, set it to true if another tool writes the CA into the APIServices.
  caBundleInjected: false

apiService:
  # HPAs use the API version that has the highest priority. Beside another adapter, keep this above that adapter's number.
  versionPriority: 200
  # If true, the adapter also serves external.metrics.k8s.io. The chart refuses if KEDA or another adapter already serves it.
  external: false
  # If true, the chart also registers v1beta1 of custom.metrics.k8s.io, unless forwarding is on. HPAs need only v1beta2.
  # Keep it false while you may go back to another adapter, which needs that version.
  v1beta1: true
  # The chart adds these annotations to each APIService.
  annotations: {}

global:
  # The image is pulled from this registry, such as a mirror. It replaces the registry in image.repository, if that has one.
  imageRegistry: ""

image:
  # This is the name of the adapter's image, without a tag.
  repository: gpu-metrics-adapter
  # This is the tag of the image. If it is empty, the chart uses its own appVersion.
  tag: ""
  # Set a digest, such as sha256:..., to run exactly that image. It wins over the tag.
  digest: ""
  # This says when a node pulls the image: Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# The nodes log in to the registry with these Secrets, such as [{name: my-registry}].
imagePullSecrets: []

# This name replaces the chart's name in the names of objects and in the label app.kubernetes.io/name.
# Set it only at the first install, because the selector of a Deployment cannot change.
nameOverride: ""
# This is the whole name of the Deployment and the Service. The names of the other objects begin with it.
fullnameOverride: ""
# The adapter runs in this namespace, which must exist. If it is empty, the adapter runs in the namespace of the release.
namespaceOverride: ""
# The chart adds these labels to every object and to the pods. It never adds them to a selector, so you can change them later.
commonLabels: {}

# This many adapter pods run. With two, HPAs still get values while one pod is down.
replicas: 2
# These are the CPU and memory of each adapter pod. The defaults are enough for 10,000 GPUs.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}
# This is the strategy of the Deployment, such as {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}.
# If it is empty, a new pod starts before an old one stops, except with hostNetwork and several replicas.
updateStrategy: {}
# A pod that is told to stop keeps answering for this long, so that the Service has time to remove it.
shutdownDelay: 10s
# This sets the adapter's flag --v, from 0 to 10. A higher number logs more.
logLevel: 0

podDisruptionBudget:
  # If true, the chart makes a PodDisruptionBudget, which limits how many adapter pods a node drain may stop at once.
  enabled: true
  # This many pods must stay available, as a number or a percentage such as 50%. Do not set it together with maxUnavailable.
  minAvailable: null
  # This many pods may be unavailable, as a number or a percentage. If you set neither this nor minAvailable, it is 1.
  maxUnavailable: null
  # With AlwaysAllow, a drain may always stop a pod that is not Ready. With IfHealthyBudget, it may do so only while the budget is met.
  unhealthyPodEvictionPolicy: AlwaysAllow

# The adapter listens on this port. The control plane must be able to reach it. On a private GKE cluster, it can reach only 10250 and 443 by default.
port: 10250
# Set it to true if the control plane cannot reach the addresses of pods.
# Then also change port, because the kubelet has 10250.
hostNetwork: false
# This is the DNS policy of the pods: ClusterFirst, ClusterFirstWithHostNet or Default.
# If it is empty, the pods use the cluster's DNS, also with hostNetwork.
dnsPolicy: ""

# The pods get this priority class, such as system-cluster-critical.
priorityClassName: ""
# The pods run only on nodes that have these labels.
nodeSelector: {}
# The pods may run on nodes whose taints match these tolerations.
tolerations: []
# These are the affinity rules of the pods, as in a pod's spec.
affinity: {}
# These constraints spread the pods, and one without a labelSelector gets the adapter's own.
# If the list is empty, the pods prefer different nodes and zones.
topologySpreadConstraints: []
# The chart adds these labels to the adapter's pods.
podLabels: {}
# The chart adds these annotations to the adapter's pods.
podAnnotations: {}
# This is the security context of the pods. The defaults meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# This is the security context of the container. Your keys are added to these defaults, and win over them.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# The adapter gets these flags after the chart's own, such as ["--prometheus-verb=POST"].
extraArgs: []
# The container gets these environment variables, such as [{name: HTTPS_PROXY, value: "http://proxy:3128"}].
extraEnv: []
# The pods get these volumes too. Do not use the chart's own names, which are config, tls, rules, and secret- with a number.
extraVolumes: []
# The container gets these mounts too, such as [{name: my-volume, mountPath: /data}].
extraVolumeMounts: []

serviceAccount:
  # If true, the chart makes the adapter's service account. If false, set serviceAccount.name to one that exists.
  create: true
  # This is the name of the service account. If it is empty, the account has the name of the Deployment.
  name: ""
  # The chart adds these annotations to the account that it makes, such as those for a cloud identity.
  annotations: {}

rbac:
  # If true, the chart makes the roles and bindings that the adapter needs.
  # If false, you must make them, and the other rbac values have no effect.
  create: true
  # If true, users with the built-in view, edit or admin role can read the metrics of their namespace.
  aggregateToView: true
  # Set it to true if your cluster allows no RoleBinding in kube-system, as on GKE Autopilot.
  # The adapter then reads the API server's client CA through its ClusterRole.
  avoidKubeSystem: false
  # The chart also binds these existing ClusterRoles to the adapter, such as one that your backend asks for.
  extraClusterRoles: []
  # The adapter may also get and list these resources, such as [{apiGroups: [example.com], resources: [widgets]}].
  extraResources: []

networkPolicy:
  # If true, the chart makes a NetworkPolicy that allows incoming traffic only to the adapter's port.
  enabled: false
  # Only these peers may connect, so include the control plane and Prometheus. If the list is empty, anyone may connect.
  from: []
  # These egress rules must let the adapter reach DNS, the API server and Prometheus. If the list is empty, it may connect anywhere.
  egress: []

monitoring:
  # If true, the chart makes a ServiceMonitor for the adapter's own metrics.
  # With auto, it does so if Helm sees the Prometheus operator, which a plain "helm template" does not.
  serviceMonitor: auto
  # If true, the chart makes a PrometheusRule with the alerts. With auto, it does so if the Prometheus operator is installed.
  rules: auto
  # The chart adds these labels to the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
  # The alerts link to this page. If it is empty, they link to the project's runbook.
  runbookURL: ""
  # If true, the chart puts a dashboard in a ConfigMap, for Grafana's sidecar to load. Its GPU panels need monitoring.rules.
  dashboard: true
  # The chart adds these labels to that ConfigMap, so that Grafana's sidecar finds it.
  dashboardLabels: {grafana_dashboard: "1"}
