{{- $dir := "/etc/gpu-metrics-adapter" }}
{{- $p := .Values.prometheus }}
{{- $secrets := concat .Values.secrets (list $p.tokenSecret $p.caSecret $p.clientCertificateSecret) | compact | uniq }}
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
    rollingUpdate:
      {{- /* A host port may leave no node for an extra pod; a second replica covers the gap instead. */}}
      {{- $inPlace := and .Values.hostNetwork (gt (int .Values.replicas) 1) }}
      maxUnavailable: {{ ternary 1 0 $inPlace }}
      maxSurge: {{ ternary 0 1 $inPlace }}
  selector:
    matchLabels:
      {{- include "adapter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "adapter.selector" . | fromYaml) .Values.podLabels) | nindent 8 }}
      annotations:
        {{- /* The adapter reloads the file by itself, but only a rollout makes a bad one fail the upgrade. */}}
        {{- toYaml (merge (dict "checksum/config" (include "adapter.config" . | sha256sum)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "adapter.name" . }}
      terminationGracePeriodSeconds: {{ add 30 (trimSuffix "s" .Values.shutdownDelay | atoi) }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "adapter.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: adapter
          {{- with .Values.image }}
          image: {{ printf "%s:%s" .repository (default $.Chart.AppVersion .tag) }}{{ with .digest }}@{{ . }}{{ end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - {{ printf "--prometheus-url=%s" (required "set prometheus.url, such as --set prometheus.url=http://prometheus-operated.monitoring.svc:9090" $p.url) | quote }}
            - --config={{ $dir }}/config/config.yaml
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
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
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
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: {{ $dir }}/config, readOnly: true}
            - {name: tls, mountPath: {{ $dir }}/tls, readOnly: true}
            {{- range $i, $name := $secrets }}
            - {name: secret-{{ $i }}, mountPath: {{ $dir }}/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          secret:
            secretName: {{ include "adapter.name" . }}-config
        - name: tls
          secret:
            secretName: {{ include "adapter.tlsSecret" . }}
        {{- range $i, $name := $secrets }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $name }}
        {{- end }}
