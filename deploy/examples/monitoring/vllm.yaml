# Has the Prometheus operator scrape the pods of ../vllm.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chat
  # Use the labels that your Prometheus selects. kube-prometheus-stack wants the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  selector:
    matchLabels: {app: chat}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
