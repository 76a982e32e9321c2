# AKS with Azure Monitor's managed Prometheus. Rendered, never run there.
#
# Azure's default scrape drops the pod from GPU series, and skips the servers' own metrics. Put the jobs of
# ../examples/monitoring/aks.yaml and servers.yaml in the ConfigMap ama-metrics-prometheus-config of kube-system.
#
# Replace WORKSPACE, REGION, CLUSTER and CLIENT_ID. The identity needs the role
# Monitoring Data Reader on the workspace, and a federated credential for the service account.
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: https://WORKSPACE.REGION.prometheus.monitor.azure.com
  match: [cluster=CLUSTER]
config:
  prometheus:
    azure: {}
  dialects:
    # Azure ignores letter case, so this one would read every series a second time.
    disable: [dcgm-lowercase]
serviceAccount:
  annotations:
    azure.workload.identity/client-id: CLIENT_ID
podLabels:
  azure.workload.identity/use: "true"
pollInterval: 30s
window: 2m
maxSampleAge: 4m
priorityClassName: system-cluster-critical
