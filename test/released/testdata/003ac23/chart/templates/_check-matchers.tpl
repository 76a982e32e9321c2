{{- define "adapter.check.matchers" -}}
{{- $config := default dict (.Values.config).prometheus }}
{{- $lists := dict
  "prometheus.match" .Values.prometheus.match
  "prometheus.exporterMatch" .Values.prometheus.exporterMatch
  "config.prometheus.match" $config.match
  "config.prometheus.exporter_match" $config.exporter_match
}}
{{- range $name, $matchers := $lists }}
  {{- range $matcher := $matchers }}
    {{- with include "adapter.matcherProblem" (toString $matcher) | trim }}
      {{ $name }} has {{ quote $matcher }}, {{ . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* What is wrong with one label matcher, or nothing. */}}
{{- define "adapter.matcherProblem" -}}
{{- $syntax := `(?s)^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(.*?)\s*$` }}
{{- $label := regexReplaceAll $syntax . "${1}" }}
{{- $operator := regexReplaceAll $syntax . "${2}" }}
{{- $value := regexReplaceAll $syntax . "${3}" }}
{{- $isQuoted := hasPrefix `"` $value }}
{{- $goString := `^"([^"\\\n]|\\[abfnrtv\\"]|\\[0-3][0-7]{2}|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8})*"$` }}
{{- if or (not (regexMatch $syntax .)) (eq $label "__name__") }}
  which is not a label matcher. Write label=value, or use !=, =~ or !~.
{{- else if and $isQuoted (not (regexMatch $goString $value)) }}
  whose quotes or backslashes are wrong. Give one matcher in each item. The quotes are optional.
{{- else if contains "~" $operator }}
  {{- if $isQuoted }}
    {{- $value = get (print "text: " $value | fromYaml) "text" }}
  {{- end }}
  {{- /* With "|" before it, every valid expression matches the empty text. An invalid one matches nothing. */}}
  {{- if not (regexMatch (print "|" $value) "") }}
    whose regular expression is not valid. Use RE2 syntax, such as job=~dcgm.*
  {{- end }}
{{- end }}
{{- end -}}
