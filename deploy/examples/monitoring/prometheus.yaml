# Scrapes every exporter pod. A Service's one address would reach a different node each time.
# Prometheus's service account must be able to list and watch pods in that namespace.
scrape_configs:
  - job_name: dcgm-exporter
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [dcgm-exporter]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: dcgm-exporter;metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
