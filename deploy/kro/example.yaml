apiVersion: kro.run/v1alpha1
kind: GPUService
metadata:
  name: gpu-workload
spec:
  image: your-model-server
  gpuType: nvidia-l4
  profile: training
  maxReplicas: 4
  spot: true
