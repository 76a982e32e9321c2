{{- if include "adapter.isOn" .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "adapter.serviceAccount" . }}
  labels:
    {{- include "adapter.labels" (list . dict) | nindent 4 }}
  namespace: {{ include "adapter.namespace" . }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
