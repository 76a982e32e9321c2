# The same Deployment on MIG slices. gpu-hpa.yaml scales it unchanged: a slice's utilization is
# relative to the slice. The exporter must have DCGM_FI_PROF_GR_ENGINE_ACTIVE.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-workload
spec:
  selector:
    matchLabels: {app: gpu-workload}
  template:
    metadata:
      labels: {app: gpu-workload}
    spec:
      # A pod that is removed has this long to finish its requests.
      terminationGracePeriodSeconds: 120
      containers:
        - name: server
          image: your-model-server
          # Use a port and a path that answer only once the model has loaded. Readings count from then on.
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          resources:
            limits: {nvidia.com/mig-1g.10gb: 1}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
