{{- $m := .Values.monitoring }}
{{- if include "adapter.monitoring" (list . $m.serviceMonitor) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "adapter.metadata" (list . "" $m.labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "adapter.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # Prometheus's own account needs "get" on the non-resource URL /metrics.
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ include "adapter.host" . }}
        ca:
          secret:
            name: {{ include "adapter.tlsSecret" . }}
            key: ca.crt
{{- end }}
{{- if include "adapter.monitoring" (list . $m.rules) }}
{{- $runbook := "https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "adapter.metadata" (list . "" $m.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace $runbook (default $runbook $m.runbookURL) | nindent 2 }}
{{- end }}
{{- if $m.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "adapter.metadata" (list . "-dashboard" $m.dashboardLabels) | nindent 2 }}
data:
  gpu-autoscaling.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
