# Sizes an LLM server in one step. The adapter learns what a pod can do from the server's own metrics.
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
        metric: {name: gpu_demand}
        target: {type: AverageValue, averageValue: "70"}
  behavior:
    # A pod takes minutes to come back, so let them go slowly.
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
