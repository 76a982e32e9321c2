{{- define "adapter.appName" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 50 | trimSuffix "-" }}
{{- end -}}

{{- define "adapter.name" -}}
{{- $app := include "adapter.appName" . -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (contains $app .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "adapter.namespace" -}}
{{ default .Release.Namespace .Values.namespaceOverride }}
{{- end -}}

{{/* A Deployment's selector cannot change, so commonLabels never go here. */}}
{{- define "adapter.selector" -}}
app.kubernetes.io/name: {{ include "adapter.appName" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{/* The labels of one object: (list $ ownLabels). Its own win over the selector's, and those over commonLabels. */}}
{{- define "adapter.labels" -}}
{{- $ := first . -}}
{{- $common := deepCopy (default dict $.Values.commonLabels) -}}
{{- $selector := include "adapter.selector" $ | fromYaml -}}
{{ toYaml (mergeOverwrite $common $selector (default dict (last .))) }}
{{- end -}}

{{/* The metadata of an object in the namespace: (list $ "-suffix"), or (list $ "-suffix" ownLabels). */}}
{{- define "adapter.metadata" -}}
{{ include "adapter.clusterMetadata" . }}
namespace: {{ include "adapter.namespace" (first .) }}
{{- end -}}

{{/* The same for an object that has no namespace. */}}
{{- define "adapter.clusterMetadata" -}}
{{- $ := first . -}}
{{- $ownLabels := first (slice . 2) -}}
name: {{ include "adapter.name" $ }}{{ index . 1 }}
labels:
  {{- include "adapter.labels" (list $ $ownLabels) | nindent 2 }}
{{- end -}}

{{/* There is no fallback to the account "default": every pod in the namespace would get the adapter's rights. */}}
{{- define "adapter.serviceAccount" -}}
{{- if include "adapter.isOn" .Values.serviceAccount.create -}}
{{ default (include "adapter.name" .) .Values.serviceAccount.name }}
{{- else -}}
{{ required "serviceAccount.create is false, so set serviceAccount.name to an account that exists." .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "adapter.subject" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "adapter.serviceAccount" . }}
    namespace: {{ include "adapter.namespace" . }}
{{- end -}}

{{- define "adapter.host" -}}
{{ include "adapter.name" . }}.{{ include "adapter.namespace" . }}.svc
{{- end -}}

{{/* As in container runtimes, the first part of a repository is a registry if it has a dot or a port, or is localhost. */}}
{{- define "adapter.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- with (.Values.global).imageRegistry -}}
{{- $path := regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "" -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) $path -}}
{{- end -}}
{{ $repository }}:{{ default .Chart.AppVersion $image.tag }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{- define "adapter.tlsSecret" -}}
{{- if eq .Values.tls.mode "secret" -}}
{{ required "tls.mode=secret needs tls.secretName. Set it to the Secret that holds the certificate." .Values.tls.secretName }}
{{- else -}}
{{ include "adapter.name" . }}-tls
{{- end -}}
{{- end -}}

{{- define "adapter.config" -}}
{{- $config := mergeOverwrite (dict "version" 1) (deepCopy (default dict .Values.config)) -}}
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
