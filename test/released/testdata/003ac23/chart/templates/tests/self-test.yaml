{{- /*
"helm test" asks the adapter for a report through kube-apiserver, by the same way as an HPA.
The binding has the pod's name, because some versions of "helm test --logs" look for a pod for every hook.
*/}}
{{- /* With another name label, the Service, the disruption budget and the network policy do not select this pod. */}}
{{- $labels := dict "app.kubernetes.io/name" (printf "%s-test" (include "adapter.appName" .)) }}
{{- if include "adapter.isOn" .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "adapter.metadata" (list . "-test" $labels) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "adapter.name" . }}:viewer
{{ include "adapter.subject" . }}
---
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  {{- /* The pods' own labels and annotations may keep a mesh's sidecar out, which would never let the test end. */}}
  {{- $podLabels := merge (deepCopy $labels) (default dict .Values.podLabels) }}
  {{- include "adapter.metadata" (list . "-test" $podLabels) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    # The pod stays until the next test, so that its log can be read.
    helm.sh/hook-delete-policy: before-hook-creation
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- with (.Values.affinity).nodeAffinity }}
  affinity:
    {{- toYaml (dict "nodeAffinity" .) | nindent 4 }}
  {{- end }}
  restartPolicy: Never
  serviceAccountName: {{ include "adapter.serviceAccount" . }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $key }}
  {{- toYaml (dict $key .) | nindent 2 }}
  {{- end }}
  {{- end }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
    - name: self-test
      image: {{ include "adapter.image" . }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - self-test
        - --namespace={{ include "adapter.namespace" . }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        {{- /* The adapter's own are known to suit the namespace's LimitRange. */}}
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- include "adapter.securityContext" . | nindent 8 }}
