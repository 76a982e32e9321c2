{{- $rules := default dict .Values.rules }}
{{- if $rules.default }}
{{- fail "rules.default is not supported, because this chart has no default rules. Run kubectl gpu migrate -o values, which copies them from the running prometheus-adapter." }}
{{- end }}
{{- if and $rules.existing (or $rules.custom $rules.external) }}
{{- fail "rules.existing cannot be combined with rules.custom or rules.external. Remove one of them." }}
{{- end }}
{{- with include "adapter.rules" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "adapter.metadata" (list $ "-rules") | nindent 2 }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
