# GKE Autopilot, which allows no host access and no system priority class, so the
# readings come from managed DCGM. Rendered, never run there.
#
# Replace PROJECT and CLUSTER, and grant roles/monitoring.viewer to the workload
# identity of the adapter's service account.
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: https://monitoring.googleapis.com/v1/projects/PROJECT/location/global/prometheus
  match: [cluster=CLUSTER]
config:
  prometheus:
    google: {}
# Reads are billed by series.
pollInterval: 60s
window: 2m
maxSampleAge: 4m
rbac:
  avoidKubeSystem: true
# Autopilot's smallest pod without bursting.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 512Mi}
