apiVersion: v2
name: gpu-metrics-adapter
description: GPU metrics from Prometheus for stock Kubernetes autoscalers
type: application
version: 0.2.0
appVersion: v0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [gpu, autoscaling, hpa, dcgm, prometheus]
