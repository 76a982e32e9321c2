{{- if eq .Values.tls.mode "certManager" }}
{{- $name := include "adapter.name" . }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "adapter.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "adapter.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-root
  duration: 87600h
  privateKey:
    # With the same key, a renewed CA still verifies the certificate in use.
    rotationPolicy: Never
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "adapter.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-root
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ include "adapter.tlsSecret" . }}
  dnsNames:
    - {{ include "adapter.host" . }}
  issuerRef:
    {{- toYaml (.Values.tls.issuerRef | default (dict "name" (printf "%s-ca" $name))) | nindent 4 }}
{{- end }}
