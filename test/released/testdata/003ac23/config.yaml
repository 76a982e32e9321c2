# A file for --config. In the chart, the same keys go under "config". Every section is optional.
version: 1

prometheus:
  match: [cluster=prod]
  exporter_match: ['job=~".*dcgm.*"']
  params: {partial_response: "false"}
  http:
    http_headers:
      X-Scope-OrgID: {values: [platform]}

dialects:
  enable: [trtllm-kv-cache]
  define:
    # dcgm-exporter, behind a pipeline that renames the pod labels.
    - name: dcgm
      pod: {namespace_label: workload_namespace, name_label: workload_pod}

signals:
  - name: tokens_per_second
    type: counter
    series: vllm:generation_tokens_total
  - name: first_token_p95_ms
    type: histogram
    series: vllm:time_to_first_token_seconds
    quantile: 0.95
    scale: 1000
  - name: gateway_requests
    series: gateway_requests_in_flight
    max: 100000
    object: {kind: Deployment, name_label: backend}
