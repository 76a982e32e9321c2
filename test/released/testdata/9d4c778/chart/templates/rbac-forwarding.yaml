{{- if .Values.forwarding.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "adapter.metadata" (list . ":forwarding" "cluster") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "adapter.name" . }}:viewer
{{ include "adapter.subject" . }}
{{- end }}
