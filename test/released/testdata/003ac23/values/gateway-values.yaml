# Chart values that define a signal from outside the pods, for zero-hpa.yaml. It must count
# running requests as well as waiting ones, or a busy workload with no queue would go to zero.
config:
  signals:
    - name: gateway_requests
      series: gateway_requests_in_flight
      object: {kind: Deployment, name_label: backend}
