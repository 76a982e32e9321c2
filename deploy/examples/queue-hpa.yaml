# Keeps about 4 requests waiting per pod, for batch work that may wait. For an LLM server, use demand-hpa.yaml.
# Prometheus must scrape the servers' own metrics.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gpu-hpa
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gpu-workload}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: inference_requests_waiting}
        target: {type: AverageValue, averageValue: "4"}
