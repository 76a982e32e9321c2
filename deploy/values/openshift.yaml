# OpenShift with its built-in monitoring. Rendered, never run there.
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: https://thanos-querier.openshift-monitoring.svc:9091
  serviceAccountToken: true
config:
  prometheus:
    params: {partial_response: "false"}
    http:
      tls_config:
        ca_file: /var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt
rbac:
  extraClusterRoles: [cluster-monitoring-view]
# OpenShift assigns the user and group.
podSecurityContext:
  runAsUser: null
  runAsGroup: null
monitoring:
  # User-workload monitoring refuses token files, and confines rules to one namespace.
  serviceMonitor: false
  rules: false
priorityClassName: system-cluster-critical
