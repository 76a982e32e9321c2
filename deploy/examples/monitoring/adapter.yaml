# Scrapes the adapter's own metrics, for a Prometheus without the operator.
# Its service account must be able to list and watch pods in the adapter's
# namespace, and to "get" the non-resource URL /metrics.
scrape_configs:
  - job_name: gpu-metrics-adapter
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls_config:
      server_name: gpu-metrics-adapter.gpu-metrics-adapter.svc
      # Mount the key ca.crt of the Secret gpu-metrics-adapter-tls here.
      ca_file: /etc/prometheus/gpu-metrics-adapter/ca.crt
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [gpu-metrics-adapter]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: gpu-metrics-adapter;https
        action: keep
