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
      containers:
        - name: server
          image: your-model-server
          resources:
            limits: {nvidia.com/mig-1g.10gb: 1}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
