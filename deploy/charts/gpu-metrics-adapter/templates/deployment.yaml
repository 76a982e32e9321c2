{{- $dir := "/etc/gpu-metrics-adapter" }}
{{- $p := .Values.prometheus }}
{{- $rules := include "adapter.rulesConfigMap" . }}
{{- $secrets := concat (default list .Values.secrets) (list $p.tokenSecret $p.caSecret $p.clientCertificateSecret) | compact | uniq }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "adapter.metadata" (list . "-config") | nindent 2 }}
data:
  config.yaml: {{ include "adapter.config" . | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "adapter.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- include "adapter.updateStrategy" . | nindent 4 }}
  selector:
    matchLabels:
      {{- include "adapter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $podLabels := merge (include "adapter.selector" . | fromYaml) (default dict .Values.podLabels) }}
        {{- include "adapter.labels" (list . $podLabels) | nindent 8 }}
      annotations:
        {{- /* The adapter reloads its files by itself, but only a rollout makes a bad one fail the upgrade. */}}
        {{- $files := print (include "adapter.config" .) (include "adapter.rules" .) }}
        {{- $checksum := dict "checksum/config" (sha256sum $files) }}
        {{- toYaml (merge $checksum (default dict .Values.podAnnotations)) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "adapter.serviceAccount" . }}
      {{- $shutdownSeconds := divf (include "adapter.nanoseconds" .Values.shutdownDelay) 1e9 | ceil }}
      terminationGracePeriodSeconds: {{ add 30 $shutdownSeconds }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with include "adapter.dnsPolicy" . }}
      dnsPolicy: {{ . }}
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- include "adapter.topologySpreadConstraints" . | nindent 8 }}
      containers:
        - name: adapter
          image: {{ include "adapter.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ printf "--prometheus-url=%s" $p.url | quote }}
            - --config={{ $dir }}/config/config.yaml
            {{- if $rules }}
            - --rules={{ $dir }}/rules/config.yaml
            {{- end }}
            {{- with (.Values.rules).maxAge }}
            - --metrics-max-age={{ . }}
            {{- end }}
            - --secure-port={{ .Values.port }}
            - --tls-cert-file={{ $dir }}/tls/tls.crt
            - --tls-private-key-file={{ $dir }}/tls/tls.key
            - --shutdown-delay-duration={{ .Values.shutdownDelay }}
            - --poll-interval={{ .Values.pollInterval }}
            - --window={{ .Values.window }}
            - --max-window={{ .Values.maxWindow }}
            - --max-sample-age={{ .Values.maxSampleAge }}
            - --warmup={{ .Values.warmup }}
            {{- range $flag, $values := dict "prometheus-match" $p.match "exporter-match" $p.exporterMatch "enable-dialects" .Values.enableDialects "leave-metrics" .Values.forwarding.leaveMetrics }}
            {{- range $values }}
            - {{ printf "--%s=%s" $flag . | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- if $p.serviceAccountToken }}
            - --prometheus-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
            {{- end }}
            {{- with $p.tokenSecret }}
            - --prometheus-token-file={{ $dir }}/secrets/{{ . }}/token
            {{- end }}
            {{- with $p.caSecret }}
            - --prometheus-ca-file={{ $dir }}/secrets/{{ . }}/ca.crt
            {{- end }}
            {{- with $p.clientCertificateSecret }}
            - --prometheus-client-tls-cert-file={{ $dir }}/secrets/{{ . }}/tls.crt
            - --prometheus-client-tls-key-file={{ $dir }}/secrets/{{ . }}/tls.key
            {{- end }}
            {{- if .Values.forwarding.enabled }}
            - --forward-unknown-metrics
            - --forward-timeout={{ .Values.forwarding.timeout }}
            {{- end }}
            {{- with .Values.logLevel }}
            - --v={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          # The reason why a pod did not start then shows in its status, where "kubectl gpu doctor" reads it.
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: https
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            initialDelaySeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "adapter.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: {{ $dir }}/config, readOnly: true}
            - {name: tls, mountPath: {{ $dir }}/tls, readOnly: true}
            {{- if $rules }}
            - {name: rules, mountPath: {{ $dir }}/rules, readOnly: true}
            {{- end }}
            {{- range $i, $name := $secrets }}
            - {name: secret-{{ $i }}, mountPath: {{ $dir }}/secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          secret:
            secretName: {{ include "adapter.name" . }}-config
        - name: tls
          secret:
            secretName: {{ include "adapter.tlsSecret" . }}
        {{- with $rules }}
        - name: rules
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- range $i, $name := $secrets }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $name }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
