# This stands in for an installation of prometheus-adapter. The test serves its Service.
apiVersion: v1
kind: ConfigMap
metadata: {name: other-rules}
data:
  config.yaml: |
    rules:
      - seriesQuery: '{namespace!="",__name__!~"^container_.*"}'
        resources: {template: <<.Resource>>}
        metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
      - seriesQuery: DCGM_FI_DEV_GPU_UTIL{exported_pod!=""}
        resources: {overrides: {exported_namespace: {resource: namespace}, exported_pod: {resource: pod}}}
        name: {as: gpu_utilization}
        metricsQuery: max(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>) / 100
    externalRules:
      - seriesQuery: broker_messages
        resources: {namespaced: false}
        metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
---
apiVersion: v1
kind: Pod
metadata: {name: other-adapter, labels: {app: other-adapter}}
spec:
  containers:
    - name: adapter
      image: other-adapter
      args: [--config=/etc/adapter/config.yaml, "--prometheus-url=http://prometheus:9090", --metrics-max-age=1h, --secure-port=6443]
      volumeMounts: [{name: config, mountPath: /etc/adapter/}]
  volumes: [{name: config, configMap: {name: other-rules}}]
{{- range list "custom" "external" }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.{{ . }}.metrics.k8s.io
spec:
  group: {{ . }}.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: default, name: other-adapter}
  insecureSkipTLSVerify: true
{{- end }}
