{{- define "adapter.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "adapter.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{/* The metadata of one object: (list $ "-suffix") in the namespace, (list $ "-suffix" "cluster") outside it. */}}
{{- define "adapter.metadata" -}}
{{- $ := first . -}}
name: {{ include "adapter.name" $ }}{{ index . 1 }}
{{- if eq (len .) 2 }}
namespace: {{ $.Release.Namespace }}
{{- end }}
labels:
  {{- include "adapter.selector" $ | nindent 2 }}
{{- end -}}

{{- define "adapter.subject" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "adapter.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end -}}

{{- define "adapter.host" -}}
{{ include "adapter.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "adapter.tlsSecret" -}}
{{- if eq .Values.tls.mode "secret" -}}
{{ required "tls.mode=secret needs tls.secretName" .Values.tls.secretName }}
{{- else -}}
{{ include "adapter.name" . }}-tls
{{- end -}}
{{- end -}}

{{- define "adapter.config" -}}
{{- $config := mergeOverwrite (dict "version" 1) (deepCopy .Values.config) -}}
{{- range $name, $value := .Values.prometheus.headers -}}
{{- $header := dict "http_headers" (dict $name (dict "secrets" (list $value))) -}}
{{- $config = mergeOverwrite $config (dict "prometheus" (dict "http" $header)) -}}
{{- end -}}
{{ toYaml $config }}
{{- end -}}

{{/* Whether a monitoring switch is on: (list $ value). */}}
{{- define "adapter.monitoring" -}}
{{- $switch := toString (last .) -}}
{{- if or (eq $switch "true") (and (eq $switch "auto") ((first .).Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}on{{ end -}}
{{- end -}}
