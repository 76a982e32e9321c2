# One pod for every 10 requests at the gateway, and none when it is empty. Needs
# gateway-values.yaml, and before Kubernetes 1.37 the feature gate HPAScaleToZero.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gpu-hpa
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gpu-workload}
  minReplicas: 0
  maxReplicas: 10
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: apps/v1, kind: Deployment, name: gpu-workload}
        metric: {name: gateway_requests}
        target: {type: AverageValue, averageValue: "10"}
