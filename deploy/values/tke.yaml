# TKE with Tencent's managed Prometheus. Rendered, never run there.
#
# Replace ADDRESS, CLUSTER and APPID, and store the instance's token first:
#   kubectl -n gpu-metrics-adapter create secret generic prometheus --from-file=token
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: http://ADDRESS:9090
  match: [cluster=CLUSTER]
secrets: [prometheus]
config:
  prometheus:
    http:
      basic_auth:
        username: APPID
        password_file: /etc/gpu-metrics-adapter/secrets/prometheus/token
# Sources disagree on whether TKE's percentages are 0-100 or 0-1. This reads
# them as 0-100: compare "kubectl gpu top pods" with nvidia-smi before scaling on them.
enableDialects: [tke]
priorityClassName: system-cluster-critical
