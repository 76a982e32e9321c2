{{/* The last value that extraArgs gives a flag, or nothing: (list $ "--window"). It wins over the chart's own. */}}
{{- define "adapter.extraArg" -}}
{{- $flag := last . -}}
{{- $value := "" -}}
{{- $previous := "" -}}
{{- range (first .).Values.extraArgs -}}
  {{- if hasPrefix (print $flag "=") . -}}
    {{- $value = trimPrefix (print $flag "=") . -}}
  {{- else if eq $previous $flag -}}
    {{- $value = . -}}
  {{- end -}}
  {{- $previous = . -}}
{{- end -}}
{{ $value }}
{{- end -}}

{{/* A duration such as 1m30s in whole nanoseconds, or nothing if the text has another form. */}}
{{- define "adapter.nanoseconds" -}}
{{- $units := dict "ms" 1e6 "s" 1e9 "m" 60e9 "h" 3600e9 -}}
{{- $part := `[0-9]+(\.[0-9]+)?(ms|s|m|h)` -}}
{{- if regexMatch (printf "^(%s)+$" $part) (toString .) -}}
  {{- $total := 0.0 -}}
  {{- range regexFindAll $part . -1 -}}
    {{- $unit := regexFind "[a-z]+" . -}}
    {{- $total = addf $total (mulf (trimSuffix $unit .) (get $units $unit) | floor) -}}
  {{- end -}}
  {{- printf "%.0f" $total -}}
{{- end -}}
{{- end -}}
