# A GPU Deployment, for the autoscalers in this folder.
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
          # Give it a readiness probe that passes once the model has loaded: readings count from then on.
          image: your-model-server
          resources:
            limits: {nvidia.com/gpu: 1, cpu: 2, memory: 8Gi}
            requests: {nvidia.com/gpu: 1, cpu: 1, memory: 4Gi}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gpu-workload}
