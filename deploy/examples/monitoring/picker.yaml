# Has the Prometheus operator scrape an endpoint picker, which wants a bearer token that may get /metrics.
# The binding names a namespace, so make it yourself:
#   kubectl create clusterrolebinding picker-metrics-$NAMESPACE --clusterrole=picker-metrics --serviceaccount=$NAMESPACE:picker-metrics
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picker-metrics
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: picker-metrics
---
apiVersion: v1
kind: Secret
metadata:
  name: picker-metrics
  annotations: {kubernetes.io/service-account.name: picker-metrics}
type: kubernetes.io/service-account-token
---
# A PodMonitor scrapes each replica, and adds the labels namespace and pod. The adapter needs both.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: picker-metrics
  # Use the labels that your Prometheus selects. kube-prometheus-stack wants the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  selector:
    # Use the selector of your picker's Service.
    matchLabels: {app: endpoint-picker}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      authorization:
        credentials: {name: picker-metrics, key: token}
