{{- if and .Values.forwarding.enabled (include "adapter.isOn" .Values.rbac.create) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "adapter.clusterMetadata" (list . ":forwarding") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "adapter.name" . }}:viewer
{{ include "adapter.subject" . }}
{{- end }}
