{{- $name := include "adapter.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "adapter.metadata" (list . "" "cluster") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  {{- if .Values.rbac.avoidKubeSystem }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  {{- end }}
{{- range $role := concat (list $name "system:auth-delegator") .Values.rbac.extraClusterRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "adapter.metadata" (list $ (ternary "" (printf ":%s" $role) (eq $role $name)) "cluster") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
{{ include "adapter.subject" $ }}
{{- end }}
{{- if not .Values.rbac.avoidKubeSystem }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "adapter.metadata" (list . ":auth-reader" "cluster") | nindent 2 }}
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
{{ include "adapter.subject" . }}
{{- end }}
---
# Bound in a namespace, it reads that namespace's metrics and reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "adapter.metadata" (list . ":viewer" "cluster") | nindent 2 }}
    {{- if .Values.rbac.aggregateToView }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [custom.metrics.k8s.io]
    resources: ["*"]
    verbs: [get]
