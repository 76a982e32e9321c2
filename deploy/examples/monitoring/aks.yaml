# Scrapes the exporter that AKS runs on its GPU nodes, and keeps all of its labels. Never run there.
# Azure's collector reads a single $ as a variable, so no rule here has one.
scrape_configs:
  - job_name: dcgm-exporter-with-pods
    scrape_interval: 30s
    kubernetes_sd_configs:
      - role: node
    relabel_configs:
      - source_labels: [__meta_kubernetes_node_label_kubernetes_azure_com_dcgm_exporter]
        regex: enabled
        action: keep
      - target_label: __tmp_port
        replacement: "19400"
      - source_labels: [__meta_kubernetes_node_address_InternalIP, __tmp_port]
        separator: ":"
        target_label: __address__
      - source_labels: [__meta_kubernetes_node_name]
        target_label: node
