# Keeps about 4 requests waiting per pod, on vLLM, SGLang, TGI, Triton or NIM.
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
