# dcgm-exporter for a cluster with no GPU monitoring yet. Accepted by a real API
# server, never run on a GPU. It requests no GPU, so all stay free for workloads.
apiVersion: v1
kind: Namespace
metadata:
  name: dcgm-exporter
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dcgm-exporter
  namespace: dcgm-exporter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dcgm-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dcgm-exporter}
    spec:
      # It sees the GPUs through NVIDIA's runtime. Unless that is the default, set:
      # runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true" # or whichever label marks your GPU nodes
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      containers:
        - name: exporter
          # Put NVIDIA's registry, or your mirror of it, in front.
          image: nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
          env:
            # Without this and the mount below, no series names a pod.
            - {name: DCGM_EXPORTER_KUBERNETES, value: "true"}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 9400}
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            initialDelaySeconds: 45
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN] # for the profiling fields, which MIG needs
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
      volumes:
        - name: pod-resources
          hostPath: {path: /var/lib/kubelet/pod-resources}
