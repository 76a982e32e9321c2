# One pod for every 70 points of the Deployment's total utilization.
# An AverageValue target divides by the replicas, so it needs the total.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gpu-hpa
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gpu-workload}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: apps/v1, kind: Deployment, name: gpu-workload}
        metric:
          name: gpu_utilization
          selector:
            matchLabels: {pods: total}
        target: {type: AverageValue, averageValue: "70"}
