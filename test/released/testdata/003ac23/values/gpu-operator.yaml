# NVIDIA's gpu-operator with kube-prometheus-stack, installed as the release
# "kube-prometheus-stack" in the namespace "monitoring". Rendered, never run there.
#
# Before v26.7.0 the operator needs --set dcgmExporter.serviceMonitor.enabled=true.
# In every version that ServiceMonitor needs the same release label as below:
#   --set dcgmExporter.serviceMonitor.additionalLabels.release=kube-prometheus-stack
prometheus:
  url: http://prometheus-operated.monitoring.svc:9090
  exporterMatch: ["job=~nvidia-dcgm-exporter(-dra)?"]
monitoring:
  labels: {release: kube-prometheus-stack}
priorityClassName: system-cluster-critical
