# Generated from the chart by hack/manifests.sh. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-metrics-adapter:forwarding
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-metrics-adapter:viewer
subjects:
  - kind: ServiceAccount
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
