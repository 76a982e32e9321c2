apiVersion: v1
kind: Service
{{- include "adapter.gap.scrape" . | include "adapter.comment" }}
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "adapter.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "adapter.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports:
        - port: {{ .Values.port }}
      {{- with .Values.networkPolicy.from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
