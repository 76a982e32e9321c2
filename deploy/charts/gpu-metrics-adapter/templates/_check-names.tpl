{{/* The adapter splits each item of enableDialects and of leaveMetrics at its commas, so these checks do too. */}}

{{- define "adapter.check.dialects" -}}
{{- $config := default dict (.Values.config).dialects }}
{{- $known := (.Files.Get "files/names.yaml" | fromYaml).dialects }}
{{- range concat (default list $config.define) (default list (.Values.config).gateways) }}
  {{- $known = append $known .name }}
{{- end }}
{{- $lists := dict
  "enableDialects" (join "," .Values.enableDialects | splitList "," | compact)
  "config.dialects.enable" $config.enable
  "config.dialects.disable" $config.disable
}}
{{- /* A config file that the chart cannot read may define any dialect. */}}
{{- if not (include "adapter.extraArg" (list . "--config")) }}
  {{- range $name, $dialects := $lists }}
    {{- range $dialects }}
      {{- /* The config file's words are read in any case, and the flag's are not. */}}
      {{- $inAnyCase := and (hasPrefix "config." $name) (has (toString . | lower) (join "," $known | lower | splitList ",")) }}
      {{- if not (or (has . $known) $inAnyCase) }}
        {{ $name }} has {{ quote . }}, which is not a dialect. Choose from {{ uniq $known | join ", " }}.
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "adapter.check.leaveMetrics" -}}
{{- $left := join "," .Values.forwarding.leaveMetrics | splitList "," | compact }}
{{- $extraArgs := join " " .Values.extraArgs }}
{{- $forwards := or .Values.forwarding.enabled (contains "--forward-unknown-metrics" $extraArgs) }}
{{- if and $left (not $forwards) }}
  forwarding.leaveMetrics needs forwarding.enabled=true. If the other adapter is gone, empty the list.
{{- end }}

{{- $known := (.Files.Get "files/names.yaml" | fromYaml).metrics }}
{{- range (.Values.config).signals }}
  {{- $known = append $known .name }}
{{- end }}
{{- /* Only the adapter can tell which names a rule gives, or what is in a file from elsewhere. */}}
{{- $hasRules := or (.Values.rules).custom (.Values.rules).existing }}
{{- $hasOtherFile := or (include "adapter.extraArg" (list . "--rules")) (include "adapter.extraArg" (list . "--config")) }}
{{- if not (or $hasRules $hasOtherFile) }}
  {{- range $left }}
    {{- if not (has . $known) }}
      forwarding.leaveMetrics has {{ quote . }}, which is not a metric of this adapter. Fix the name, or remove it: other names are forwarded anyway.
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}
