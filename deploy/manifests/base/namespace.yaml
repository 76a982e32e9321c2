apiVersion: v1
kind: Namespace
metadata:
  name: gpu-metrics-adapter
  labels:
    pod-security.kubernetes.io/enforce: restricted
