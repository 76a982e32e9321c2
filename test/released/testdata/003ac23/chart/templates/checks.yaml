{{- /*
Refuses the values that the adapter would refuse at its start, all at once. Each check prints one line for each problem.
The adapter owns these rules. TestChartRefusesWhatTheAdapterRefuses fails if the two disagree.
*/ -}}
{{- $problems := list -}}
{{- range $check := list "url" "port" "durations" "matchers" "headers" "credentials" "dialects" "leaveMetrics" -}}
  {{- range include (print "adapter.check." $check) $ | splitList "\n" -}}
    {{- with trim . -}}
      {{- $problems = append $problems . -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $problems -}}
  {{- fail (printf "The adapter cannot run with these values:\n- %s" (join "\n- " $problems)) -}}
{{- end -}}
