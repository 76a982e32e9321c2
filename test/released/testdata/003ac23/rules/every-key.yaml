rules:
  - seriesQuery: '{__name__=~"^jobs_.*",namespace!=""}'
    seriesFilters:
      - is: _total$
      - isNot: debug
    resources:
      template: kube_<<.Group>>_<<.Resource>>
      overrides:
        namespace: {resource: namespace}
        app: {group: apps, resource: deployment}
    name:
      matches: ^jobs_(.*)_total$
      as: ${1}_per_second
    metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
  # A template with logic.
  - seriesQuery: '{__name__="sessions"}'
    resources: {template: <<.Resource>>}
    metricsQuery: max by (<<range .GroupBySlice>><<.>>,<<end>>) (sessions{pod=~"<<index .LabelValuesByName "pod">>"})
  # Only Prometheus 3 reads this query.
  - seriesQuery: '{"backlog","service.name"!=""}'
    resources: {template: <<.Resource>>}
    name: {as: smooth_backlog}
    metricsQuery: double_exponential_smoothing(<<.Series>>{<<.LabelMatchers>>}[10m], 0.5, 0.5)
  # Only VictoriaMetrics reads this one.
  - seriesQuery: tokens_total
    resources: {template: <<.Resource>>}
    metricsQuery: WITH (r = rate(<<.Series>>{<<.LabelMatchers>>})) sum(r) by (<<.GroupBy>>) default 0
  # No backend reads this one, and the file loads all the same.
  - seriesQuery: unfinished{namespace!=""
    resources: {template: <<.Resource>>}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}
externalRules:
  - seriesQuery: queue_length
    resources:
      namespaced: true
      overrides:
        namespace: {resource: namespace}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
resourceRules:
  cpu:
    containerQuery: sum(rate(container_cpu_usage_seconds_total{<<.LabelMatchers>>}[3m])) by (<<.GroupBy>>)
    nodeQuery: sum(rate(node_cpu_seconds_total{<<.LabelMatchers>>}[3m])) by (<<.GroupBy>>)
    resources: {template: <<.Resource>>}
    containerLabel: container
  memory:
    containerQuery: sum(container_memory_working_set_bytes{<<.LabelMatchers>>}) by (<<.GroupBy>>)
    nodeQuery: sum(node_memory_Active_bytes{<<.LabelMatchers>>}) by (<<.GroupBy>>)
    resources: {template: <<.Resource>>}
    containerLabel: container
  window: 3m
