# A small model on vLLM. It needs one GPU with 16 GiB.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
      # For the job in monitoring/servers.yaml. The Prometheus operator needs monitoring/vllm.yaml instead.
      annotations: {prometheus.io/scrape: "true"}
    spec:
      # Otherwise a Service called vllm sets VLLM_PORT, which vLLM reads as its own setting.
      enableServiceLinks: false
      # This covers the preStop hook and --shutdown-timeout, with a little to spare.
      terminationGracePeriodSeconds: 120
      containers:
        - name: server
          image: vllm/vllm-openai
          # Without --shutdown-timeout, vLLM drops its requests as soon as it is told to stop.
          args: [--model=Qwen/Qwen2.5-1.5B-Instruct, --shutdown-timeout=105]
          # Keep serving until the Service has stopped sending new requests.
          lifecycle:
            preStop:
              exec: {command: [sleep, "10"]}
          ports:
            # vLLM serves its API and its metrics on the same port.
            - {name: metrics, containerPort: 8000}
          # Readings count from the moment that this probe first passes.
          readinessProbe:
            httpGet: {path: /health, port: metrics}
          resources:
            limits: {nvidia.com/gpu: 1}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: v1
kind: Service
metadata:
  name: chat
spec:
  selector: {app: chat}
  ports:
    - {name: http, port: 8000, targetPort: metrics}
