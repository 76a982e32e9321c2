{{- define "adapter.check.durations" -}}
{{- $settings := list
  (dict "name" "pollInterval" "flag" "--poll-interval" "text" .Values.pollInterval)
  (dict "name" "window" "flag" "--window" "text" .Values.window)
  (dict "name" "maxWindow" "flag" "--max-window" "text" .Values.maxWindow)
  (dict "name" "maxSampleAge" "flag" "--max-sample-age" "text" .Values.maxSampleAge)
  (dict "name" "warmup" "flag" "--warmup" "text" .Values.warmup "mayBeZero" true)
  (dict "name" "shutdownDelay" "flag" "--shutdown-delay-duration" "text" .Values.shutdownDelay "mayBeZero" true)
}}
{{- with (.Values.rules).maxAge }}
  {{- $settings = append $settings (dict "name" "rules.maxAge" "flag" "--metrics-max-age" "text" .) }}
{{- end }}
{{- if .Values.forwarding.enabled }}
  {{- $settings = append $settings (dict "name" "forwarding.timeout" "flag" "--forward-timeout" "text" .Values.forwarding.timeout) }}
{{- end }}

{{- /* Go holds a duration in 63 bits of nanoseconds, which is 292 years. */}}
{{- $longest := 9.223372036854775807e18 }}
{{- $inForce := dict }}
{{- range $settings }}
  {{- if not (include "adapter.nanoseconds" .text) }}
    {{ .name }} is {{ toJson .text }}, which is not a duration. Use numbers with the units ms, s, m or h, such as 90s or 1m30s.
    {{- continue }}
  {{- end }}
  {{- $text := .text }}
  {{- $label := printf "%s (%s)" .name .text }}
  {{- $override := include "adapter.extraArg" (list $ .flag) }}
  {{- if $override }}
    {{- $text = $override }}
    {{- $label = printf "%s=%s in extraArgs" .flag $override }}
  {{- end }}
  {{- /* An extra argument such as $(WINDOW) has no value until the pod starts. */}}
  {{- if not (include "adapter.nanoseconds" $text) }}
    {{- continue }}
  {{- end }}
  {{- $length := include "adapter.nanoseconds" $text | float64 }}
  {{- if and (eq $length 0.0) (not .mayBeZero) }}
    {{ $label }} must be longer than 0s.
  {{- else if ge $length $longest }}
    {{ $label }} is too long. A duration must be under 292 years.
  {{- else }}
    {{- $_ := set $inForce .name (dict "label" $label "length" $length) }}
  {{- end }}
{{- end }}

{{- with $inForce }}
  {{- $day := include "adapter.nanoseconds" "24h" | float64 }}
  {{- if and .window .maxWindow (gt .window.length .maxWindow.length) }}
    {{ .window.label }} must not be longer than {{ .maxWindow.label }}.
  {{- end }}
  {{- if and .maxWindow (gt .maxWindow.length $day) }}
    {{ .maxWindow.label }} must not be longer than 24h, because the adapter keeps every sample of it in memory.
  {{- end }}
  {{- if and .maxSampleAge .pollInterval (le .maxSampleAge.length .pollInterval.length) }}
    {{ .maxSampleAge.label }} must be longer than {{ .pollInterval.label }}, or values would expire between two polls.
  {{- end }}
{{- end }}
{{- end -}}
