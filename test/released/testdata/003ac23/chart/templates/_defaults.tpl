{{/*
"helm upgrade --reuse-values" takes the older chart's values.yaml in place of ours, so any value that is newer than
the first release may be missing. A missing value must act as its default does. Most defaults are empty, and need nothing.
*/}}

{{/* Whether a switch that is on by default is on: only false turns it off. */}}
{{- define "adapter.isOn" -}}
{{- if ne (toString .) "false" }}on{{ end -}}
{{- end -}}

{{- define "adapter.securityContext" -}}
{{- $defaults := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
{{ toYaml (mergeOverwrite $defaults (default dict .Values.securityContext)) }}
{{- end -}}

{{- define "adapter.dnsPolicy" -}}
{{- if .Values.dnsPolicy -}}
{{ .Values.dnsPolicy }}
{{- else if .Values.hostNetwork -}}
ClusterFirstWithHostNet
{{- end -}}
{{- end -}}

{{- define "adapter.updateStrategy" -}}
{{- if .Values.updateStrategy -}}
{{ toYaml .Values.updateStrategy }}
{{- else -}}
{{- /* A host port may leave no node for an extra pod; a second replica covers the gap instead. */ -}}
{{- $inPlace := and .Values.hostNetwork (gt (int .Values.replicas) 1) -}}
rollingUpdate:
  maxUnavailable: {{ ternary 1 0 $inPlace }}
  maxSurge: {{ ternary 0 1 $inPlace }}
{{- end -}}
{{- end -}}

{{/* A constraint without a labelSelector would count no pods, so it gets the adapter's. */}}
{{- define "adapter.topologySpreadConstraints" -}}
{{- $constraints := deepCopy (default list .Values.topologySpreadConstraints) -}}
{{- if not $constraints -}}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" -}}
    {{- $constraints = append $constraints (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") -}}
  {{- end -}}
{{- end -}}
{{- range $constraints -}}
  {{- if not (hasKey . "labelSelector") -}}
    {{- $_ := set . "labelSelector" (dict "matchLabels" (include "adapter.selector" $ | fromYaml)) -}}
  {{- end -}}
{{- end -}}
{{ toYaml $constraints }}
{{- end -}}
