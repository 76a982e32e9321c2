# A rules file in prometheus-adapter's format, for --rules. See docs/rules.md.
rules:
  # Serves the counter http_requests_total as http_requests_per_second.
  - seriesQuery: http_requests_total{namespace!=""}
    resources:
      template: <<.Resource>>
    name:
      matches: ^(.*)_total$
      as: ${1}_per_second
    metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
externalRules:
  # Any namespace may read the length of any queue.
  - seriesQuery: broker_messages
    resources:
      namespaced: false
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
