{{- include "adapter.checkOwnership" . -}}
{{- $namespace := include "adapter.namespace" . -}}
{{- $caBundle := "" -}}
{{- $annotations := deepCopy (default dict .Values.apiService.annotations) -}}
{{- $secret := (lookup "v1" "Secret" $namespace (include "adapter.tlsSecret" .)) | default dict -}}

{{- if eq .Values.tls.mode "helm" }}
{{- /* The CA outlives each certificate, so renewing one never changes what kube-apiserver trusts. */}}
{{- $kept := (lookup "v1" "Secret" $namespace (printf "%s-ca" (include "adapter.name" .))).data }}
{{- $ca := dict }}
{{- if $kept }}
{{- $ca = buildCustomCert (get $kept "tls.crt") (get $kept "tls.key") }}
{{- else }}
{{- $ca = genCA (printf "%s-ca" (include "adapter.name" .)) 3650 }}
{{- end }}
{{- $caBundle = b64enc $ca.Cert }}
{{- $revision := toString (int .Values.tls.revision) }}
{{- $data := $secret.data | default dict }}
{{- if or (ne (get $data "ca.crt") $caBundle) (ne (dig "metadata" "annotations" "gpu-metrics-adapter/revision" "" $secret) $revision) }}
{{- $certificate := genSignedCert (include "adapter.name" .) nil (list (include "adapter.host" .)) 3650 $ca }}
{{- $data = dict "ca.crt" $caBundle "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "adapter.metadata" (list . "-ca") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ $caBundle }}
  tls.key: {{ b64enc $ca.Key }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "adapter.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    gpu-metrics-adapter/revision: {{ quote $revision }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- else if eq .Values.tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" $namespace (include "adapter.name" .)) }}
{{- else if not .Values.tls.caBundleInjected }}
{{- $caBundle = b64enc .Values.tls.caBundle | default (dig "data" "ca.crt" "" $secret) }}
{{- $_ := required "tls.mode=secret needs the CA. Set tls.caBundle, or put ca.crt in the Secret before you install. helm template cannot read the Secret, so it needs tls.caBundle. If another tool sets the CA of the APIService, set tls.caBundleInjected=true." $caBundle }}
{{- end }}

{{- $apis := list "v1beta2.custom" }}
{{- if and (include "adapter.isOn" .Values.apiService.v1beta1) (not .Values.forwarding.enabled) }}
{{- $apis = prepend $apis "v1beta1.custom" }}
{{- end }}
{{- if .Values.apiService.external }}
{{- $apis = append $apis "v1beta1.external" }}
{{- end }}
{{- range $api := $apis }}
{{- $version := splitList "." $api | first }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $api }}.metrics.k8s.io
  labels:
    {{- include "adapter.labels" (list $ dict) | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  group: {{ splitList "." $api | last }}.metrics.k8s.io
  version: {{ $version }}
  groupPriorityMinimum: 100
  versionPriority: {{ sub $.Values.apiService.versionPriority (ternary 0 1 (eq $version "v1beta2")) }}
  service:
    name: {{ include "adapter.name" $ }}
    namespace: {{ $namespace }}
    port: 443
  {{- with $caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
