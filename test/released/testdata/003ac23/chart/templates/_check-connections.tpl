{{/* No message quotes the URL, which may hold a password. */}}
{{- define "adapter.check.url" -}}
{{- $url := default "" .Values.prometheus.url }}
{{- $example := "http://prometheus-operated.monitoring.svc:9090" }}
{{- /* Kubernetes fills in $(NAME) from extraEnv. A digit can stand for it in a host, a port or a path. */}}
{{- $filledIn := regexReplaceAll `\$\([^)]+\)` $url "1" }}
{{- $host := `(\[[^\]\s]+\]|[^\s/:#%\[{}|^\\]+)` }}
{{- $path := `[/#]([^\s%]|%[0-9a-fA-F]{2})*` }}
{{- if not $url }}
  You must set prometheus.url, such as --set prometheus.url={{ $example }}
{{- else if regexMatch "[@?]" $url }}
  prometheus.url must have no password and no parameters, because anyone who can read the pod would see them. Put them under config.prometheus.
{{- else if not (regexMatch (printf "^https?://%s(:[0-9]*)?(%s)?$" $host $path) $filledIn) }}
  prometheus.url must be an http:// or https:// URL, such as {{ $example }}
{{- end }}
{{- end -}}

{{- define "adapter.check.port" -}}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
  With hostNetwork, the kubelet already has port 10250. Set port to a free one, such as 10260.
{{- end }}
{{- end -}}

{{- define "adapter.check.headers" -}}
{{- $reserved := (.Files.Get "files/names.yaml" | fromYaml).reservedHeaders }}
{{- range $name, $_ := .Values.prometheus.headers }}
  {{- if eq (lower $name) "authorization" }}
    prometheus.headers cannot set {{ $name }}. Use prometheus.tokenSecret, or config.prometheus.http.authorization.
  {{- else if has (lower $name) $reserved }}
    prometheus.headers cannot set {{ $name }}, because that header is reserved. Remove it.
  {{- end }}
{{- end }}
{{- end -}}

{{- define "adapter.check.credentials" -}}
{{- $config := default dict (.Values.config).prometheus }}
{{- $http := default dict $config.http }}
{{- $ways := list }}
{{- /* Each of these three is a token, and the first replaces the others. */}}
{{- if .Values.prometheus.tokenSecret }}
  {{- $ways = list "prometheus.tokenSecret" }}
{{- else if .Values.prometheus.serviceAccountToken }}
  {{- $ways = list "prometheus.serviceAccountToken" }}
{{- else if $http.authorization }}
  {{- $ways = list "config.prometheus.http.authorization" }}
{{- end }}
{{- range $key := list "basic_auth" "oauth2" }}
  {{- if get $http $key }}
    {{- $ways = append $ways (print "config.prometheus.http." $key) }}
  {{- end }}
{{- end }}
{{- range $key := list "sigv4" "azure" "google" }}
  {{- if hasKey $config $key }}
    {{- $ways = append $ways (print "config.prometheus." $key) }}
  {{- end }}
{{- end }}
{{- if gt (len $ways) 1 }}
  The adapter can log in to Prometheus in only one way. Keep one of {{ join " and " $ways }}.
{{- end }}
{{- end -}}
