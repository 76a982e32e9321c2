# Generated from the chart by hack/manifests.sh. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-metrics-adapter
      app.kubernetes.io/instance: gpu-metrics-adapter
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
---
apiVersion: v1
kind: Secret
metadata:
  name: gpu-metrics-adapter-config
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
data:
  config.yaml: dmVyc2lvbjogMQ==
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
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
---
# Bound in a namespace, it reads that namespace's metrics and reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-metrics-adapter:viewer
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [custom.metrics.k8s.io]
    resources: ["*"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-metrics-adapter
subjects:
  - kind: ServiceAccount
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-metrics-adapter:system:auth-delegator
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-metrics-adapter:auth-reader
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
---
apiVersion: v1
kind: Service
# There is no ServiceMonitor. Until Prometheus scrapes the adapter, "explain --since" and the forecast have no data.
# With the Prometheus operator, set monitoring.serviceMonitor=true. Otherwise see "Let Prometheus scrape the adapter" in docs/install.md.
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  selector:
    app.kubernetes.io/name: gpu-metrics-adapter
    app.kubernetes.io/instance: gpu-metrics-adapter
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-metrics-adapter
      app.kubernetes.io/instance: gpu-metrics-adapter
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gpu-metrics-adapter
        app.kubernetes.io/name: gpu-metrics-adapter
      annotations:
        checksum/config: 1a6ddd3533d91cae4b3742d4294fb07ee863a4d667fe598f01365bd68a18bcfd
    spec:
      serviceAccountName: gpu-metrics-adapter
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: gpu-metrics-adapter
              app.kubernetes.io/name: gpu-metrics-adapter
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: gpu-metrics-adapter
              app.kubernetes.io/name: gpu-metrics-adapter
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: adapter
          image: gpu-metrics-adapter:v0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - "--prometheus-url=http://prometheus-operated.monitoring.svc:9090"
            - --config=/etc/gpu-metrics-adapter/config/config.yaml
            - --secure-port=10250
            - --tls-cert-file=/etc/gpu-metrics-adapter/tls/tls.crt
            - --tls-private-key-file=/etc/gpu-metrics-adapter/tls/tls.key
            - --shutdown-delay-duration=10s
            - --poll-interval=15s
            - --window=1m
            - --max-window=15m
            - --max-sample-age=2m
            - --warmup=30s
          # The reason why a pod did not start then shows in its status, where "kubectl gpu doctor" reads it.
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: https
              containerPort: 10250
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
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/gpu-metrics-adapter/config, readOnly: true}
            - {name: tls, mountPath: /etc/gpu-metrics-adapter/tls, readOnly: true}
      volumes:
        - name: config
          secret:
            secretName: gpu-metrics-adapter-config
        - name: tls
          secret:
            secretName: gpu-metrics-adapter-tls
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.custom.metrics.k8s.io
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 199
  service:
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
    port: 443
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta2.custom.metrics.k8s.io
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
spec:
  group: custom.metrics.k8s.io
  version: v1beta2
  groupPriorityMinimum: 100
  versionPriority: 200
  service:
    name: gpu-metrics-adapter
    namespace: gpu-metrics-adapter
    port: 443
