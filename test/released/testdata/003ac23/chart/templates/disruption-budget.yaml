{{- $budget := default dict .Values.podDisruptionBudget }}
{{- if include "adapter.isOn" $budget.enabled }}
{{- /* 0 is a limit too, so these ask whether the value is null. */}}
{{- $hasMinimum := not (kindIs "invalid" $budget.minAvailable) }}
{{- $hasMaximum := not (kindIs "invalid" $budget.maxUnavailable) }}
{{- if and $hasMinimum $hasMaximum }}
{{- fail "Set only one of podDisruptionBudget.minAvailable and podDisruptionBudget.maxUnavailable." }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
spec:
  {{- if $hasMinimum }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ ternary $budget.maxUnavailable 1 $hasMaximum }}
  {{- end }}
  unhealthyPodEvictionPolicy: {{ default "AlwaysAllow" $budget.unhealthyPodEvictionPolicy }}
  selector:
    matchLabels:
      {{- include "adapter.selector" . | nindent 6 }}
{{- end }}
