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
      # A pod that is removed has this long to finish its requests.
      terminationGracePeriodSeconds: 120
      containers:
        - name: server
          image: your-model-server
          # Use a port and a path that answer only once the model has loaded. Readings count from then on.
          readinessProbe:
            httpGet: {path: /health, port: 8000}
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
