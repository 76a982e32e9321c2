# Sizes an LLM server that runs 16 requests at once, in one step, from its running and waiting requests.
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
        metric:
          name: gpu_demand
          selector:
            matchLabels: {capacity: "16"}
        target: {type: AverageValue, averageValue: "70"}
