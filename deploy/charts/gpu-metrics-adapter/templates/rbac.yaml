{{- if include "adapter.isOn" .Values.rbac.create }}
{{- $name := include "adapter.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "adapter.clusterMetadata" (list . "") | nindent 2 }}
{{- include "adapter.gap.rulesRights" . | include "adapter.comment" }}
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
  - apiGroups: [inference.networking.k8s.io, inference.networking.x-k8s.io]
    resources: [inferencepools]
    verbs: [list]
  # The template of a workload with no pods tells which gateway it is behind.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get]
  # These are read only when a request names such a kind, and are never watched.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [apps, networking.k8s.io, argoproj.io, apps.kruise.io, leaderworkerset.x-k8s.io, ray.io, serving.kserve.io]
    resources: [daemonsets, ingresses, rollouts, clonesets, statefulsets, leaderworkersets, rayclusters, rayservices, inferenceservices]
    verbs: [get, list]
  {{- with include "adapter.rulesRights" . }}{{ . | trim | nindent 2 }}{{ end }}
  {{- range .Values.rbac.extraResources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list]
  {{- end }}
  {{- if .Values.rbac.avoidKubeSystem }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  {{- end }}
{{- range $role := concat (list $name "system:auth-delegator") (default list .Values.rbac.extraClusterRoles) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "adapter.clusterMetadata" (list $ (ternary "" (printf ":%s" $role) (eq $role $name))) | nindent 2 }}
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
  {{- include "adapter.clusterMetadata" (list . ":auth-reader") | nindent 2 }}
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
  {{- $labels := dict }}
  {{- if .Values.rbac.aggregateToView }}
  {{- $labels = dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
  {{- end }}
  {{- include "adapter.clusterMetadata" (list . ":viewer" $labels) | nindent 2 }}
rules:
  - apiGroups: [custom.metrics.k8s.io]
    resources: ["*"]
    verbs: [get]
{{- end }}
