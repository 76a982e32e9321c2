# GKE Standard with managed DCGM and Managed Prometheus. Rendered, never run there.
#
# Replace PROJECT and CLUSTER, and grant roles/monitoring.viewer to the workload
# identity of the adapter's service account. System priority classes need a quota on GKE.
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: https://monitoring.googleapis.com/v1/projects/PROJECT/location/global/prometheus
  match: [cluster=CLUSTER]
config:
  prometheus:
    google: {}
# Reads are billed by series, and the managed exporter is scraped every 30 s.
pollInterval: 30s
window: 2m
maxSampleAge: 3m
