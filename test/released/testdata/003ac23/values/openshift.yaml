# OpenShift with its built-in monitoring. Rendered, never run there.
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
